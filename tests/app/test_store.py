import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from gmmex.records import ExemplarBox
from gmmex.store import images, labels, parts, schema
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.store.upgrading import upgrade
from gmmex.workflows.dataset.removing import RemoveImages
from gmmex.workflows.train.request import TrainRequest
from gmmex.workflows.train.training import train
from gmmex_core import GmmexError, Settings
from gmmex_core.runtime.progress import Progress
from tests.support import boxes_in, bring_in, voc, voc_object, write, write_image

OLD_REVISIONS = ["0001", "0002", "0003", "0004"]


def test_the_migrations_build_the_schema(project):
    with project.reading() as db:
        context = MigrationContext.configure(db)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def old_copy(source, revision):
    """A project under an earlier schema, with all of `source` that this schema can hold."""
    path = source.with_name("old.gmmex")
    with create_engine(f"sqlite:///{path}", poolclass=NullPool).begin() as db:
        db.exec_driver_sql("ATTACH ? AS new", (str(source),))
        upgrade(db, revision)
        db.exec_driver_sql(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        former = {"reviewed": "finished", "imported_as": "'null'", "imported_in": "NULL"}
        for table in schema.metadata.tables:
            names = [row[1] for row in db.exec_driver_sql(f"PRAGMA main.table_info({table})")]
            if columns := ", ".join(former.get(name, f"[{name}]") for name in names):
                db.exec_driver_sql(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
    return path


@pytest.mark.parametrize("revision", OLD_REVISIONS)
def test_a_project_of_each_release_opens_whole(sample, revision):
    with Project(sample) as project:
        train(project, TrainRequest("m", Settings(cells=16, n_positives=5)), Progress())
    found = []
    for path in (sample, old_copy(sample, revision)):
        with Project(path) as project, project.reading() as db:
            rows = {name: db.execute(table.select()).all() for name, table in schema.metadata.tables.items()}
            found.append(rows | {"categories": list_categories(db)})
            assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []
    assert found[0] == found[1] and len(found[0]["parts"]) == 3 and found[0]["keypoints"]
    with Project(path) as project, project.writing() as db:  # deletions still cascade
        RemoveImages(range(1, 61)).apply(db)
        assert not any(labels.totals(db).values())


@pytest.mark.parametrize("revision", OLD_REVISIONS)
def test_an_old_project_remembers_what_it_imported(project, tmp_path, revision):
    write_image(tmp_path / "set/a.jpg")
    write_image(tmp_path / "set/b.jpg", seed=1)
    write(tmp_path / "set/a.xml", voc(voc_object((1, 1, 10, 10))))
    bring_in(project, tmp_path / "set", partial=True)
    old = old_copy(project.path, revision)
    run_sql(old, "UPDATE objects SET x1 = 30, imported_as = '[0, 0, 10, 10]'")
    if revision >= "0003":
        run_sql(old, "UPDATE objects SET imported_in = 'cat'")
    with Project(old) as upgraded:
        with upgraded.reading() as db:
            assert [image.finished for image in images.list_images(db)] == [True, False]
        assert bring_in(upgraded, tmp_path / "set").edited_images == 1
        assert boxes_in(upgraded) == {"a.jpg": [(0, 0, 30, 10)], "b.jpg": []}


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
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        (lambda path: path.chmod(0o444), "read-only"),
    ],
)
def test_a_file_that_cannot_be_opened_is_left_untouched(sample, spoil, message, create):
    spoil(sample)
    before = sample.read_bytes()
    with pytest.raises(GmmexError, match=message):
        Project(sample, create=create)
    assert sample.read_bytes() == before
