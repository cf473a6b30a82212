"""Real processes that are killed at random moments, and what must hold afterwards.

Half of the kills fall anywhere in a job. The others wait until it starts to write, since that is brief.
"""

import io
import json
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stdout

import onnx

from gmmex.cli.main import main
from gmmex.store import images, labels, models, parts
from gmmex.store.project import Project
from gmmex.workflows.models.loading import load_stored_model
from gmmex_core import load_model
from tests.support import contents

# Each edit stores two objects, in place of the last two unless told to keep those, and prints its number.
WINDOW = """
import itertools, sys, time
from pathlib import Path
from PySide6.QtWidgets import QApplication
from gmmex.gui import application
from gmmex.records import Keypoint, ObjectBox

window = application.start(app := QApplication(["", "-platform", "offscreen"]), Path(sys.argv[1]))
editor = window.workspaces["annotate"].editor
while not editor.shapes:
    app.processEvents()
earlier = []
for number in itertools.count(1):
    new = [ObjectBox(None, 1, 1, (number, y, number + 9, y + 9), (Keypoint("nose", 1, 1),)) for y in (-1, -2)]
    editor.change("edit", *zip(earlier or [None, None], new))
    print(number, flush=True)
    if "--keep" in sys.argv:
        time.sleep(0.01)
    else:
        earlier = [each for each in editor.shapes if each.box[1] < 0]
"""


def command(*arguments):
    return [sys.executable, "-m", "gmmex", *map(str, arguments)]


def run_here(*arguments):
    with redirect_stdout(output := io.StringIO()):
        main([*map(str, arguments), "--json"])
    return json.loads(output.getvalue())


def assert_sound(path):
    with Project(path) as project, project.reading() as db:
        assert db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        assert not db.exec_driver_sql("PRAGMA foreign_key_check").all()


def files_in(folder):
    """Those that a user sees."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in paths if not any(n.startswith(".") for n in path.parts)}


class Victims:
    """`trained` is the sample with a set called `all`. Each kind of kill returns whether it landed before the end."""

    def __init__(self, trained, folder, random):
        self._trained, self._folder, self._random, self._seconds = trained, folder, random, {}
        self._labels, self._place = folder / "labels", folder / "place"
        run_here("export-labels", trained, self._labels, "--format", "coco")
        run_here("import", folder / "whole.gmmex", self._labels)

    def _afresh(self):
        shutil.rmtree(self._place, ignore_errors=True)
        self._place.mkdir()
        return shutil.copy(self._trained, self._place / "p.gmmex")

    def _writing(self):
        try:
            return any(path.stat().st_size for pattern in ("*-journal", ".*") for path in self._place.glob(pattern))
        except FileNotFoundError:
            return True

    def _kill(self, kind, arguments, aimed, writing=0.004):
        """Until a job of its kind has been timed, a kill is aimed."""
        with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
            started = time.monotonic()
            if aimed or kind not in self._seconds:
                while process.poll() is None and not self._writing():
                    time.sleep(0.0003)
                self._seconds[kind] = time.monotonic() - started + writing
                time.sleep(self._random.uniform(0, writing))
            else:
                time.sleep(self._random.uniform(0, self._seconds[kind]))
            process.kill()
        assert process.returncode in (0, -9)
        return process.returncode == -9

    def edit(self, aimed):
        path = self._afresh()
        with subprocess.Popen([sys.executable, "-c", WINDOW, path], stdout=subprocess.PIPE) as process:
            first = process.stdout.readline()
            time.sleep(self._random.uniform(0, 0.02 if aimed else 0.5))
            process.kill()
            finished = int((first + process.stdout.read()).split()[-1])
        assert_sound(path)
        with Project(path) as project, project.reading() as db:
            one, other = (each for each in labels.list_objects(db) if each.box[1] < 0)
        assert one.box[0] == other.box[0] in (finished, finished + 1) and one.keypoints and other.keypoints
        return process.returncode == -9

    def import_(self, aimed):
        path = self._afresh().with_name("new.gmmex")
        landed = self._kill("import", ("import", path, self._labels), aimed, 0.15)

        def labelled(path):
            with Project(path) as project:
                return {name: [(o.box, o.keypoints) for o in found] for name, found in contents(project).items()}

        whole = labelled(self._folder / "whole.gmmex")
        if path.exists():
            assert_sound(path)
            assert all(whole[name] == found for name, found in labelled(path).items())
        run_here("import", path, self._labels)
        assert labelled(path) == whole
        return landed

    def training(self, aimed):
        path = self._afresh()
        options = "--model", "all", "--category", "cat", "--parts", 30, "--n-positives", 4
        landed = self._kill("train", ("train", path, *options), aimed)
        assert_sound(path)
        with Project(path) as project, project.reading() as db:
            listed = models.list_models(db)
            assert [(each.name, len(parts.list_parts(db, each.id))) for each in listed] in (
                [("all/cat", 24), ("all/cup", 24)],
                [("all", 30)],
            )
            assert all(load_stored_model(db, each)[0].locator for each in listed) and len(images.list_images(db)) == 60
        return landed

    def export(self, aimed, kind=None):
        path, kind = self._afresh(), kind or self._random.choice(["npz", "onnx", "html", "labels"])
        target = path.with_name(f"out.{kind}")
        arguments = {
            "labels": ("export-labels", path, target, "--format", "coco"),
            "html": ("report", path, target, "--model", "all/cup"),
        }.get(kind, ("export", path, target))
        landed = self._kill(kind, (*arguments, "--overwrite"), aimed, 0.02 if kind == "labels" else 0.002)
        if target.exists():
            assert {
                "npz": lambda: len(load_model(target).models) == 2,
                "onnx": lambda: onnx.checker.check_model(target) is None,
                "html": lambda: target.read_text("utf-8").endswith("</html>"),
                "labels": lambda: files_in(target) == files_in(self._labels),
            }[kind]()
        assert_sound(path)
        run_here(*arguments, "--overwrite")
        assert sorted(each.name for each in self._place.iterdir()) == [target.name, path.name]
        return landed
