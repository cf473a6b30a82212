"""A project's file under an open window, with commands in processes of their own."""

import shutil
import subprocess

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from tests.faults.victims import assert_sound, command, run_here
from tests.support import write_image


def draw(ui, x):
    ui.keys("R")
    ui.drag(x, 20, x + 25, 50)
    ui.keys("Esc")


def objects_in(path):
    assert_sound(path)
    return run_here("info", path)["objects"]


def test_a_file_dialog_that_shows_the_project_does_not_endanger_it(opened, sample, tmp_path):
    draw(opened, 10)
    QTimer.singleShot(700, lambda: opened.window.findChild(QFileDialog).reject())
    opened.keys("Ctrl+I")
    opened.activate()
    sample.open("rb").close()  # which the dialog does only under some desktops' themes
    subprocess.run(command("info", sample), check=True, capture_output=True)
    draw(opened, 50)
    draw(opened, 90)
    subprocess.run(command("import", sample, write_image(tmp_path / "new.jpg")), check=True, capture_output=True)
    draw(opened, 130)
    opened.keys("Ctrl+W")
    assert objects_in(sample) == 125 and run_here("info", sample)["images"] == 61
    assert QApplication.activeModalWidget() is None


def test_a_copy_made_while_the_window_is_open_has_its_edits(opened, sample, tmp_path):
    draw(opened, 10)
    subprocess.run(["cp", sample, tmp_path / "copy.gmmex"], check=True)
    assert objects_in(tmp_path / "copy.gmmex") == 122


def test_the_window_follows_a_rename(opened, sample, tmp_path):
    draw(opened, 10)
    subprocess.run(["mv", sample, tmp_path / "renamed.gmmex"], check=True)
    opened.until(lambda: opened.window.windowTitle().startswith("renamed"))
    draw(opened, 50)
    assert objects_in(tmp_path / "renamed.gmmex") == 123 and not sample.exists()


def test_a_deleted_project_is_closed_with_the_reason(opened, sample):
    draw(opened, 10)
    subprocess.run(["rm", sample], check=True)
    assert "moved or deleted" in opened.message()
    assert opened.session is None and not sample.exists()


def test_a_restored_backup_is_shown_and_not_harmed(opened, sample, tmp_path):
    backup = shutil.copy(sample, tmp_path / "backup.gmmex")
    draw(opened, 10)
    draw(opened, 50)
    subprocess.run(["cp", backup, sample], check=True)
    assert "replaced by a backup" in opened.message()
    opened.settle()
    assert not opened.annotate.editor.history.done and objects_in(sample) == 121
    draw(opened, 10)
    assert objects_in(sample) == 122


def test_a_damaged_project_can_be_rescued_in_the_window(ui, sample, tmp_path):
    sample.write_bytes(bytes(50) + sample.read_bytes()[50:])
    ui.with_files("Ctrl+O", sample, "Save what can be read…", tmp_path / "new.gmmex")
    assert "60 images, 121 objects" in ui.message()
    assert ui.session.project.path == tmp_path / "new.gmmex"
