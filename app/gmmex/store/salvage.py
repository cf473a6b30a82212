"""Copying the rows that can still be read from a damaged project into an empty database."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, create_engine

from gmmex.store import journals
from gmmex.store.schema import CORNERS
from gmmex.store.upgrading import known_revisions, upgrade
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.progress import Progress

# The start of every project: SQLite's name, pages of 4,096 bytes, a rollback journal, and the format's constants.
_HEADER_START = b"SQLite format 3\0\x10\x00\x01\x01\x00\x40\x20\x20"
_MAX_UNREADABLE_RUN = 200_000  # rows; after so many in a row, the rest of a table is given up


@dataclass
class Salvage:
    """What was found to be missing while the rows were copied."""

    tables_with_gaps: set[str] = field(default_factory=set)
    # The ids of the images that have lost object boxes. None if some boxes are lost, and nothing says where.
    images_missing_boxes: set[int] | None = field(default_factory=set)


@contextmanager
def salvaging(damaged: Path, target: Path, progress: Progress) -> Iterator[tuple[Connection, Salvage]]:
    """Fill `target` with the readable rows, under the damaged project's own schema, and give its connection.

    The block may mend what is missing. Rows that then still belong to lost rows are deleted.
    """
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(target), poolclass=NullPool)
    with (
        tempfile.TemporaryDirectory(prefix=".gmmex-", dir=target.parent) as folder,
        closing(_open_copy(damaged, Path(folder, "copy"))) as source,
        engine.begin() as db,
    ):
        columns: dict[str, list[str]] = {}
        with suppress(sqlite3.DatabaseError, UnicodeDecodeError):
            columns = {table: _columns(source, table) for table in _tables(source)}
        db.exec_driver_sql("PRAGMA auto_vacuum = FULL")
        _build_matching_schema(db, columns, damaged)
        salvage = Salvage()
        for done, (table, names) in enumerate(columns.items()):
            insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(names))})"
            for row in _readable_rows(source, table, salvage):
                progress.report("Reading what is left", done / len(columns))
                db.exec_driver_sql(insert, row)
        for table, last_id in _readable_rows(source, "sqlite_sequence", Salvage()):  # so that no lost id is used again
            db.exec_driver_sql("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last_id, table))
        salvage.images_missing_boxes = _images_missing_boxes(source, db, salvage)
        _name_lost_categories(db)
        yield db, salvage
        _delete_orphans(db)


def _open_copy(damaged: Path, scratch: Path) -> sqlite3.Connection:
    """Open a copy of the project, with its log if it has one, or else with its header mended."""
    shutil.copyfile(damaged, scratch)
    if journals.is_in_wal_mode(damaged) and journals.wal_of(damaged).exists():
        shutil.copyfile(journals.wal_of(damaged), journals.wal_of(scratch))
    else:
        with scratch.open("r+b") as file:
            file.write(_HEADER_START.ljust(44, b"\0") + (4).to_bytes(4))  # no page count, and schema format 4
            file.write(bytes(8) + (1).to_bytes(4) + bytes(40))  # UTF-8
    source = sqlite3.connect(scratch)
    source.text_factory = lambda text: text.decode(errors="replace")
    source.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that is shorter than its header says
    return source


def _tables(db: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('sqlite_sequence', 'alembic_version')"
    return [name for (name,) in db.execute(query)]


def _columns(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def _build_matching_schema(db: Connection, columns: dict[str, list[str]], damaged: Path) -> None:
    """Migrate an empty database until it has these tables. The row that names the revision may itself be lost."""
    built = db.connection.driver_connection
    assert built is not None
    for revision in reversed(known_revisions()):
        upgrade(db, revision)
        if columns == {table: _columns(built, table) for table in _tables(built)}:
            return
    raise GmmexError(f"Nothing can be read from {damaged}: its list of tables is damaged, or is not a project's.")


def _readable_rows(source: sqlite3.Connection, table: str, salvage: Salvage) -> Iterator[tuple[Any, ...]]:
    """Read a table in order. Where that fails, ask for one row at a time until the damage is passed."""
    next_id = 1
    failures = 0
    while failures < _MAX_UNREADABLE_RUN:
        with suppress(sqlite3.DatabaseError):
            for row_id, *values in source.execute(f"SELECT rowid, * FROM {table} WHERE rowid >= ?", (next_id,)):
                if row_id < next_id:
                    break  # a damaged page points back at rows that have been read
                yield tuple(values)
                next_id = row_id + 1
                failures = 0
            else:
                return
        salvage.tables_with_gaps.add(table)
        failures += 1
        with suppress(sqlite3.DatabaseError):
            yield from source.execute(f"SELECT * FROM {table} WHERE rowid = ?", (next_id,)).fetchall()
        next_id += 1


def _images_missing_boxes(source: sqlite3.Connection, db: Connection, salvage: Salvage) -> set[int] | None:
    """Return the ids of the images that have lost boxes, or None if that cannot be told.

    The index of objects by image is stored apart from the objects, so it often survives them.
    """
    if "objects" not in salvage.tables_with_gaps:
        return set()
    query = "SELECT image_id, count(*) FROM objects INDEXED BY ix_objects_image_id GROUP BY image_id"
    saved: dict[int, int] = dict(db.exec_driver_sql(query).all())
    try:
        return {image_id for image_id, count in source.execute(query) if count != saved.get(image_id)}
    except sqlite3.DatabaseError:
        return None


def image_sources(db: Connection) -> list[tuple[str, str]]:
    """Return each image's digest, and the path that it was imported from."""
    return [(digest, path) for digest, path in db.exec_driver_sql("SELECT digest, path FROM images")]


def stored_bytes(db: Connection, digest: str) -> bytes | None:
    """Return an image file's bytes, or None if its row is lost."""
    return db.exec_driver_sql("SELECT CAST(data AS BLOB) FROM files WHERE digest = ?", (digest,)).scalar()


def replace_file(db: Connection, digest: str, thumbnail_and_data: tuple[bytes, bytes] | None) -> None:
    """Store an image file again, or with None, delete what is left of it."""
    db.exec_driver_sql("DELETE FROM files WHERE digest = ?", (digest,))
    if thumbnail_and_data:
        insert = "INSERT INTO files (digest, thumbnail, data) VALUES (?, ?, ?)"
        db.exec_driver_sql(insert, (digest, *thumbnail_and_data))


def _name_lost_categories(db: Connection) -> None:
    """Give a category to the boxes whose own is lost."""
    db.exec_driver_sql(
        "INSERT OR IGNORE INTO categories (id, name, keypoints) "
        "SELECT id, 'category ' || id, '[]' FROM (SELECT category_id AS id FROM objects "
        "UNION SELECT category_id FROM exemplars UNION SELECT category_id FROM models)"
    )


def boxes_without_pictures(db: Connection) -> list[tuple[Any, ...]]:
    """Return the image's path, the category and the corners of each object box whose picture is lost."""
    query = (
        f"SELECT coalesce(path, 'image ' || image_id), categories.name, {', '.join(CORNERS)} FROM objects "
        "JOIN categories ON categories.id = category_id LEFT JOIN images ON images.id = image_id "
        "WHERE digest IS NULL OR digest NOT IN (SELECT digest FROM files) ORDER BY objects.id"
    )
    return [tuple(row) for row in db.exec_driver_sql(query)]


def _delete_orphans(db: Connection) -> None:
    """Delete the rows that belong to rows that are lost, and then those that belonged to them."""
    while orphans := db.exec_driver_sql("PRAGMA foreign_key_check").all():
        for table, row_id, *_ in orphans:
            db.exec_driver_sql(f"DELETE FROM {table} WHERE rowid = ?", (row_id,))


def has_missing_parts(db: Connection, model_id: int) -> bool:
    """Return whether a model's parts are no longer numbered from zero without a gap."""
    return bool(
        db.exec_driver_sql("SELECT max(position) + 1 != count(*) FROM parts WHERE model_id = ?", (model_id,)).scalar()
    )
