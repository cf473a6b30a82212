"""The files that SQLite can leave beside a project after a crash, and whether they belong to it.

SQLite applies any `-journal` or `-wal` file that has the project's name. If the project has meanwhile been restored
from a backup, that destroys it. The offsets here are from https://www.sqlite.org/fileformat2.html.
"""

import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from gmmex.store.locking import ProjectBusy

_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_HEADER_BYTES = 100
_USER_VERSION = slice(60, 64)
_FORMAT_VERSIONS = slice(18, 20)
_WAL_FORMAT = b"\x02\x02"


def journal_of(path: Path) -> Path:
    """Return the path of a project's rollback journal, which exists during a write and after a crash in one."""
    return path.with_name(f"{path.name}-journal")


def wal_of(path: Path) -> Path:
    """Return the path of the write-ahead log, in which gmmex 0.3.0 and earlier kept the latest edits."""
    return path.with_name(f"{path.name}-wal")


def set_aside(file: Path) -> None:
    """Rename a journal that belongs to another file, so that SQLite does not see it. It may hold someone's edits."""
    if file.exists():
        names = (file.with_name(f"{file.name}.unused-{number}") for number in count(1))
        file.rename(next(name for name in names if not name.exists()))


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def journal_is_foreign(path: Path) -> bool:
    """Return whether the rollback journal was written for another state of the project than the file holds.

    Every write starts by adding one to the edit counter in the first page, so its journal starts with that page.
    """
    header = _header(path)
    try:
        with journal_of(path).open("rb") as journal:
            journal_header = journal.read(28)
            journal.seek(int.from_bytes(journal_header[20:24]))  # the header fills a sector
            page_number = int.from_bytes(journal.read(4))
            old_header = journal.read(_HEADER_BYTES)
    except FileNotFoundError:
        return False
    if not journal_header.startswith(_JOURNAL_MAGIC) or page_number != 1 or _header(path) != header:
        return False
    edits_before, edits_now = int.from_bytes(old_header[_USER_VERSION]), int.from_bytes(header[_USER_VERSION])
    return edits_before != 0 and edits_now - edits_before not in (0, 1)  # the first edit sets the counter at random


def roll_back(db: sqlite3.Connection, path: Path) -> None:
    """Undo the write that a crash interrupted, and remove its journal. The caller holds the exclusive lock."""
    db.execute("PRAGMA user_version")  # any read makes SQLite roll back
    if (journal := journal_of(path)).exists():
        if _header(journal).startswith(_JOURNAL_MAGIC):
            raise ProjectBusy(path)
        journal.unlink()  # the crash came before the journal was complete, so the project was not yet touched


def is_in_wal_mode(path: Path) -> bool:
    """Return whether the project was last written by gmmex 0.3.0 or earlier, which used a write-ahead log."""
    return _header(path)[_FORMAT_VERSIONS] == _WAL_FORMAT


def wal_is_foreign(path: Path) -> bool:
    """Return whether the write-ahead log beside a project would damage it.

    Nothing in a log names its database. So it is foreign if the project is sound alone, and not with the log.
    """

    def is_sound(options: str) -> bool:
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)) as db:
                intact = db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
                return intact and not db.execute("PRAGMA foreign_key_check").fetchall()
        except sqlite3.DatabaseError:
            return False

    if not wal_of(path).exists():
        return False
    return not is_in_wal_mode(path) or (not is_sound("mode=ro") and is_sound("immutable=1"))


def leave_wal_mode(db: sqlite3.Connection, path: Path) -> None:
    """Move the log's edits into the project, and use a rollback journal from now on."""
    if db.execute("PRAGMA journal_mode = DELETE").fetchone() != ("delete",):
        raise ProjectBusy(path)
