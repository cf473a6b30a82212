"""Real processes whose writes fail part of the way, under a limit on the size of files."""

import os
import resource
import subprocess
import sys

import pytest

from tests.faults.victims import assert_sound, command, files_in
from tests.support import write, write_image

ROOM = 40_000  # bytes: less than any export

EDITS = """
import resource, sys
from pathlib import Path
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication
from gmmex.gui import application
from gmmex.records import ExemplarBox

window = application.start(app := QApplication(["", "-platform", "offscreen"]), Path(sys.argv[1]))
QSettings().setValue("fetch_weights", "no")
editor = window.workspaces["annotate"].editor
while not editor.shapes:
    app.processEvents()
while not app.activeModalWidget():
    editor.change("edit", (None, ExemplarBox(None, 1, 1, (0, 0, 9, 9))))
print(app.activeModalWidget().text().splitlines()[0])
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
editor.change("edit", (None, ExemplarBox(None, 1, 1, (0, 0, 9, 9))))
print(len(editor.history.done))
window.close()
window.jobs.wait(5000)
"""


def cramped(arguments, room=ROOM):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))

    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(arguments, preexec_fn=limit, env=variables, capture_output=True, text=True, timeout=200)


def assert_refused(ended, name):
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1 and name in line and ".partial" not in line


def test_an_edit_that_does_not_fit_says_so_and_the_next_is_kept(gmmex, sample):
    message, edits = cramped([sys.executable, "-c", EDITS, sample], sample.stat().st_size).stdout.splitlines()
    assert message == "The edit was not saved" and gmmex("info", sample)["exemplars"] == 3 + int(edits) > 4


def test_an_import_keeps_the_project_as_it_was_and_makes_no_broken_one(gmmex, sample, tmp_path):
    picture, before = write_image(tmp_path / "pictures/a.jpg", 600, 400), gmmex("info", sample)
    for project, room in ((sample, sample.stat().st_size), (tmp_path / "new.gmmex", ROOM)):
        assert_refused(cramped(command("import", project, picture), room), project.name)
    assert gmmex("info", sample) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pictures", "sample.gmmex"]


def test_training_keeps_the_old_model(gmmex, trained):
    before = gmmex("evaluate", trained, "--task", "parts", "--model", "all/cat")
    options = "--model", "all", "--category", "cat", "--parts", 150, "--method", "elda"
    assert_refused(cramped(command("train", trained, *options), trained.stat().st_size), trained.name)
    assert_sound(trained)
    assert gmmex("evaluate", trained, "--task", "parts", "--model", "all/cat") == before


@pytest.mark.parametrize("name", ["m.npz", "m.onnx", "labels"])
def test_an_export_leaves_the_old_one_and_no_draft(trained, tmp_path, name):
    target = tmp_path / "out" / name
    write(target / "annotations.json" if name == "labels" else target, "the old one")
    before = files_in(target.parent)
    verb = ("export-labels", "--format", "coco") if name == "labels" else ("export",)
    assert_refused(cramped(command(*verb, trained, target, "--overwrite")), name)
    assert files_in(target.parent) == before and not list(tmp_path.rglob(".*"))
