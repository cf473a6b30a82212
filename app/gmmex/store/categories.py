"""A project's categories."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update
from sqlalchemy.dialects.sqlite import insert as upsert

from gmmex.records import Category
from gmmex.store.schema import (
    categories,
    exemplars,
    imported_categories,
    keypoints,
    metadata,
    models,
    objects,
    proposals,
)
from gmmex_core.finding.search_range import SearchRange

CategoryRows = Mapping[str, Sequence[int]]  # ids, by table


def _category(row: Row) -> Category:
    """Make a category from its row."""
    return Category(
        row.id,
        row.name,
        tuple(row.keypoints),
        row.colour,
        SearchRange(**row.reach or {}),
        row.coco_id,
        row.supercategory or "",
        tuple(map(tuple, row.skeleton or ())),
        None if row.mirror_pairs is None else tuple(map(tuple, row.mirror_pairs)),
    )


def list_categories(db: Connection) -> list[Category]:
    """Return all categories, the oldest first."""
    return list(map(_category, db.execute(select(categories).order_by(categories.c.id))))


def put_category(db: Connection, category: Category) -> None:
    """Store a category under its id, in place of any that has it."""
    row = asdict(category)
    row["reach"] = row.pop("search_range")  # the column's name in every project file
    db.execute(upsert(categories).values(row).on_conflict_do_update(index_elements=["id"], set_=row))


def ensure_category(db: Connection, name: str, keypoint_names: Iterable[str] = ()) -> Category:
    """Return the category of this name, first creating it or adding keypoint names to it if need be."""
    named = select(categories).where(categories.c.name == name)
    if db.execute(named).first() is None:
        db.execute(insert(categories), {"name": name, "keypoints": []})
    row = db.execute(named).one()
    category = replace(_category(row), keypoints=tuple(dict.fromkeys([*row.keypoints, *keypoint_names])))
    if list(category.keypoints) != row.keypoints:
        put_category(db, category)
    return category


def declare_category(db: Connection, declared: Category) -> Category:
    """Store a category as a label file declares it. One that the project has gains only the facts that it lacks."""
    known = ensure_category(db, declared.name, declared.keypoints)
    category = replace(
        known,
        coco_id=declared.coco_id if known.coco_id is None else known.coco_id,
        supercategory=known.supercategory or declared.supercategory,
        skeleton=known.skeleton or declared.skeleton,
        mirror_pairs=declared.mirror_pairs if known.mirror_pairs is None else known.mirror_pairs,
    )
    put_category(db, category)
    return category


def placed_names(db: Connection, category_id: int) -> set[str]:
    """Return the names of keypoints that some object has."""
    return set(
        db.scalars(select(keypoints.c.name).join(objects).where(objects.c.category_id == category_id).distinct())
    )


def members_of(db: Connection, category_id: int) -> CategoryRows:
    """Return the rows that go to another category when this one is merged into it."""
    return {
        table.name: db.scalars(select(table.c.id).where(table.c.category_id == category_id)).all()
        for table in (objects, exemplars, proposals, models, imported_categories)
    }


def is_used(db: Connection, category_id: int) -> bool:
    """Return whether a category has any box or model."""
    return any(ids for table, ids in members_of(db, category_id).items() if table != imported_categories.name)


def move_members(db: Connection, members: CategoryRows, source: int, target: int) -> None:
    """Move rows to the category `target`, except those that are no longer in `source`."""
    for name, ids in members.items():
        table = metadata.tables[name]
        if ids:
            chosen = update(table).where(table.c.id == bindparam("member"), table.c.category_id == source)
            db.execute(chosen.values(category_id=target), [{"member": row_id} for row_id in ids])


def delete_category(db: Connection, category_id: int) -> None:
    """Delete a category with its boxes and models."""
    db.execute(delete(categories).where(categories.c.id == category_id))
