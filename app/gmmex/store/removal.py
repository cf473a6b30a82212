"""Deleting rows so that they can be put back, and what is remembered of images that have been removed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from gmmex.store.schema import files, images, metadata, removed_images

DeletedRows = Mapping[str, Sequence[dict[str, Any]]]  # by table
_IDS_IN_A_QUERY = 900  # SQLite before 3.32 takes 999 parameters


@dataclass(frozen=True, slots=True)
class RemovedImage:
    """An image that the project once had. If it is imported again, it gets its id back, which models refer to."""

    id: int
    digest: str
    path: str
    width: int
    height: int
    unwanted: bool  # the user removed it, and did not just undo its import
    exported_digests: Sequence[str] | None  # of the files that exports make of it; None until they are worked out


def delete_rows(db: Connection, table_name: str, ids: Sequence[int]) -> DeletedRows:
    """Delete rows by id, and return them with every row that went with them by cascade."""
    table = metadata.tables[table_name]
    deleted: dict[str, list[dict[str, Any]]] = {}
    for start in range(0, len(ids), _IDS_IN_A_QUERY):
        chosen = table.c.id.in_(ids[start : start + _IDS_IN_A_QUERY])
        for owned_table, condition in _cascade(table, chosen):
            rows = db.execute(select(owned_table).where(condition)).mappings()
            deleted.setdefault(owned_table.name, []).extend(map(dict, rows))
        db.execute(delete(table).where(chosen))
    return deleted


def _cascade(table: Table, condition: ColumnElement[bool]) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    """Yield each table that loses rows when those that meet a condition are deleted, with its own condition."""
    yield table, condition
    for other in metadata.sorted_tables:
        for key in other.foreign_keys:
            if key.ondelete == "CASCADE" and key.references(table):
                yield from _cascade(other, key.parent.in_(select(key.column).where(condition)))


def restore_rows(db: Connection, deleted: DeletedRows) -> bool:
    """Put deleted rows back. If one refers to a row that has gone, or its name is taken, return False.

    The transaction must then be rolled back, since other rows may have been stored.
    """
    try:
        for table in metadata.sorted_tables:
            if rows := deleted.get(table.name):
                db.execute(insert(table), rows)
    except IntegrityError:
        return False
    return True


def list_removed_images(db: Connection) -> list[RemovedImage]:
    return [RemovedImage(*row) for row in db.execute(select(removed_images).order_by(removed_images.c.id))]


def remove_images(db: Connection, ids: Sequence[int], *, unwanted: bool) -> DeletedRows:
    """Delete images with their labels. Their bytes stay until `delete_unused_files` is called."""
    deleted = delete_rows(db, images.name, ids)
    remembered = ("id", "digest", "path", "width", "height")
    if rows := deleted.get(images.name):
        db.execute(
            insert(removed_images), [{name: row[name] for name in remembered} | {"unwanted": unwanted} for row in rows]
        )
    return deleted


def forget_removed_images(db: Connection, ids: Sequence[int]) -> None:
    """Drop the record that some images were removed, once they are in the project again."""
    delete_rows(db, removed_images.name, ids)


def set_exported_digests(db: Connection, by_image: Mapping[int, Sequence[str]]) -> None:
    """Record the digests of the files that exports make of removed images, by image id."""
    change = update(removed_images).where(removed_images.c.id == bindparam("image"))
    db.execute(change, [{"image": image, "exported_digests": digests} for image, digests in by_image.items()])


def unused_files(db: Connection) -> set[str]:
    """Return the digests of the stored files that no image uses."""
    return set(db.scalars(select(files.c.digest).where(files.c.digest.not_in(select(images.c.digest)))))


def delete_unused_files(db: Connection, digests: Collection[str]) -> None:
    """Delete the bytes of these files, except those that an image uses."""
    in_use = select(images.c.id).where(images.c.digest == files.c.digest).exists()
    db.execute(
        delete(files).where(files.c.digest == bindparam("unused"), ~in_use), [{"unused": digest} for digest in digests]
    )
