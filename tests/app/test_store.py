import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from gmmex.records import ExemplarBox
from gmmex.store import labels, parts, schema
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.workflows.cache import DiskCache
from gmmex.workflows.request import TrainRequest
from gmmex.workflows.training import train
from gmmex_core import GmmexError, Settings
from gmmex_core.progress import Progress


def test_the_migrations_build_the_schema(project):
    with project.reading() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


@pytest.mark.parametrize("revision", ["0001", "0002", "0003"])
def test_a_project_of_each_release_opens_whole(sample, tmp_path, revision):
    with Project(sample) as project:
        train(project, TrainRequest("m", Settings(cells=16, n_positives=5)), Progress())
    with create_engine(f"sqlite:///{tmp_path / 'old.gmmex'}", poolclass=NullPool).begin() as db:
        settings = config.Config(attributes={"connection": db})
        settings.set_main_option("script_location", str(Path(schema.__file__).with_name("migrations")))
        db.exec_driver_sql("ATTACH ? AS new", (str(sample),))
        command.upgrade(settings, revision)
        db.exec_driver_sql(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        for table in schema.metadata.tables:
            columns = ", ".join(f'"{row[1]}"' for row in db.exec_driver_sql(f"PRAGMA main.table_info({table})"))
            if columns:
                db.exec_driver_sql(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
    contents = []
    for path in (sample, tmp_path / "old.gmmex"):
        with Project(path) as project, project.reading() as db:
            rows = {name: db.execute(table.select()).all() for name, table in schema.metadata.tables.items()}
            contents.append(rows | {"categories": list_categories(db)})
    assert contents[0] == contents[1] and len(contents[0]["parts"]) == 3


def test_a_copy_of_the_closed_file_holds_the_whole_model(sample, tmp_path):
    with Project(sample) as project:
        trained = train(project, TrainRequest("m", Settings(cells=16, n_positives=5, seed=7)), Progress())
    assert [path.name for path in tmp_path.iterdir()] == ["sample.gmmex"]
    with Project(shutil.copy(sample, tmp_path / "药品 #1 100%?.gmmex")) as copy, copy.reading() as db:
        stored = parts.list_parts(db, trained.model.id)
    for ours, theirs in zip(trained.parts, stored, strict=True):
        np.testing.assert_equal(vars(ours), vars(theirs))


def test_a_failed_edit_changes_nothing(sample):
    with Project(sample) as project:
        with pytest.raises(ZeroDivisionError), project.writing() as db:
            labels.remove_shapes(db, labels.list_exemplars(db))
            _ = 1 / 0
        with project.reading() as db:
            assert len(labels.list_exemplars(db)) == 3


def test_two_writers_lose_nothing(sample):
    def draw(_):
        with Project(sample) as project:
            for _ in range(40):
                with project.writing() as db:
                    labels.add_shapes(db, [ExemplarBox(None, 1, 1, (0, 0, 9, 9))])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(draw, range(2)))
    with Project(sample) as project, project.reading() as db:
        assert len(labels.list_exemplars(db)) == 83


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: run_sql(path, "UPDATE alembic_version SET version_num = '9999'"), "newer gmmex"),
        (lambda path: path.write_text("a letter, not a project" * 9), "not a gmmex project"),
        (lambda path: (path.unlink(), run_sql(path, "CREATE TABLE songs (title)")), "not a gmmex project"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "malformed"),
        (lambda path: path.chmod(0o444), "read-only"),
    ],
)
def test_a_file_that_cannot_be_opened_is_left_untouched(sample, spoil, message, create):
    spoil(sample)
    before = sample.read_bytes()
    with pytest.raises(GmmexError, match=message):
        Project(sample, create=create)
    assert sample.read_bytes() == before


def test_the_cache_keeps_to_its_cap_and_to_what_is_used(tmp_path):
    cache, data = DiskCache(tmp_path, 10_000), np.arange(1000).astype(np.uint8)
    (tmp_path / "not ours.txt").write_text("")
    for number in range(40):
        cache.write(str(number), data)
        assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 10_000
    np.testing.assert_array_equal(cache.read("39", 600), data[:600])
    assert cache.read("39", 1001) is None and cache.read("0", 1) is None and (tmp_path / "not ours.txt").exists()


def test_the_file_is_whole_once_a_reader_that_outlasted_the_close_has_ended(sample):
    project = Project(sample)
    with project.reading() as reader:
        labels.totals(reader)
        with project.writing() as db:
            labels.remove_shapes(db, labels.list_exemplars(db))
        project.close()
    assert list(sample.parent.iterdir()) == [sample]
