"""A few kills of each kind. `python -m tests.benchmarks.kills` makes a hundred."""

import random
import shutil

import pytest

from gmmex.store import images
from gmmex.store.project import Project
from tests.faults.victims import Victims


@pytest.fixture(scope="module")
def victims(trained_file, tmp_path_factory):
    return Victims(trained_file, tmp_path_factory.mktemp("kills"), random.Random(0))


@pytest.mark.parametrize("job", ["edit", "import_", "training"])
def test_a_kill_loses_no_finished_edit_and_breaks_nothing(victims, job):
    assert any([getattr(victims, job)(aimed) for aimed in (True, False)])  # noqa: C419 (both are to run)


@pytest.mark.parametrize("kind", ["npz", "onnx", "labels"])
def test_a_killed_export_is_whole_or_absent(victims, kind):
    assert any(victims.export(True, kind) for _ in range(5))


def test_a_deleted_projects_journal_does_not_reach_a_new_one_of_its_name(sample, tmp_path):
    with Project(sample) as project:
        with project.writing() as db:
            images.update_image(db, 1, split="changed")
        shutil.copy(f"{sample}-wal", tmp_path / "new.gmmex-wal")
    with Project(tmp_path / "new.gmmex", create=True) as project, project.reading() as db:
        assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok" and not images.list_images(db)
