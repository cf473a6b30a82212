"""Several boxes at once, categories, splits, filters and the look of the canvas."""

from collections import Counter

from PySide6.QtCore import QPointF

from gmmex.store import labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from tests.gui.driver import CONTROL, SHIFT


def drawn(ui):
    return [shape.box for shape in ui.stored()]


def three(ui):
    ui.keys("R")
    for x in (10, 60, 150):
        ui.drag(x, 20, x + 30, 50)
    ui.keys("Esc")


def test_several_boxes_are_selected_moved_marked_and_deleted_together(blank):
    three(blank)
    blank.click_at(25, 35)
    blank.click_at(165, 35, SHIFT)
    blank.drag(25, 35, 75, 45)
    assert drawn(blank) == [(30, 30, 60, 60), (60, 20, 90, 50), (170, 30, 200, 60)]  # the image's edge stops both
    blank.keys("Up", "Up", "Shift+D")
    assert [(each.box[1], each.difficult) for each in blank.stored()] == [(28, True), (20, False), (28, True)]
    blank.keys("Ctrl+Z", "Ctrl+Z", "Esc")
    blank.drag(5, 5, 120, 100, keys=SHIFT)
    blank.keys("Del")
    assert drawn(blank) == [(170, 30, 200, 60)]


def test_boxes_are_copied_to_another_image_with_their_keypoints(blank):
    three(blank)
    blank.keys("K")
    blank.click_at(160, 30)
    blank.keys("Ctrl+A", "Ctrl+C", "D", "Ctrl+V")
    assert drawn(blank) == [(10, 20, 40, 50), (60, 20, 90, 50), (150, 20, 180, 50)]
    blank.keys("Ctrl+V")
    (point,) = blank.stored()[5].keypoints
    assert drawn(blank)[5] == (160, 30, 190, 60) and (round(point.x), round(point.y)) == (170, 40)


def test_a_categorys_keypoints_are_placed_in_order_in_three_states(blank):
    blank.keys("R")
    blank.drag(20, 20, 120, 120)
    blank.window.commands["category"].trigger()
    blank.dialog().keypoints.setPlainText(" nose\n\neye\ntail \nnose")
    blank.confirm(blank.dialog())
    blank.keys("K")
    blank.click_at(30, 30)
    blank.keys("S")
    blank.click_at(60, 60, SHIFT)
    assert [(point.name, point.visible) for point in blank.stored()[0].keypoints] == [("nose", True), ("tail", False)]
    assert blank.annotate.side.shapes.lines.texts(2) == ("eye", "unplaced")


def test_categories_are_renamed_recoloured_and_merged_and_all_of_it_is_undone(opened):
    def stored():
        with Project(opened.session.project.path) as project, project.reading() as db:
            return list_categories(db), labels.list_objects(db), labels.list_exemplars(db)

    opened.keys("Ctrl+L")
    opened.settle()
    before = stored()
    opened.keys("Ctrl+2")
    opened.window.commands["category"].trigger()
    opened.type((dialog := opened.dialog()).name, "cup")
    assert not dialog.ok.isEnabled()
    opened.type(dialog.name, "<b>x</b>")
    opened.pick(dialog.colour, "Green")
    dialog.keypoints.clear()
    opened.confirm(dialog)
    cat = opened.session.model.category
    assert (cat.name, cat.colour, cat.keypoints) == ("<b>x</b>", "#2fc49b", before[0][0].keypoints)
    opened.window.commands["category"].trigger()
    opened.pick(opened.dialog().merge, "Into cup")
    opened.confirm(opened.dialog())
    (cup,), objects, _ = stored()
    assert len(objects) == len(before[1]) and "nose" in cup.keypoints and opened.session.model.category == cup
    opened.keys("Ctrl+Z", "Ctrl+Z")
    opened.settle()
    assert stored() == before and opened.session.model.category.name == "cat"


def test_splits_are_assigned_at_random_and_by_hand(opened):
    def counts():
        return Counter(image.split for image in opened.session.images.values())

    images = opened.annotate.images
    opened.pick(images.split, "train")
    opened.window.commands["splits"].trigger()
    opened.dialog().shares["val"].setValue(25)
    opened.dialog().shares["test"].setValue(0)
    opened.settle()
    opened.confirm(opened.dialog())
    assert counts() == {"train": 33, "val": 11, "test": 16}
    opened.click_tile(images.tiles, 0)
    opened.click_tile(images.tiles, 2, CONTROL)
    opened.window.commands["splits"].trigger()
    opened.dialog().split.setEditText("odd")
    opened.confirm(opened.dialog())
    opened.click_tile(images.tiles, 0)
    opened.click_tile(images.tiles, 2, SHIFT)
    opened.keys("Space")
    assert counts()["odd"] == 2 and sum(not image.finished for image in opened.session.images.values()) == 3
    opened.keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert counts() == {"train": 44, "test": 16}


def test_filters_combine(opened):
    images = opened.annotate.images
    opened.pick(images.category, "cup")
    opened.pick(images.split, "train")
    assert len(images.tiles.items) == 35
    opened.pick(images.state, "Without boxes")
    assert len(images.tiles.items) == 44 - 35
    opened.pick(images.state, "All images")
    opened.keys("Down", "Space")
    opened.pick(images.state, "Not finished")
    assert images.tiles.items == [opened.session.image_id]


def test_brightness_lasts_across_images_and_projects(opened, sample):
    def lightness():
        opened.settle()
        return opened.canvas.grab().toImage().pixelColor(opened.canvas.view.map(QPointF(30, 30)).toPoint()).lightness()

    opened.keys("H")
    plain = lightness()
    opened.canvas.brightness.sliders["brightness"].setValue(-80)
    dark = lightness()
    opened.keys("Ctrl+W")
    opened.open(sample)
    opened.keys("H")
    assert lightness() == dark < plain - 15


def test_the_labels_are_exported_and_exported_again(opened, tmp_path):
    opened.keys("Ctrl+Shift+E")
    opened.pick(opened.dialog().kind, "Pascal VOC")
    opened.confirm(opened.dialog())
    opened.keys("Ctrl+Shift+E")
    assert opened.dialog().ok.text() == "Replace the files"
    opened.confirm(opened.dialog())
    assert (
        len(list((tmp_path / "sample voc/Annotations").iterdir())) == 60 and "keypoints" in opened.window.notice.text()
    )
