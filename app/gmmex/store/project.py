"""Opening and creating a project file, and the transactions that everything else runs in.

Whenever nothing is being written, the one file is the whole project. Connections are dropped once anything else has
changed the file, so none writes to a file that has been deleted, or trusts pages from before a backup was restored.
"""

import errno
import os
import secrets
import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DatabaseError, IntegrityError

from gmmex.store import journals
from gmmex.store.errors import ProjectDamaged, ProjectMissing, ProjectReplaced, ProjectUnusable
from gmmex.store.locking import GMMEX_LOCKS_THE_FILE, WAIT_SECONDS, ProjectBusy, locked
from gmmex.store.schema import APPLICATION_ID, REVISION
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.atomic_files import temporary_beside

SUFFIX = ".gmmex"
OLDEST_SQLITE = (3, 31)

# SQLite's user_version counts a project's edits, from a random start. If it has gone down, or leapt further than other
# programs could have taken it, then the file is no longer the one that was opened.
_MAX_EDITS_BY_OTHERS = 1_000_000
_ALWAYS_COMPACTED_PAGES = 16_384  # 64 MB


class FileState(NamedTuple):
    """What the file system says about a file. Any change to the file changes this."""

    path: Path
    inode: int
    size: int
    times: tuple[int, int]

    @classmethod
    def of(cls, path: Path) -> "FileState":
        status = path.stat()
        return cls(path, status.st_ino, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))


class Project:
    """An open project. Any thread may use it.

    A write waits for the reads in progress, and reads wait for a write, so transactions should be short.
    """

    def __init__(self, path: Path, *, create: bool = False) -> None:
        """Open the project at `path`. With `create`, start one if there is none."""
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            oldest = ".".join(map(str, OLDEST_SQLITE))
            raise GmmexError(f"gmmex needs SQLite {oldest} or later, and this Python has {sqlite3.sqlite_version}.")
        self.path = path = path.resolve() if path.is_symlink() else path.absolute()
        _check_access(path, create)
        if not path.exists():
            with suppress(FileExistsError), new_project(path):  # another program may be first
                pass
        self.fault: ProjectUnusable | None = None  # the last that any transaction met
        self._closed = self._has_written = False
        self._edit_count: int | None = None
        self._seen = FileState.of(path)
        self._thread = threading.local()
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1)
        try:
            with self._explaining_errors():
                self._settle_journals()
            self._bring_up_to_date(create)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Open a transaction that sees one state of the project. Inside another of this thread, it is that one."""
        if outer := getattr(self._thread, "connection", None):
            yield outer
        else:
            with self._transaction(write=False) as db:
                yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Open a transaction for one edit, which is kept whole or not at all."""
        assert getattr(self._thread, "connection", None) is None, "a write would wait for the transaction round it"
        with self._transaction(write=True) as db:
            # This comes first, since `journals.journal_is_foreign` looks for it at the start of the journal.
            edit_count = (self._edit_count or secrets.randbelow(1 << 30)) + 1
            db.exec_driver_sql(f"PRAGMA user_version = {edit_count}")
            yield db
            db.commit()
            self._edit_count = edit_count
            self._has_written = True
            with suppress(FileNotFoundError):  # it has been renamed meanwhile
                self._seen = FileState.of(self.path)

    def close(self) -> None:
        """End the use of the project. A transaction that is running on another thread may finish."""
        if self._has_written and not (self._closed or self.fault):
            with suppress(GmmexError):  # such as a disk that has no room for it
                self._start_giving_space_back()
        self._closed = True
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, *, sqlite_locks: bool = not GMMEX_LOCKS_THE_FILE) -> sqlite3.Connection:
        """Open an SQLite connection to the file, which must exist."""
        uri = f"{self.path.as_uri()}?mode=rw&nolock={int(not sqlite_locks)}"
        # A Windows share's URI has a host, which SQLite accepts only as the start of the path.
        uri = uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)
        connection = sqlite3.connect(uri, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        """Lock the file, check that it is still the project that was opened, and begin a transaction."""
        if self._closed:
            raise GmmexError(f"{self.path} has been closed.")
        with self._explaining_errors():
            self._follow_rename()
            with self._locked(exclusive=write), self._fresh_connection() as db:
                if write:
                    db.exec_driver_sql("PRAGMA synchronous = EXTRA")  # a finished edit survives a power cut too
                    if not db.exec_driver_sql("PRAGMA page_count").scalar():
                        db.exec_driver_sql("PRAGMA auto_vacuum = FULL")  # only an empty file can be told this
                db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                self._check_edit_count(db.exec_driver_sql("PRAGMA user_version").scalar_one())
                self._thread.connection = db
                try:
                    yield db
                finally:
                    self._thread.connection = None

    @contextmanager
    def _fresh_connection(self) -> Iterator[Connection]:
        """Give a connection that has cached nothing from before another program changed the file."""
        if (state := FileState.of(self.path)) != self._seen:
            self._engine.dispose()
            self._seen = state
        with self._engine.connect() as db:
            try:
                yield db
            finally:
                if self._closed:  # meanwhile, so the pool would keep the file open
                    db.invalidate()

    @contextmanager
    def _locked(self, *, exclusive: bool) -> Iterator[None]:
        """Lock the file, after rolling back what a program that crashed left half written."""
        while True:
            with locked(self.path, exclusive=exclusive):
                if not (GMMEX_LOCKS_THE_FILE and journals.journal_of(self.path).exists()):
                    yield
                    return
            with locked(self.path, exclusive=True):
                if journals.journal_is_foreign(self.path):
                    journals.set_aside(journals.journal_of(self.path))
                with closing(self._connect()) as db:
                    journals.roll_back(db, self.path)

    def _follow_rename(self) -> None:
        """If the file has a new name in its folder, go on under that name. Anywhere else may be the trash."""
        if self.path.exists():
            return
        for candidate in self.path.parent.glob(f"*{SUFFIX}"):
            if candidate.is_file() and candidate.stat().st_ino == self._seen.inode:
                self.path = candidate
                return
        raise ProjectMissing(self.path)

    def _check_edit_count(self, edit_count: int) -> None:
        """Raise `ProjectReplaced` if the file's edit counter cannot have followed from the last one seen."""
        if self._edit_count and not 0 <= edit_count - self._edit_count <= _MAX_EDITS_BY_OTHERS:
            raise ProjectReplaced(self.path)
        self._edit_count = edit_count

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn SQLite's errors into messages for the user."""
        try:
            yield
        except IntegrityError:
            raise
        except ProjectUnusable as error:
            self.fault = error
            raise
        except (DatabaseError, sqlite3.DatabaseError) as error:
            explained = self._explained(error.orig if isinstance(error, DatabaseError) else error)
            if isinstance(explained, ProjectUnusable):
                self.fault = explained
            raise explained from error

    def _explained(self, error: BaseException | None) -> GmmexError:
        """Return the error for the user that an error of SQLite's stands for."""
        name = getattr(error, "sqlite_errorname", "")
        if not self.path.exists():
            return ProjectMissing(self.path)
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            if self._edit_count is not None or looks_like_a_project(self.path):
                return ProjectDamaged(self.path)
            return GmmexError(f"{self.path} is not a gmmex project.")
        if name.startswith("SQLITE_CANTOPEN") and self._edit_count and journals.is_in_wal_mode(self.path):
            return ProjectReplaced(self.path)
        if name.startswith("SQLITE_BUSY"):
            return ProjectBusy(self.path)
        return GmmexError(f"{self.path} could not be used: {error}.")

    def _settle_journals(self) -> None:
        """Keep another file's journals from being applied, and take in the log that gmmex 0.3.0 may have left."""
        if not GMMEX_LOCKS_THE_FILE and journals.journal_is_foreign(self.path):
            journals.set_aside(journals.journal_of(self.path))
        if journals.wal_is_foreign(self.path):
            journals.set_aside(journals.wal_of(self.path))
            self.path.with_name(f"{self.path.name}-shm").unlink(missing_ok=True)
        if journals.is_in_wal_mode(self.path):
            with closing(self._connect(sqlite_locks=True)) as db:  # the log cannot be read without them
                self._check_is_project(db.execute("PRAGMA application_id").fetchone()[0])
                self._check_is_known(db.execute("SELECT version_num FROM alembic_version").fetchone()[0])
                journals.leave_wal_mode(db, self.path)

    def _check_is_project(self, application_id: int) -> None:
        if application_id != APPLICATION_ID:
            raise GmmexError(f"{self.path} is not a gmmex project.")

    def _check_is_known(self, revision: str) -> None:
        """Refuse a schema revision that comes from a newer gmmex."""
        from gmmex.store.upgrading import known_revisions  # Alembic is slow to import

        if revision not in known_revisions():
            raise GmmexError(f"{self.path} comes from a newer gmmex. Upgrade gmmex to open it.")

    def _bring_up_to_date(self, create: bool) -> None:
        """Check that the file is a project, and run any migrations that it lacks."""
        with self.reading() as db:
            if not (create and self.path.stat().st_size == 0):
                self._check_is_project(db.exec_driver_sql("PRAGMA application_id").scalar_one())
                revision = db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
                if revision == REVISION:
                    return
                self._check_is_known(str(revision))
        from gmmex.store.upgrading import upgrade

        with self.writing() as db:
            upgrade(db)

    def _start_giving_space_back(self) -> None:
        """Compact a project that was made without auto-vacuum, and turn that on. A large one waits until it pays."""
        with self.reading() as db:
            auto_vacuum, free_pages, pages = (
                db.exec_driver_sql(f"PRAGMA {name}").scalar_one()
                for name in ("auto_vacuum", "freelist_count", "page_count")
            )
        if not auto_vacuum and free_pages and (pages <= _ALWAYS_COMPACTED_PAGES or free_pages >= pages / 10):
            with self._explaining_errors(), self._locked(exclusive=True), closing(self._connect()) as connection:
                connection.execute("PRAGMA auto_vacuum = FULL")
                connection.execute("VACUUM")


def looks_like_a_project(path: Path) -> bool:
    """Return whether a file that SQLite cannot read shows signs of having been a project."""
    with path.open("rb") as file:
        start = file.read(1 << 20)
    return start[68:72] == APPLICATION_ID.to_bytes(4) or b"CREATE TABLE exemplars" in start


@contextmanager
def project_draft(path: Path) -> Iterator[Path]:
    """Give an empty file in which to build a project, which then appears at `path`. It never replaces a file."""
    _check_access(path, create=True)
    if not path.exists():  # SQLite would play a deleted project's journals into the new one
        journals.set_aside(journals.journal_of(path))
        journals.set_aside(journals.wal_of(path))
    with temporary_beside(path, path.parent, sweep=False) as draft:
        draft.touch()
        try:
            yield draft
        except GmmexError as error:
            raise GmmexError(str(error).replace(draft.name, path.name)) from None
        finally:
            journals.journal_of(draft).unlink(missing_ok=True)
        try:
            os.link(draft, path)  # unlike a rename, this fails if the name is taken
        except OSError:
            if path.exists():
                raise FileExistsError(errno.EEXIST, "File exists", str(path)) from None
            draft.rename(path)  # on a disk that has no links


@contextmanager
def new_project(path: Path) -> Iterator[Project]:
    """Give a project to fill, which appears at `path` once it is complete."""
    with project_draft(path) as draft, Project(draft, create=True) as project:
        yield project


def _check_access(path: Path, create: bool) -> None:
    """Raise `GmmexError` unless a project at `path` can be written, or with `create` be made."""
    if path.is_dir():
        raise GmmexError(f"{path} is a folder, not a project file.")
    if not path.exists() and not create:
        raise GmmexError(f"There is no project at {path}.")
    if not path.parent.is_dir():
        raise GmmexError(f"The folder {path.parent} does not exist.")
    for place in filter(Path.exists, (path, path.parent)):
        if not (os.access(place, os.W_OK) and place.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
            raise GmmexError(f"{place} is read-only. Copy the project to a place where you may write.")
