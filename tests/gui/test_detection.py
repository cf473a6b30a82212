import shutil
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from gmmex.records import ObjectBox, Proposal
from gmmex.store.project import Project
from gmmex.workflows.train.request import TrainRequest
from gmmex.workflows.train.training import train
from gmmex_core import ModelSet, load_model
from gmmex_core.geometry import boxes
from gmmex_core.runtime.progress import Progress
from tests.gui.driver import click_tab, tick


@pytest.fixture(scope="module")
def trained_file(sample_file, tmp_path_factory):
    path = shutil.copy(sample_file, tmp_path_factory.mktemp("trained") / "trained.gmmex")
    with Project(path) as project:
        train(project, TrainRequest("<b>mean", category="cat", parts=1, detector="cluster-centred"), Progress())
        train(project, TrainRequest("all", parts=12, detector="parts"), Progress())
    return path


@pytest.fixture
def trained(ui, trained_file, tmp_path):
    ui.open(shutil.copy(trained_file, tmp_path))
    return ui


def test_detectors_are_trained_for_all_categories_and_shown_on_a_new_image(opened, tmp_path):
    opened.keys("Ctrl+4")
    view, form = opened.training, opened.training.form
    tick(form.detector)
    opened.pick(form.category, "All categories")
    opened.pick(form.source, "Sampled from objects")
    opened.type(form.count, "6")
    assert view.summary.text().startswith("2 detectors")
    opened.click(view.start)
    opened.settle()
    assert [(each.name, each.detector) for each in opened.session.models] == [
        ("model 1/cat", "parts"),
        ("model 1/cup", "parts"),
    ]
    opened.click(view.results.detect)
    opened.settle()
    assert opened.canvas.isVisible() and opened.session.image.split == "test"
    found = opened.canvas.detections.passing
    for shape in opened.stored():
        assert max(boxes.iou(shape.box, each.box) for each in found) > 0.5
    opened.with_files("Ctrl+E", tmp_path / "all.npz")
    assert isinstance(load_model(tmp_path / "all.npz"), ModelSet)


def test_the_slider_sets_the_threshold_and_a_click_explains_a_detection(trained):
    trained.keys("P")
    trained.settle()
    detections, panel = trained.canvas.detections, trained.annotate.detection_panel
    usual = detections.passing
    QTest.keyClick(panel.slider, Qt.Key.Key_End)
    assert (
        detections.threshold("cat") == detections.threshold("cup") == 0.99
        and panel.aim.currentText() == "Threshold set by hand"
    )
    trained.pick(panel.aim, "Default threshold")
    assert detections.passing == usual == panel.found.items
    trained.click_at(*boxes.centre(usual[0].box))
    trained.settle()
    reasons = detections.explanation.parts
    assert detections.selected is usual[0] and len(reasons) == 4 and detections.explanation.picture.std() > 0
    trained.click_tile(panel.reasons, 1)
    trained.settle()
    assert trained.parts.isVisible() and trained.session.part_index == reasons[1].number
    assert trained.session.model.category.name == usual[0].category
    trained.keys("Ctrl+2", "D")
    assert detections.selected is None and detections.passing == []
    trained.keys("P")
    trained.settle()
    assert detections.passing == [] and not panel.isVisible()


def test_clusters_and_whitening_are_shown(trained):
    trained.keys("Ctrl+5")
    view = trained.parts
    click_tab(view.views, 1)
    trained.settle()
    clusters = view.clusters.tiles.items
    assert sum(len(each.members) for each in clusters) == 35  # cups
    click_tab(view.views, 2)
    trained.settle()
    first = view.whitening.pictures
    assert first.keys() == {"raw", "centred", "pca", "whitened", "covariance", "precision"}
    trained.click_tile(view.whitening.patches, len(clusters))
    trained.settle()
    assert view.whitening.pictures["whitened"] != first["whitened"]
    click_tab(view.views, 1)
    trained.click_tile(view.clusters.members, 2)
    assert trained.canvas.isVisible() and trained.session.image_id == clusters[0].members[2].image


def test_detectors_are_compared_and_a_mistake_opens_its_image(trained):
    trained.keys("Ctrl+6")
    view = trained.evaluate
    assert view.task == "detection"
    view.models.item(0).setCheckState(Qt.CheckState.Checked)
    trained.click(view.run)
    trained.settle()
    page = view.page
    assert page.by_category.table.columns == ("category", "<b>mean", "all")
    cat, cup, mean = page.by_category.table.rows
    assert cat[2] > 90 and cup[1] is mean[1] is None and mean[2] == pytest.approx((cat[2] + cup[2]) / 2, abs=0.1)
    assert view.summary.table.columns[-3:] == ("COCO AP", "count error (%)", "count bias (%)")
    view.summary.row_clicked.emit(1)
    click_tab(page.tabs.tabBar(), 4)
    cells = page.confusion.grid.model()
    assert page.shown_details().columns == ("label", "cat", "cup", "missed") and page.confusion.grid.isVisible()
    assert cells.index(1, 1).data() == str(page.shown_details().rows[1][2])
    assert "objects of cup" in cells.index(1, 1).data(Qt.ItemDataRole.ToolTipRole)
    view.results["detection"][0] = replace(view.results["detection"][0], threshold=0.999)
    view.summary.row_clicked.emit(0)
    click_tab(page.tabs.tabBar(), 1)
    missed = page.misses.items[0]
    trained.click_tile(page.misses, 0)
    assert trained.canvas.isVisible() and missed.box in [shape.box for shape in trained.stored()]


def test_proposals_are_not_labels_until_they_are_accepted(trained):
    trained.keys("Ctrl+A", "Del", "G")
    trained.settle()
    editor = trained.annotate.editor
    first, second = editor.shapes
    assert type(first) is type(second) is Proposal and trained.stored() == []
    trained.click_at(*boxes.centre(second.box))
    trained.keys("N")
    assert editor.shapes == [first]
    trained.keys("Ctrl+Z", "Shift+Y")
    assert [(type(each), each.box, each.keypoints) for each in trained.stored()] == [
        (ObjectBox, each.box, each.keypoints) for each in (first, second)
    ]
    trained.keys("G")
    trained.settle()
    assert "Proposed 0 new boxes" in trained.window.notice.text()


def test_proposing_everywhere_passes_over_finished_images(trained):
    for _ in range(2):
        trained.keys("D", "Ctrl+A", "Del")
    trained.keys("Space", "Shift+G")
    trained.settle()
    trained.pick(trained.annotate.images.state, "With proposals")
    assert trained.annotate.images.tiles.items == [3]


def test_the_images_to_label_next_are_offered_after_training(trained):
    for _ in range(3):
        trained.keys("D", "Ctrl+A", "Del")
        if trained.session.image.finished:
            trained.keys("Space")
    trained.keys("D", "Ctrl+4")
    trained.click(trained.training.results.label_next)
    trained.settle()
    images = trained.annotate.images
    order = images.tiles.items
    assert images.isVisible() and images.state.currentText() == "To label next" and sorted(order) == [2, 3, 4]
    assert trained.session.image_id == order[0] and "least sure" in trained.window.notice.text()
    trained.keys("Space", "D")
    assert trained.session.image_id == order[1]
    trained.keys("L")
    trained.settle()
    assert images.tiles.items == order[1:]


def test_with_no_detector_varied_images_are_offered(blank):
    images = blank.annotate.images
    blank.pick(images.state, "To label next")
    assert images.tiles.items == [] and "Label next" in images.tiles.placeholder
    blank.click(images.label_next)
    blank.settle()
    assert blank.session.image_id == images.tiles.items[0] and "typical" in blank.window.notice.text()


def test_a_box_just_drawn_is_offered_keypoints(trained):
    cat = next(each for each in trained.stored() if len(getattr(each, "keypoints", ())) > 3 and each.category_id == 1)
    trained.keys("Ctrl+A", "Del", "1", "R")
    trained.drag(*cat.box)
    trained.settle()
    assert trained.stored()[0].keypoints == () and "Y accepts the keypoints" in trained.annotate._hint.text()
    trained.keys("Y")
    placed = {point.name: point for point in trained.stored()[0].keypoints}
    nose = next(point for point in cat.keypoints if point.name == "nose")
    assert abs(placed["nose"].x - nose.x) + abs(placed["nose"].y - nose.y) < 0.15 * boxes.size(cat.box)
