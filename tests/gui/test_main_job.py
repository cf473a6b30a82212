import numpy as np
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from gmmex.workflows.sample import scenes
from gmmex_core import load_model
from gmmex_core.geometry import boxes
from tests.support import box_on, cat_scenes, encoded, voc, voc_object, write, write_image


def test_from_nothing_to_an_exported_detector(ui, cats, tmp_path):
    for number, image in enumerate(cats[0]):
        write(tmp_path / f"cats/{number:02}.jpg", encoded(image, "JPEG"))
        write(tmp_path / f"cats/{number:02}.xml", voc(*(voc_object(box) for i, box, _ in cats[1] if i == number)))
    ui.with_files("Ctrl+U", tmp_path / "cats", tmp_path / "new")
    assert (tmp_path / "new.gmmex").exists() and "24 images" in ui.window.notice.text()

    ui.keys("E")
    ui.drag(*box_on(cats[1][0], "nose")[1])
    ui.click(ui.annotate.side.train)
    assert ui.training.isVisible() and ui.window.job_view.stop.isVisible()
    ui.settle()
    (part,) = ui.session.parts
    search = ui.training.results.search
    assert search.steps == part.search and len(part.search) > 3
    ui.click(search.replay)
    assert search.slider.value() == 1
    ui.until(lambda: search.slider.value() == len(part.search))

    ui.click(ui.training.results.inspect)
    ui.settle()
    inspector = ui.parts.inspector
    assert inspector.facts["Status"].text() == "converged" and len(inspector.positives.items) == len(cats[1])
    best = inspector.matches.grid.items[1]
    assert any(i + 1 == best.image and boxes.contains(best.box, *points["nose"]) for i, _, points in cats[1])
    ui.answering(lambda: ui.click(ui.parts.export), tmp_path / "nose")
    ui.settle()
    ui.click_tile(inspector.matches.grid, 1)
    assert ui.annotate.isVisible() and ui.session.image_id == best.image

    images, unseen = cat_scenes(range(200, 210))
    best = [load_model(tmp_path / "nose.npz").detect(image)[0].box for image in images]
    assert sum(boxes.contains(best[image], *points["nose"]) for image, _, points in unseen) >= 8


def test_one_picture_and_one_box(ui, tmp_path):
    ui.with_files("Ctrl+I", write(tmp_path / "one.png", encoded(np.asarray(scenes.scene(3)[0]))), tmp_path / "p")
    ui.keys("Ctrl+L")
    assert "Draw an exemplar first" in ui.training.summary.text() and not ui.training.start.isEnabled()
    ui.keys("Ctrl+2", "E")
    ui.drag(200, 100, 260, 250)
    ui.keys("Ctrl+L")
    ui.settle()
    ui.keys("Ctrl+5")
    ui.settle()
    assert ui.session.part.weights.shape[:2] == (9, 4)
    assert boxes.iou(ui.parts.inspector.matches.grid.items[0].box, (200, 100, 260, 250)) > 0.8


def test_the_sample_opens_from_welcome_and_trains_untouched(ui, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path)
    ui.click(ui.welcome.sample)
    ui.settle()
    assert "composites" in ui.window.notice.text()
    ui.keys("Ctrl+L")
    ui.settle()
    ui.click_tile(ui.training.results.tiles, 2)
    ui.keys("Ctrl+5")
    assert ui.parts.gallery.tiles.currentIndex().row() == 2
    ui.settle()
    assert {ui.session.images[match.image].split for match in ui.parts.inspector.matches.grid.items} == {"test"}


def test_a_dropped_folder_starts_a_project(ui, tmp_path):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(write_image(tmp_path / "药品 #1/a.jpg").parent)])
    how = Qt.DropAction.CopyAction, dropped, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier

    def drop():
        for event in (QDragEnterEvent(QPointF(600, 400), *how), QDropEvent(QPointF(600, 400), *how)):
            QApplication.sendEvent(ui.window.windowHandle(), event)
        ui.until(lambda: ui.session and ui.session.images)

    ui.answering(drop, tmp_path / "p")
    assert ui.session.image.name == "a.jpg" and ui.annotate.isVisible()
