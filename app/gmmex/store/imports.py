"""The record of what imports have brought, which tells a corrected file from one that was imported before."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select

from gmmex.store.schema import imported_categories, imported_labels


def imported_labels_of(db: Connection, image_id: int) -> dict[str, str]:
    """Return what each label file said about an image when it was last imported, as JSON, by the file's path."""
    query = select(imported_labels.c.source, imported_labels.c.labels).where(imported_labels.c.image_id == image_id)
    return dict(db.execute(query).all())


def set_imported_labels(db: Connection, image_id: int, by_source: Mapping[str, str]) -> None:
    """Replace the record of what label files have said about an image."""
    db.execute(delete(imported_labels).where(imported_labels.c.image_id == image_id))
    if by_source:
        rows = [{"image_id": image_id, "source": source, "labels": labels} for source, labels in by_source.items()]
        db.execute(insert(imported_labels), rows)


def imported_category_ids(db: Connection) -> dict[str, int]:
    """Return the category that each name in a label file became. It may have been renamed or removed since."""
    return dict(db.execute(select(imported_categories.c.name, imported_categories.c.category_id)).all())


def set_imported_category(db: Connection, name: str, category_id: int | None) -> int | None:
    """Record the category that a name became, or with None forget the name. Returns what was recorded before."""
    named = imported_categories.c.name == name
    earlier = db.scalar(select(imported_categories.c.category_id).where(named))
    if earlier != category_id:
        db.execute(delete(imported_categories).where(named))
        if category_id is not None:
            db.execute(insert(imported_categories), {"name": name, "category_id": category_id})
    return earlier
