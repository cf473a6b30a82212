"""Opening, creating and migrating a project file, and the transactions that everything else runs in."""

import errno
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DatabaseError, IntegrityError

from gmmex.store.schema import APPLICATION_ID, REVISION
from gmmex_core.atomic import drafting
from gmmex_core.errors import GmmexError

SUFFIX = ".gmmex"
_WAIT_SECONDS = 60  # for another writer


class Project:
    """An open project. Any thread may use it: each transaction has a connection to itself."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        """Open the project at `path`. With `create`, start one if there is none."""
        self.path = path = path.absolute()
        self._closed = False
        _check_access(path, create)
        if not path.exists():
            with suppress(FileExistsError), new_project(path):  # another program may be first
                pass
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1)
        try:
            self._bring_up_to_date(create)
        except BaseException:
            self.close()
            raise

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")  # a finished edit survives a power cut too
        return connection

    def _bring_up_to_date(self, create: bool) -> None:
        with self.reading() as db:
            revision = self._revision(db, create)
        if revision != REVISION:
            with self.writing() as db:
                self._migrate(db, self._revision(db, create))
        with self._connection() as db:
            db.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers and one writer do not wait for each other

    def _revision(self, db: Connection, create: bool) -> str | None:
        if db.exec_driver_sql("PRAGMA application_id").scalar() == APPLICATION_ID:
            return str(db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
        if create and not db.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar():
            return None
        raise GmmexError(f"{self.path} is not a gmmex project.")

    def _migrate(self, db: Connection, revision: str | None) -> None:
        from alembic import command, config, script

        settings = config.Config(attributes={"connection": db})
        folder = Path(__file__).with_name("migrations")
        settings.set_main_option("script_location", str(folder).replace("%", "%%"))
        known = {each.revision for each in script.ScriptDirectory.from_config(settings).walk_revisions()}
        if revision is not None and revision not in known:
            raise GmmexError(f"{self.path} comes from a newer gmmex. Upgrade gmmex to open it.")
        command.upgrade(settings, "head")
        db.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        if self._closed:
            raise GmmexError(f"{self.path} has been closed.")
        try:
            with self._engine.connect() as db:
                try:
                    yield db
                finally:
                    if self._closed:  # meanwhile: the last connection to close makes the file whole
                        db.invalidate()
        except IntegrityError:
            raise
        except DatabaseError as error:
            if getattr(error.orig, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise GmmexError(f"{self.path} is not a gmmex project.") from None
            raise GmmexError(f"{self.path} could not be used: {error.orig}.") from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent view of the project."""
        with self._connection() as db:
            db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One edit: it is kept whole, or not at all."""
        with self._connection() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db
            db.commit()

    def close(self) -> None:
        """After this, the file alone is the whole project."""
        self._closed = True
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def new_project(path: Path) -> Iterator[Project]:
    """A project to fill, which appears at `path` once it is whole. It never takes the place of a file."""
    _check_access(path, create=True)
    if not path.exists():  # SQLite would play a deleted project's journals into the new one
        for suffix in ("-wal", "-shm", "-journal"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
    with drafting(path, path.parent, sweep=False) as draft:
        draft.touch()
        try:
            with Project(draft, create=True) as project:
                yield project
        except GmmexError as error:
            raise GmmexError(str(error).replace(draft.name, path.name)) from None
        try:
            os.link(draft, path)  # unlike a rename, this fails if the name is taken
        except OSError:
            if path.exists():
                raise FileExistsError(errno.EEXIST, "File exists", str(path)) from None
            draft.rename(path)  # on a disk that has no links


def _check_access(path: Path, create: bool) -> None:
    if path.is_dir():
        raise GmmexError(f"{path} is a folder, not a project file.")
    if not path.exists() and not create:
        raise GmmexError(f"There is no project at {path}.")
    if not path.parent.is_dir():
        raise GmmexError(f"The folder {path.parent} does not exist.")
    for each in filter(Path.exists, (path, path.parent)):
        if not (os.access(each, os.W_OK) and each.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)):
            raise GmmexError(f"{each} is read-only. Copy the project to a place where you may write.")
