"""A project's boxes: objects with their keypoints, exemplars, proposals, and decisions on matches."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import count
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, func, select

from gmmex.records import AnyShape, Decision, ExemplarBox, Keypoint, ObjectBox, Proposal, Record
from gmmex.store.schema import CORNERS, decisions, exemplars, images, keypoints, objects, proposals
from gmmex_core.geometry.boxes import Box

S = TypeVar("S", bound=Record)
_TABLES = {ObjectBox: objects, ExemplarBox: exemplars, Proposal: proposals, Decision: decisions}
# The columns that `_row` gives for each kind of record, after its id, its image and its corners.
_OWN_COLUMNS = {
    ObjectBox: ("category_id", "difficult", "crowd", "coco_id"),
    ExemplarBox: ("category_id",),
    Proposal: ("category_id", "score", "keypoints"),
    Decision: ("exemplar_id", "accepted", "mirrored", "angle"),
}


def _matching(table: Table, filters: dict[str, int]) -> list[ColumnElement[bool]]:
    return [table.c[column] == value for column, value in filters.items()]


def list_objects(db: Connection, **filters: int) -> list[ObjectBox]:
    """Return all objects, or those with a given `image_id` or `category_id`."""
    points = _keypoints_by_object(db, *_matching(objects, filters))
    rows = db.execute(select(objects).where(*_matching(objects, filters)).order_by(objects.c.id)).all()
    return [
        ObjectBox(id_, image, category, (x0, y0, x1, y1), points.get(id_, ()), difficult, crowd, coco_id)
        for id_, image, category, x0, y0, x1, y1, difficult, crowd, coco_id in rows
    ]


def _keypoints_by_object(db: Connection, *conditions: ColumnElement[bool]) -> dict[int, tuple[Keypoint, ...]]:
    """Return the keypoints of the objects that meet some conditions, by object id."""
    points: dict[int, list[Keypoint]] = defaultdict(list)
    query = select(keypoints).join(objects).where(*conditions).order_by(*keypoints.primary_key)
    for object_id, _, name, x, y, visible in db.execute(query).all():
        points[object_id].append(Keypoint(name, x, y, visible))
    return {object_id: tuple(own) for object_id, own in points.items()}


def list_exemplars(db: Connection, **filters: int) -> list[ExemplarBox]:
    """Return the exemplars whose columns have the given values, in the order in which they were drawn."""
    rows = db.execute(select(exemplars).where(*_matching(exemplars, filters)).order_by(exemplars.c.id))
    return [ExemplarBox(row.id, row.image_id, row.category_id, (row.x0, row.y0, row.x1, row.y1)) for row in rows]


def shapes_on(db: Connection, image_id: int) -> list[AnyShape]:
    """Return an image's objects and exemplars."""
    return [*list_objects(db, image_id=image_id), *list_exemplars(db, image_id=image_id)]


def list_proposals(db: Connection, **filters: int) -> list[Proposal]:
    """Return the proposals whose columns have the given values."""
    rows = db.execute(select(proposals).where(*_matching(proposals, filters)).order_by(proposals.c.id))
    return [
        Proposal(id_, image, category, (x0, y0, x1, y1), score, tuple(Keypoint(**point) for point in points))
        for id_, image, category, x0, y0, x1, y1, score, points in rows
    ]


def list_decisions(db: Connection, **filters: int) -> list[Decision]:
    """Return the decisions whose columns have the given values, in the order in which they were made."""
    rows = db.execute(select(decisions).where(*_matching(decisions, filters)).order_by(decisions.c.id))
    return [
        Decision(id_, image, exemplar, (x0, y0, x1, y1), *rest) for id_, image, x0, y0, x1, y1, exemplar, *rest in rows
    ]


def boxes_by_image(db: Connection, category_id: int, *, others: bool = False) -> dict[int, list[Box]]:
    """Return a category's object boxes by image id, or with `others` those of all other categories.

    No category has the id 0, so that id with `others` gives every box.
    """
    found: dict[int, list[Box]] = {}
    query = select(objects.c.image_id, *(objects.c[corner] for corner in CORNERS))
    for image, x0, y0, x1, y1 in db.execute(query.where((objects.c.category_id == category_id) != others)):
        found.setdefault(image, []).append((x0, y0, x1, y1))
    return found


# An edit can change thousands of boxes while the user waits, so the functions that store them hand the driver plain
# tuples, many to a statement.


def _columns(kind: type) -> list[str]:
    return ["id", "image_id", *CORNERS, *_OWN_COLUMNS[kind]]


def _row(record: Record) -> tuple[Any, ...]:
    """Return a record's values, in the order of `_columns`."""
    x0, y0, x1, y1 = record.box
    common = record.id, record.image_id, float(x0), float(y0), float(x1), float(y1)
    if isinstance(record, ObjectBox):
        return *common, record.category_id, bool(record.difficult), bool(record.crowd), record.coco_id
    if isinstance(record, Proposal):
        return *common, record.category_id, float(record.score), json.dumps(list(map(asdict, record.keypoints)))
    if isinstance(record, Decision):
        return *common, record.exemplar_id, bool(record.accepted), bool(record.mirrored), float(record.angle)
    return *common, record.category_id


def _by_kind(records: Iterable[S]) -> dict[type, list[S]]:
    """Group records by their class."""
    groups = defaultdict(list)
    for record in records:
        groups[type(record)].append(record)
    return groups


def are_stored(db: Connection, records: Sequence[Record]) -> bool:
    """Return whether the project has every one of these records, just as it is."""
    groups: dict[tuple[type, int], list[Any]] = defaultdict(list)
    for record in records:
        groups[type(record), record.image_id].append(record)
    for (kind, image_id), group in groups.items():
        ids = [record.id or 0 for record in group]
        first, last = min(ids), max(ids)
        query = (
            f"SELECT {', '.join(_columns(kind))} FROM {_TABLES[kind].name} WHERE image_id = ? AND id BETWEEN ? AND ?"
        )
        stored = set(map(tuple, db.exec_driver_sql(query, (image_id, first, last)).all()))
        if not stored.issuperset(map(_row, group)):
            return False
        if kind is ObjectBox:
            points = _keypoints_by_object(db, objects.c.image_id == image_id, objects.c.id.between(first, last))
            if any(shape.keypoints != points.get(shape.id, ()) for shape in group):
                return False
    return True


def remove_shapes(db: Connection, shapes: Iterable[Record]) -> None:
    """Delete records by their ids."""
    for kind, group in _by_kind(shapes).items():
        db.exec_driver_sql(f"DELETE FROM {_TABLES[kind].name} WHERE id = ?", [(shape.id,) for shape in group])


def move_shapes(db: Connection, shapes: Iterable[Record]) -> None:
    """Store new boxes for shapes that are otherwise unchanged."""
    for kind, group in _by_kind(shapes).items():
        change = f"UPDATE {_TABLES[kind].name} SET x0 = ?, y0 = ?, x1 = ?, y1 = ? WHERE id = ?"
        db.exec_driver_sql(change, [(*map(float, shape.box), shape.id) for shape in group])


def add_shapes(db: Connection, shapes: Sequence[S]) -> list[S]:
    """Store shapes under their own ids, or under new ones if they have none. Returns them with their ids."""
    new_ids = {kind: count(_last_id(db, kind) + 1) for kind in {type(shape) for shape in shapes if shape.id is None}}
    stored = [replace(shape, id=next(new_ids[type(shape)])) if shape.id is None else shape for shape in shapes]
    for kind, group in _by_kind(stored).items():
        _insert(db, _TABLES[kind], _columns(kind), list(map(_row, group)))
    points = [
        (shape.id, position, point.name, float(point.x), float(point.y), bool(point.visible))
        for shape in stored
        if isinstance(shape, ObjectBox) and shape.keypoints
        for position, point in enumerate(shape.keypoints)
    ]
    _insert(db, keypoints, keypoints.c.keys(), points)
    return stored


def _last_id(db: Connection, kind: type) -> int:
    """Return the highest id that a kind of record has ever had."""
    return db.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = ?", (_TABLES[kind].name,)).scalar() or 0


def _insert(db: Connection, table: Table, columns: Sequence[str], rows: list[tuple[Any, ...]]) -> None:
    """Insert many rows with one statement."""
    if rows:
        places = ", ".join("?" for _ in columns)
        db.exec_driver_sql(f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({places})", rows)


def totals(db: Connection) -> dict[str, int]:
    """Return how many images, objects, crowds, keypoints and exemplars there are.

    A crowd does not count as an object.
    """
    counted = {
        "images": select(func.count()).select_from(images),
        "objects": select(func.count()).where(~objects.c.crowd),
        "crowds": select(func.count()).where(objects.c.crowd),
        "keypoints": select(func.count()).select_from(keypoints),
        "exemplars": select(func.count()).select_from(exemplars),
    }
    return {name: db.execute(query).scalar_one() for name, query in counted.items()}


def counts_by(db: Connection, column: str, **filters: int) -> tuple[dict[int, int], dict[int, int]]:
    """Return how many objects, and how many exemplars, each `image_id` or `category_id` has."""

    return count_of(db, ObjectBox, column, **filters), count_of(db, ExemplarBox, column, **filters)


def count_of(db: Connection, kind: type, column: str, **filters: int) -> dict[int, int]:
    """Count the records of one kind by the value of a column, such as `image_id`."""
    table = _TABLES[kind]
    query = select(table.c[column], func.count()).where(*_matching(table, filters)).group_by(table.c[column])
    return dict(db.execute(query).all())


def plain_counts(db: Connection) -> list[tuple[int, int, int]]:
    """Count the objects that are neither difficult nor crowds, as (image id, category id, count)."""
    c = objects.c
    query = select(c.image_id, c.category_id, func.count()).where(~c.difficult, ~c.crowd)
    return [
        (image, category, number) for image, category, number in db.execute(query.group_by(c.image_id, c.category_id))
    ]


def categories_by_image(db: Connection) -> list[tuple[int, int]]:
    """Return each (image id, category id) for which there is an object."""
    query = select(objects.c.image_id, objects.c.category_id).distinct()
    return [(image, category) for image, category in db.execute(query)]
