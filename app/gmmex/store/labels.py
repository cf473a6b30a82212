"""A project's boxes: objects with their keypoints, exemplars, proposals, and decisions on matches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, func, insert, select

from gmmex.records import Decision, ExemplarBox, Keypoint, ObjectBox, Proposal, Record, Shape
from gmmex.store.schema import CORNERS, decisions, exemplars, images, keypoints, objects, proposals
from gmmex_core.boxes import Box

S = TypeVar("S", bound=Record)
_TABLES = {ObjectBox: objects, ExemplarBox: exemplars, Proposal: proposals, Decision: decisions}


def _matching(table: Table, filters: dict[str, int]) -> list[ColumnElement[bool]]:
    return [table.c[column] == value for column, value in filters.items()]


def list_objects(db: Connection, **filters: int) -> list[ObjectBox]:
    """All objects, or those with this `image_id` or `category_id`."""
    points: dict[int, list[Keypoint]] = defaultdict(list)
    query = select(keypoints).join(objects).where(*_matching(objects, filters)).order_by(*keypoints.primary_key)
    for object_id, _, name, x, y, visible in db.execute(query):
        points[object_id].append(Keypoint(name, x, y, visible))
    rows = db.execute(select(objects).where(*_matching(objects, filters)).order_by(objects.c.id))
    return [
        ObjectBox(
            id_,
            image,
            category,
            (x0, y0, x1, y1),
            tuple(points[id_]),
            difficult,
            crowd,
            origin and tuple(origin),
            first_name,
            coco_id,
        )
        for id_, image, category, x0, y0, x1, y1, difficult, crowd, origin, first_name, coco_id in rows
    ]


def list_exemplars(db: Connection, **filters: int) -> list[ExemplarBox]:
    """In the order that they were drawn."""
    rows = db.execute(select(exemplars).where(*_matching(exemplars, filters)).order_by(exemplars.c.id))
    return [ExemplarBox(row.id, row.image_id, row.category_id, (row.x0, row.y0, row.x1, row.y1)) for row in rows]


def shapes_on(db: Connection, image_id: int) -> list[Shape]:
    """An image's labels."""
    return [*list_objects(db, image_id=image_id), *list_exemplars(db, image_id=image_id)]


def list_proposals(db: Connection, **filters: int) -> list[Proposal]:
    rows = db.execute(select(proposals).where(*_matching(proposals, filters)).order_by(proposals.c.id))
    return [
        Proposal(id_, image, category, (x0, y0, x1, y1), score, tuple(Keypoint(**point) for point in points))
        for id_, image, category, x0, y0, x1, y1, score, points in rows
    ]


def list_decisions(db: Connection, **filters: int) -> list[Decision]:
    """In the order that they were made."""
    rows = db.execute(select(decisions).where(*_matching(decisions, filters)).order_by(decisions.c.id))
    return [
        Decision(id_, image, exemplar, (x0, y0, x1, y1), *rest) for id_, image, x0, y0, x1, y1, exemplar, *rest in rows
    ]


def boxes_by_image(db: Connection, category_id: int, *, others: bool = False) -> dict[int, list[Box]]:
    """A category's object boxes, or those of all the others. No category has the id 0."""
    found: dict[int, list[Box]] = {}
    query = select(objects.c.image_id, *(objects.c[corner] for corner in CORNERS))
    for image, x0, y0, x1, y1 in db.execute(query.where((objects.c.category_id == category_id) != others)):
        found.setdefault(image, []).append((x0, y0, x1, y1))
    return found


def are_stored(db: Connection, records: Sequence[Record]) -> bool:
    """Whether the project has every one, just as it is."""
    readers: dict[type, Callable[..., Sequence[Record]]] = {
        ObjectBox: list_objects,
        ExemplarBox: list_exemplars,
        Proposal: list_proposals,
        Decision: list_decisions,
    }
    places = {(type(each), each.image_id) for each in records}
    return set(records) <= {each for kind, image in places for each in readers[kind](db, image_id=image)}


def remove_shapes(db: Connection, shapes: Iterable[Record]) -> None:
    for kind, alike in groupby(shapes, type):
        table = _TABLES[kind]
        db.execute(delete(table).where(table.c.id == bindparam("gone")), [{"gone": shape.id} for shape in alike])


def add_shapes(db: Connection, shapes: Sequence[S]) -> list[S]:
    """Store shapes under their own ids, or under new ones if they have none."""
    stored, inserts = [], {kind: insert(table) for kind, table in _TABLES.items()}
    for shape in shapes:
        row: dict[str, Any] = dict(zip(CORNERS, shape.box, strict=True))
        row |= {
            column.name: getattr(shape, column.name) for column in _TABLES[type(shape)].c if column.name not in CORNERS
        }
        row |= {"keypoints": list(map(asdict, shape.keypoints))} if isinstance(shape, Proposal) else {}
        new_id = db.execute(inserts[type(shape)], row).lastrowid
        if isinstance(shape, ObjectBox) and shape.keypoints:
            points = [asdict(point) | {"object_id": new_id, "position": i} for i, point in enumerate(shape.keypoints)]
            db.execute(insert(keypoints), points)
        stored.append(replace(shape, id=new_id))
    return stored


def totals(db: Connection) -> dict[str, int]:
    return {
        table.name: db.execute(select(func.count()).select_from(table)).scalar_one()
        for table in (images, objects, keypoints, exemplars)
    }


def counts_by(db: Connection, column: str, **filters: int) -> tuple[dict[int, int], dict[int, int]]:
    """How many objects, and how many exemplars, each `image_id` or `category_id` has."""

    return count_of(db, ObjectBox, column, **filters), count_of(db, ExemplarBox, column, **filters)


def count_of(db: Connection, kind: type, column: str, **filters: int) -> dict[int, int]:
    table = _TABLES[kind]
    query = select(table.c[column], func.count()).where(*_matching(table, filters)).group_by(table.c[column])
    return dict(db.execute(query).all())


def plain_counts(db: Connection) -> list[tuple[int, int, int]]:
    """(image id, category id, count) of the objects that are neither difficult nor crowds."""
    c = objects.c
    query = select(c.image_id, c.category_id, func.count()).where(~c.difficult, ~c.crowd)
    return [
        (image, category, count) for image, category, count in db.execute(query.group_by(c.image_id, c.category_id))
    ]
