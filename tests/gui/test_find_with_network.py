"""The window's offer of the pretrained network, and Find with it."""

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.features.pretrained.patch_maps import is_indexed
from gmmex_core.geometry import boxes
from tests.gui.driver import tick
from tests.support import cat_scenes, encoded, write


def open_cats(ui, tmp_path):
    pictures, cats = cat_scenes(range(5))
    for number, picture in enumerate(pictures):
        write(tmp_path / f"set/{number}.png", encoded(picture))
    ui.with_files("Ctrl+U", tmp_path / "set", tmp_path / "p")
    return cats


def test_the_window_asks_once_and_works_on_hog_if_the_download_fails(ui, tmp_path):
    QSettings().remove("fetch_weights")
    cats = open_cats(ui, tmp_path)
    ui.keys("E")
    ui.drag(*cats[0][1])
    next(button for button in ui.dialog().buttons() if button.text() == "Download").click()
    ui.activate()
    ui.settle()
    assert "Working on HOG alone" in ui.window.notice.text()
    ui.keys("F", "Y")
    ui.settle()
    assert ui.find.grid.items and not QApplication.activeModalWidget()


def test_images_are_indexed_from_import_and_the_search_says_when_to_stop(weights, ui, tmp_path):
    cats = open_cats(ui, tmp_path)
    assert all(map(is_indexed, photos_of(ui.session.project, ui.session.images.values())))
    ui.keys("E")
    ui.drag(*cats[0][1])
    ui.keys("F")
    ui.settle()
    assert "more to find" in ui.find.outlook.text()
    tick(ui.find.likely_only)
    shown = ui.find.grid.items
    assert len(cats) - 2 <= len(shown) < len(cats)
    assert all(
        any(image + 1 == match.image_id and boxes.iou(box, match.box) > 0.6 for image, box, _ in cats)
        for match in shown
    )
    ui.click_tile(ui.find.grid, len(shown) - 1)
    ui.keys("Shift+Y")
    ui.settle()
    for _ in range(2):
        if any(match.probability > 0.15 for match in ui.find.review.ranking.matches):
            ui.find.review.decide([match for match in ui.find.review.ranking.matches if match.probability > 0.15], True)
            ui.settle()
    assert "You can stop" in ui.find.outlook.text()


def test_the_angle_of_a_search_is_kept_with_its_category(ui, tmp_path):
    cats = open_cats(ui, tmp_path)
    ui.keys("E")
    ui.drag(*cats[0][1])
    ui.keys("F")
    ui.settle()
    ui.pick(ui.find.query.rotations, "Upright only")
    ui.settle()
    (category,) = ui.session.categories.values()
    assert category.search_range.upright_only
    ui.keys("Ctrl+Z")
    ui.settle()
    assert ui.find.query.rotations.currentText() == "Automatic"
