"""Drawing one box, and reviewing its matches."""

import csv

import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from gmmex.records import ObjectBox
from gmmex.store import labels
from gmmex.store.project import Project
from gmmex_core.geometry import boxes
from tests.gui.driver import CONTROL, LEFT, click_tab, tick


def read(ui, reader, **filters):
    with Project(ui.session.project.path) as project, project.reading() as db:
        return reader(db, **filters)


@pytest.fixture
def drawn(ui, sample):
    """The sample with no labels, and an exemplar round its first cat. `ui.cats` are the boxes that it had."""
    with Project(sample) as project, project.writing() as db:
        ui.cats = labels.boxes_by_image(db, 1)
        labels.remove_shapes(db, [*labels.list_objects(db), *labels.list_exemplars(db)])
    ui.open(sample)
    ui.keys("E")
    ui.drag(*ui.cats[1][0])
    ui.settle()
    return ui


def is_cat(ui, each):
    return max(boxes.iou(each.box, box) for box in ui.cats[each.image_id]) > 0.5


def test_matches_appear_unasked_and_accepted_ones_become_object_boxes(drawn):
    preview = drawn.annotate.preview
    assert (
        preview.isVisible()
        and len(preview.tiles.items) == 6
        and all(is_cat(drawn, each) for each in preview.tiles.items)
    )
    drawn.keys("F")
    view = drawn.find
    first = view.grid.items[:12]
    drawn.click_tile(view.grid, 11)
    drawn.keys("Shift+Y")
    drawn.settle()
    assert [(each.box, each.accepted) for each in read(drawn, labels.list_decisions)] == [
        (each.box, True) for each in first
    ]
    assert not any(
        each.image_id == old.image_id and boxes.iou(each.box, old.box) > 0.3
        for each in view.grid.items
        for old in first
    )
    for _ in range(2):
        drawn.click(view.match_actions.objects)
    made = read(drawn, labels.list_objects)
    assert len(made) == 13 and all(is_cat(drawn, each) for each in made)
    drawn.keys("Ctrl+Z", "Ctrl+Z")
    assert read(drawn, labels.list_objects) == read(drawn, labels.list_decisions) == []


def test_keys_decide_one_after_another_and_the_next_match_stays_in_place(drawn):
    drawn.keys("F")
    grid = drawn.find.grid
    a, b = grid.items[:2]
    drawn.keys("Y")
    drawn.settle()
    assert grid.items[grid.currentIndex().row()] == b
    drawn.keys("N")
    drawn.settle()
    assert [(each.box, each.accepted) for each in read(drawn, labels.list_decisions)] == [(a.box, True), (b.box, False)]
    chosen = [grid.items[2], grid.items[4]]
    drawn.click_tile(grid, 2, CONTROL)
    drawn.click_tile(grid, 4, CONTROL)
    drawn.keys("N")
    click_tab(drawn.find.views, 2)
    assert [each.box for each in grid.items] == [each.box for each in (*chosen[::-1], b)]
    drawn.keys("Y", "Del")
    assert [each.accepted for each in read(drawn, labels.list_decisions)] == [True, False, True]


def test_decisions_outlive_the_window_and_an_edit_of_their_exemplar(drawn, sample):
    drawn.keys("F", "Y", "N", "Ctrl+2", "Right", "Ctrl+W")
    drawn.open(sample)
    drawn.keys("F")
    assert [each.accepted for each in drawn.find.review.decisions] == [True, False]


def test_an_exemplar_keeps_its_matches_in_another_category(drawn):
    drawn.keys("Esc", "2", "F")
    drawn.settle()
    assert drawn.find.review.exemplar.category_id == 2 and is_cat(drawn, drawn.find.grid.items[0])


def test_the_categorys_way_of_searching_is_stored_and_used(drawn):
    drawn.keys("F")
    assert any(each.mirrored for each in drawn.find.grid.items)
    tick(drawn.find.query.mirrored)
    drawn.settle()
    assert (
        not any(each.mirrored for each in drawn.find.grid.items)
        and not drawn.session.categories[1].search_range.mirrored
    )
    drawn.keys("Ctrl+Z")
    assert drawn.find.query.mirrored.isChecked()


def test_the_threshold_cuts_the_grid_and_the_exports(drawn, tmp_path):
    drawn.keys("F", "Y")
    drawn.settle()
    view = drawn.find
    cut = (view.grid.items[20].probability + view.grid.items[21].probability) / 2
    spot = view.histogram.mapFromScene(view.histogram.getViewBox().mapViewToScene(QPointF(cut, 1)))
    QTest.mouseClick(view.histogram.viewport(), LEFT, pos=spot)
    assert 10 < len(view.grid.items) < 32
    drawn.answering(view.match_actions.exports["Matches as CSV…"], tmp_path / "m.csv")
    drawn.settle()
    statuses = [row["status"] for row in csv.DictReader((tmp_path / "m.csv").read_text("utf-8-sig").splitlines())]
    assert statuses[:3] == ["accepted", "accepted", "found"] and len(statuses) == pytest.approx(
        len(view.grid.items) + 2, abs=1
    )


def test_exported_counts_follow_boxes_that_were_deleted_or_drawn_since(drawn, tmp_path):
    drawn.keys("F")
    drawn.click_tile(drawn.find.grid, 5)
    drawn.keys("Shift+Y")
    drawn.click(drawn.find.match_actions.objects)
    doomed = read(drawn, labels.list_objects)[-1]
    drawn.session.show_place(doomed.image_id, doomed.box)
    drawn.settle()
    drawn.keys("Esc")
    drawn.click_at(*boxes.centre(doomed.box))
    drawn.keys("Del")
    drawn.session.select_image(60)
    drawn.keys("R")
    drawn.drag(5, 5, 40, 40)
    drawn.keys("F")
    drawn.answering(drawn.find.match_actions.exports["Counts for each image as CSV…"], tmp_path / "c.csv")
    drawn.settle()
    counts = [int(row["matches"]) for row in csv.DictReader((tmp_path / "c.csv").read_text("utf-8-sig").splitlines())]
    labelled = [shape.image_id for shape in read(drawn, labels.list_objects)]
    assert counts == [labelled.count(image) for image in range(1, 61)] and sum(counts) == 7 and 60 in labelled


def test_accepted_eyes_become_keypoints_with_their_sides(ui, sample):
    with Project(sample) as project, project.writing() as db:
        cats = labels.list_objects(db, category_id=1)
        labels.remove_shapes(db, cats)
        labels.add_shapes(db, [ObjectBox(each.id, each.image_id, 1, each.box) for each in cats])
    ui.open(sample)
    ui.keys("F")
    ui.click_tile(ui.find.query.exemplars, 0)
    ui.settle()
    ui.click_tile(ui.find.grid, 9)
    ui.keys("Shift+Y")
    ui.click(ui.find.match_actions.keypoints)
    ui.dialog().field.setEditText("right_eye")
    ui.confirm(ui.dialog())
    truth = {(each.id, point.name): (point, boxes.size(each.box)) for each in cats for point in each.keypoints}
    made = [(each.id, point) for each in read(ui, labels.list_objects, category_id=1) for point in each.keypoints]
    assert len(made) == 11 and {point.name for _, point in made} == {"left_eye", "right_eye"}
    for owner, point in made:
        true, size = truth[owner, point.name]
        assert abs(point.x - true.x) + abs(point.y - true.y) < 0.1 * size
