"""Models leave and enter through the window."""

import shutil

import onnx
from PySide6.QtWidgets import QFileDialog, QWidget

from tests.gui.driver import click_tab
from tests.support import write_image


def test_an_imported_model_shows_in_every_view_and_goes_out_again(opened, trained_file, tmp_path):
    (tmp_path / "in").mkdir()
    file = shutil.copy(trained_file.with_name("all.npz"), tmp_path / "in" / "pets.NPZ")
    opened.answering(opened.window.commands["add_model"].trigger, file)
    opened.settle()
    opened.activate()
    parts = opened.parts
    assert parts.isVisible() and opened.session.model.name == "pets/cat" and len(parts.gallery.tiles.items) == 24
    opened.until(lambda: parts.inspector.matches.grid.items)
    assert "16 images" in parts.inspector.matches.status.text() and not parts.stale.isVisible()
    click_tab(parts.inspector.tabs.tabBar(), 3)
    assert not parts.inspector.comparison.others.isEnabled()
    for view in (1, 2, 0):
        click_tab(parts.views, view)
        opened.settle()
        opened.window.grab()
    opened.keys("Ctrl+4")
    assert not opened.training.form.add.isVisible()
    opened.click(opened.training.results.detect)
    opened.settle()
    assert opened.session.image.split == "test"
    opened.with_files("Ctrl+E", tmp_path / "m.onnx")
    assert [each.name for each in onnx.load(tmp_path / "m.onnx").graph.output] == ["responses", "boxes"]
    opened.with_files("Ctrl+R", tmp_path / "report")
    assert "imported from pets.NPZ" in (tmp_path / "report.html").read_text("utf-8")


def test_the_file_type_chooses_the_whole_detector(ui, trained, tmp_path, monkeypatch):
    def export_as(kind):
        def choose_type(dialog, name):
            dialog.selectNameFilter(next(offered for offered in dialog.nameFilters() if offered.startswith(kind)))

        monkeypatch.setattr(QFileDialog, "selectFile", choose_type)
        ui.with_files("Ctrl+E", tmp_path / "m.onnx")

    ui.open(trained)
    export_as("The whole detector")
    assert "without keypoints" in ui.message() and not (tmp_path / "m.onnx").exists()
    export_as("The detector without keypoints")
    assert "scores" in [output.name for output in onnx.load(tmp_path / "m.onnx").graph.output]


def test_coming_back_to_the_window_shows_what_commands_have_added(opened, sample, trained_file, gmmex, qtbot, tmp_path):
    qtbot.addWidget(terminal := QWidget())
    terminal.show()
    terminal.activateWindow()
    opened.until(terminal.isActiveWindow)
    gmmex("import", sample, trained_file.with_name("all.npz"), write_image(tmp_path / "new.jpg"))
    opened.settle()
    terminal.close()
    opened.activate()
    opened.until(lambda: len(opened.session.images) == 61 and len(opened.session.models) == 2)
