"""What users and other programs do to a project's file, while it is open and after a crash."""

import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from gmmex.records import ExemplarBox, ObjectBox
from gmmex.store import images, labels, locking
from gmmex.store.errors import ProjectMissing, ProjectReplaced
from gmmex.store.project import Project
from gmmex_core import GmmexError
from tests.faults.victims import assert_sound, command
from tests.support import boxes_in, write_image

PAGE = 4096

# Stores many boxes, so that SQLite has to write some into the file before the commit, and then waits or dies.
LONG_WRITE = """
import os, sys
from pathlib import Path
from gmmex.records import ExemplarBox
from gmmex.store import labels
from gmmex.store.project import Project

with Project(path := Path(sys.argv[1])).writing() as db:
    db.exec_driver_sql("PRAGMA cache_size = 5")
    labels.add_shapes(db, [ExemplarBox(None, 1, 1, (0, 0, 9, 9))] * 5000)
    path.open("rb").close()  # as a file dialog does
    print(flush=True)
    if not input():
        os._exit(1)
"""

# Leaves a project as 0.3.0 did when it was killed: its last edits are only in the -wal file.
WAL_CRASH = """
import os, shutil, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA journal_mode = WAL")
shutil.copy(sys.argv[1], sys.argv[2])
add = "INSERT INTO exemplars (image_id, category_id, x0, y0, x1, y1) SELECT id, 1, 0, 0, 9, 9 FROM images"
for _ in range(20):
    db.execute(add)
db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
db.execute(add)
os._exit(0)
"""


def draw(project, count=1):
    with project.writing() as db:
        labels.add_shapes(db, [ExemplarBox(None, 1, 1, (0, 0, 9, 9))] * count)


def exemplars(path):
    assert_sound(path)
    with Project(path) as project, project.reading() as db:
        return len(labels.list_exemplars(db))


def long_write(path):
    process = subprocess.Popen([sys.executable, "-c", LONG_WRITE, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_the_open_file_alone_holds_every_edit(sample, tmp_path):
    with Project(sample) as project:
        draw(project)
        assert list(tmp_path.iterdir()) == [sample]
        assert exemplars(shutil.copy(sample, tmp_path / "copy.gmmex")) == 4


def test_a_write_stays_locked_when_its_process_opens_the_file(sample, monkeypatch):
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0.2)
    with long_write(sample) as writer:
        with pytest.raises(GmmexError, match="locked by another program"):
            Project(sample)
        with closing(sqlite3.connect(sample, 0.2)) as db, pytest.raises(sqlite3.OperationalError, match="locked"):
            db.execute("SELECT * FROM exemplars")
        writer.communicate(b"commit\n")
    assert exemplars(sample) == 5003


def test_gmmex_waits_for_other_sqlite_programs(sample, monkeypatch):
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0.2)
    with Project(sample) as project, closing(sqlite3.connect(sample, isolation_level=None)) as other:
        other.execute("BEGIN")
        other.execute("DELETE FROM exemplars")
        with pytest.raises(GmmexError, match="locked by another program"):
            draw(project)
        other.execute("COMMIT")
        draw(project)
    assert exemplars(sample) == 1


def test_a_crashed_write_is_rolled_back_even_under_a_project_that_is_open(sample, tmp_path):
    with Project(sample) as project:
        with long_write(sample) as writer:
            writer.communicate(b"\n")
        assert sample.with_name("sample.gmmex-journal").exists()
        with project.reading() as db:
            assert len(labels.list_exemplars(db)) == 3
    assert list(tmp_path.iterdir()) == [sample] and exemplars(sample) == 3


def test_a_backup_is_not_harmed_by_the_journal_of_a_crash(sample):
    backup = sample.read_bytes()
    with Project(sample) as project:
        draw(project, 2000)
    with long_write(sample) as writer:
        writer.communicate(b"\n")
    sample.write_bytes(backup)
    assert exemplars(sample) == 3 and sample.read_bytes() == backup


def test_a_project_that_was_left_with_a_log_opens_whole(sample, tmp_path):
    subprocess.run([sys.executable, "-c", WAL_CRASH, sample, tmp_path / "backup"], check=True)
    assert exemplars(sample) == 3 + 21 * 60
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "sample.gmmex"]


@pytest.mark.parametrize("made_by_this_release", [True, False])
def test_a_backup_is_not_harmed_by_a_stale_log(sample, tmp_path, made_by_this_release):
    backup = sample.read_bytes()
    subprocess.run([sys.executable, "-c", WAL_CRASH, sample, tmp_path / "backup"], check=True)
    sample.write_bytes(backup if made_by_this_release else (tmp_path / "backup").read_bytes())
    assert exemplars(sample) == 3 and (tmp_path / "sample.gmmex-wal.unused-1").exists()


def test_a_deleted_projects_journals_do_not_reach_a_new_one_of_its_name(sample, tmp_path):
    with long_write(sample) as writer:
        writer.communicate(b"\n")
    sample.unlink()
    with Project(sample, create=True) as project, project.reading() as db:
        assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok" and not images.list_images(db)


def test_a_renamed_project_is_followed_and_a_moved_one_takes_no_edits(sample, tmp_path):
    with Project(sample) as project:
        draw(project)
        renamed = sample.rename(tmp_path / "renamed.gmmex")
        draw(project)
        (tmp_path / "trash").mkdir()
        moved = renamed.rename(tmp_path / "trash/renamed.gmmex")
        with pytest.raises(ProjectMissing):
            draw(project)
    assert exemplars(moved) == 5 and list(tmp_path.iterdir()) == [moved.parent]


@pytest.mark.parametrize("another_project", [False, True])
def test_a_file_that_is_replaced_while_open_takes_no_edits(sample, project, another_project):
    replacement = (project.path if another_project else sample).read_bytes()
    with Project(sample) as opened:
        draw(opened)
        sample.write_bytes(replacement)
        with pytest.raises(ProjectReplaced):
            draw(opened)
    assert sample.read_bytes() == replacement


@pytest.mark.parametrize("auto_vacuum", ["FULL", "NONE"])
def test_space_is_given_back(sample, auto_vacuum):
    with closing(sqlite3.connect(sample)) as db:
        assert db.execute("PRAGMA auto_vacuum").fetchone() == (1,)
        db.executescript(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")  # as 0.3.0 made projects
    before = sample.stat().st_size
    with Project(sample) as project, project.writing() as db:
        db.exec_driver_sql("DELETE FROM images WHERE id > 6")
        db.exec_driver_sql("DELETE FROM files WHERE digest NOT IN (SELECT digest FROM images)")
    assert sample.stat().st_size < before / 5 and exemplars(sample) == 3


def test_an_old_sqlite_is_refused_by_name(sample, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(GmmexError, match=r"needs SQLite 3\.31"):
        Project(sample)


def overwrite(path, offset, length):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * length)


def test_a_damaged_header_is_called_damage_and_loses_nothing(gmmex, trained, tmp_path):
    before = gmmex("info", trained)
    overwrite(trained, 0, 100)
    damaged = trained.read_bytes()
    message = gmmex("info", trained, fails=True)
    assert "is damaged" in message and "gmmex rescue" in message
    assert gmmex("rescue", trained, tmp_path / "new.gmmex")["losses"] == []
    assert gmmex("info", tmp_path / "new.gmmex") == before and trained.read_bytes() == damaged
    assert "exists" in gmmex("rescue", trained, tmp_path / "new.gmmex", fails=True)


def test_a_cut_project_gets_its_pictures_back_from_their_folder_or_lists_their_boxes(gmmex, tmp_path):
    pictures = [write_image(tmp_path / f"set/{number}.jpg", 400, 300, seed=number) for number in range(6)]
    gmmex("import", path := tmp_path / "p.gmmex", tmp_path / "set")
    with Project(path) as project, project.writing() as db:
        db.exec_driver_sql("INSERT INTO categories (name, keypoints) VALUES ('cat', '[]')")
        labels.add_shapes(db, [ObjectBox(None, image, 1, (1, 2, 30, 40)) for image in range(1, 7)])
    path.write_bytes(path.read_bytes()[: -2 * pictures[0].stat().st_size])
    pictures[5].unlink()
    assert "is damaged" in gmmex("info", path, fails=True)
    rescued = gmmex("rescue", path, tmp_path / "new.gmmex")
    assert (rescued["images"], rescued["objects"]) == (5, 5)
    assert "5.jpg,cat,1.0,2.0,30.0,40.0" in (tmp_path / "new-boxes-without-pictures.csv").read_text()
    assert gmmex("export-labels", tmp_path / "new.gmmex", tmp_path / "out", "--format", "coco")["images"] == 5


def test_images_that_lose_boxes_are_no_longer_finished(gmmex, sample, tmp_path):
    with Project(sample) as project, project.writing() as db:
        labels.add_shapes(db, [ObjectBox(None, 7, 1, (1, 2, 30, 40), coco_id=int.from_bytes(b"marker"))] * 500)
    overwrite(sample, (sample.read_bytes().rindex(b"marker") // PAGE) * PAGE, PAGE)
    assert 400 < gmmex("rescue", sample, tmp_path / "new.gmmex")["objects"] < 621
    with Project(tmp_path / "new.gmmex") as project, project.reading() as db:
        assert [image.id for image in images.list_images(db) if not image.finished] == [7]


@pytest.mark.parametrize("seed", range(8))
def test_a_rescued_project_is_sound_and_invents_nothing(gmmex, trained, tmp_path, seed):
    with Project(trained) as project:
        before = boxes_in(project)
    pages, dice = trained.stat().st_size // PAGE, random.Random(seed)
    for page in [dice.randrange(6, 40), *dice.sample(range(40, pages), 10)]:
        overwrite(trained, page * PAGE, PAGE)
    rescued = gmmex("rescue", trained, tmp_path / "new.gmmex")
    assert_sound(tmp_path / "new.gmmex")
    with Project(tmp_path / "new.gmmex") as project:
        assert all(set(boxes) <= set(before[name]) for name, boxes in boxes_in(project).items())
    for name in rescued["models"]:
        gmmex("export", tmp_path / "new.gmmex", tmp_path / "m.npz", "--model", name)


def test_a_file_that_was_never_a_project_cannot_be_rescued(tmp_path):
    (tmp_path / "letter.gmmex").write_text("a letter" * 2000)
    ended = subprocess.run(command("rescue", "letter.gmmex", "new.gmmex"), cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1 and "Nothing can be read" in ended.stderr and len(list(tmp_path.iterdir())) == 1
