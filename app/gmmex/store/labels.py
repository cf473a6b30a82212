"""A project's categories, object boxes, keypoints and exemplars."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, delete, func, insert, select, update

from gmmex.records import Category, ExemplarBox, Keypoint, ObjectBox, Shape
from gmmex.store.schema import CORNERS, categories, exemplars, images, keypoints, objects

S = TypeVar("S", bound=Shape)


def list_categories(db: Connection) -> list[Category]:
    rows = db.execute(select(categories).order_by(categories.c.id))
    return [Category(row.id, row.name, tuple(row.keypoints)) for row in rows]


def ensure_category(db: Connection, name: str, keypoint_names: Iterable[str] = ()) -> Category:
    """The category of this name, made if need be, with these keypoint names added to its own."""
    row = db.execute(select(categories).where(categories.c.name == name)).first()
    names = list(dict.fromkeys([*(row.keypoints if row else ()), *keypoint_names]))
    if row is None:
        new = db.execute(insert(categories).returning(categories.c.id), {"name": name, "keypoints": names})
        return Category(new.scalar_one(), name, tuple(names))
    if names != row.keypoints:
        db.execute(update(categories).where(categories.c.id == row.id), {"keypoints": names})
    return Category(row.id, name, tuple(names))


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
        )
        for id_, image, category, x0, y0, x1, y1, difficult, crowd, origin in rows
    ]


def list_exemplars(db: Connection, **filters: int) -> list[ExemplarBox]:
    """In the order that they were drawn."""
    rows = db.execute(select(exemplars).where(*_matching(exemplars, filters)).order_by(exemplars.c.id))
    return [ExemplarBox(row.id, row.image_id, row.category_id, (row.x0, row.y0, row.x1, row.y1)) for row in rows]


def shapes_on(db: Connection, image_id: int) -> list[Shape]:
    return [*list_objects(db, image_id=image_id), *list_exemplars(db, image_id=image_id)]


def _table(shape: Shape) -> Table:
    return objects if isinstance(shape, ObjectBox) else exemplars


def remove_shapes(db: Connection, shapes: Iterable[Shape]) -> None:
    for shape in shapes:
        db.execute(delete(_table(shape)).where(_table(shape).c.id == shape.id))


def add_shapes(db: Connection, shapes: Sequence[S]) -> list[S]:
    """Store shapes under their own ids, or under new ones if they have none."""
    stored = []
    for shape in shapes:
        table = _table(shape)
        row: dict[str, Any] = dict(zip(CORNERS, shape.box, strict=True))
        row |= {column.name: getattr(shape, column.name) for column in table.c if column.name not in CORNERS}
        new_id = db.execute(insert(table), row).lastrowid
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

    def count(table: Table) -> dict[int, int]:
        query = select(table.c[column], func.count()).where(*_matching(table, filters)).group_by(table.c[column])
        return dict(db.execute(query).all())

    return count(objects), count(exemplars)


def plain_counts(db: Connection) -> list[tuple[int, int, int]]:
    """(image id, category id, count) of the objects that are neither difficult nor crowds."""
    c = objects.c
    query = select(c.image_id, c.category_id, func.count()).where(~c.difficult, ~c.crowd)
    return [
        (image, category, count) for image, category, count in db.execute(query.group_by(c.image_id, c.category_id))
    ]
