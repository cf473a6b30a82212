import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from gmmex.gui.annotate import geometry
from gmmex.records import ExemplarBox, ObjectBox
from gmmex.store.project import Project


def drawn(ui):
    return [shape.box for shape in ui.stored()]


@pytest.mark.parametrize(("key", "kind"), [("R", ObjectBox), ("E", ExemplarBox)])
def test_draw_move_resize_delete_and_all_the_way_back_and_forth(blank, key, kind):
    states = [[]]

    def now(expected):
        assert drawn(blank) == expected
        states.append(blank.stored())

    blank.keys(key)
    blank.drag(80, 70, 20, 30)
    now([(20, 30, 80, 70)])
    assert type(blank.stored()[0]) is kind
    blank.keys("Esc")
    blank.drag(50, 50, 60, 45)
    now([(30, 25, 90, 65)])
    blank.drag(90, 65, 120, 100)
    now([(30, 25, 120, 100)])
    blank.drag(30, 60, -40, 90)
    now([(0, 25, 120, 100)])
    blank.keys("Right", "Right", "Shift+Down")
    now([(2, 35, 122, 110)])
    blank.keys("Ctrl+D")
    now([(2, 35, 122, 110), (12, 45, 132, 120)])
    blank.keys("Del")
    now([(2, 35, 122, 110)])
    for state in states[-2::-1]:
        blank.keys("Ctrl+Z")
        assert blank.stored() == state
    for state in states[1:]:
        blank.keys("Ctrl+Shift+Z")
        assert blank.stored() == state


def test_keypoints_are_placed_named_moved_occluded_and_deleted(blank):
    def points():
        return [(p.name, round(p.x), round(p.y), p.visible) for p in blank.stored()[0].keypoints]

    blank.keys("K")
    blank.click_at(50, 50)
    assert "belongs to an object" in blank.window.notice.text() and not blank.stored()
    blank.keys("R")
    blank.drag(20, 20, 120, 120)
    blank.keys("K")
    blank.click_at(50, 50)
    blank.type(blank.annotate.side.keypoint.lineEdit(), "red ear")
    blank.click_at(90, 60)
    blank.keys("Q", "Esc")
    blank.drag(50, 50, 40, 70)
    assert points() == [("point 1", 40, 70, True), ("red ear", 90, 60, False)]
    blank.keys("Del")
    assert points() == [("red ear", 90, 60, False)]
    blank.keys("Ctrl+Z")
    assert len(points()) == 2

    blank.keys("D", "R")
    blank.drag(20, 20, 120, 120)
    blank.keys("K")
    blank.click_at(30, 30)
    blank.click_at(60, 60)
    assert [name for name, *_ in points()] == ["point 1", "red ear"]


def test_undo_returns_to_the_image_that_it_changes(blank):
    blank.keys("R")
    blank.drag(20, 20, 60, 60)
    blank.keys("D", "Space")
    assert blank.session.image.name == "b.jpg" and blank.session.image.finished
    blank.keys("Ctrl+Z", "Ctrl+Z")
    assert blank.session.image.name == "a.jpg" and not blank.stored() and not blank.session.images[2].finished


def test_clicks_slivers_and_abandoned_drags_draw_nothing(blank):
    blank.keys("E")
    blank.click_at(50, 50)
    blank.drag(10, 10, 190, 19)
    assert "20.0 times" in blank.window.notice.text()
    blank.drag(20, 20, 90, 90, release=False)
    blank.keys("Esc")
    QTest.mouseRelease(blank.canvas, Qt.MouseButton.LeftButton)
    assert not blank.stored()


def test_categories_stay_text_and_digits_choose_them(blank):
    for name in ("<b>x</b>", "dog"):
        blank.type(blank.annotate.side.new_category, name)
        blank.keys("Return")
    blank.keys("R")
    blank.drag(20, 20, 120, 120)
    blank.keys("1", "E")
    blank.drag(40, 40, 80, 80)
    assert [shape.category_id for shape in blank.stored()] == [2, 2]  # an exemplar belongs to the object round it
    blank.keys("Esc")
    blank.click_at(100, 100)
    blank.keys("1")
    assert [shape.category_id for shape in blank.stored()] == [1, 1]
    assert blank.annotate.side.shapes.lines.texts(1)[0] == "<b>x</b>"


def test_drawing_is_exact_when_zoomed(blank):
    blank.keys("Ctrl+=", "Ctrl+=", "Ctrl+=", "R")
    blank.drag(90, 60, 113, 87)
    assert drawn(blank) == [(90, 60, 113, 87)]


def test_editing_keys_do_nothing_in_other_workspaces(opened):
    before = opened.stored()
    opened.click_at(*(sum(before[0].box[i::2]) / 2 for i in (0, 1)))
    opened.keys("Ctrl+5", "Del", "D")
    assert opened.stored() == before


def test_the_image_list_filters_and_steps(opened):
    images = opened.annotate.images
    opened.pick(images.split, "test")
    opened.type(images.search, "5")
    opened.keys("Return", "D", "D")
    assert len(images.tiles.items) == 11 and opened.session.image.name == "composite-50.jpg"


def test_a_small_box_inside_a_large_one_can_be_taken():
    large, small = (ObjectBox(i, 1, 1, box) for i, box in enumerate([(0, 0, 100, 100), (40, 40, 48, 48)]))
    assert geometry.grip_at([large, small], large, 44, 44, 7) == geometry.Grip(small)
    assert geometry.grip_at([large, small], None, 101, 99, 7) == geometry.Grip(large, (2, 3))


def test_an_edit_never_overwrites_another_writers_change(blank):
    blank.keys("R")
    blank.drag(20, 20, 60, 60)
    with Project(blank.session.project.path) as project, project.writing() as db:
        db.exec_driver_sql("UPDATE objects SET x1 = 90")
    blank.keys("Down")
    assert "changed this label" in blank.message() and drawn(blank) == [(20, 20, 90, 60)]
    blank.keys("Down")
    assert drawn(blank) == [(20, 21, 90, 61)]


def test_an_object_drawn_round_an_exemplar_takes_it_in(blank):
    blank.keys("E")
    blank.drag(40, 40, 80, 80)
    blank.type(blank.annotate.side.new_category, "bird")
    blank.keys("Return", "R")
    blank.drag(20, 20, 120, 120)
    assert [blank.session.categories[shape.category_id].name for shape in blank.stored()] == ["bird", "bird"]
    blank.keys("Ctrl+Z")
    assert [blank.session.categories[shape.category_id].name for shape in blank.stored()] == ["object"]


def test_an_image_is_held_out_by_a_key(blank):
    blank.keys("E")
    blank.drag(40, 40, 80, 80)
    blank.keys("D", "T", "Ctrl+4")
    assert "1 exemplar, 1 image," in blank.training.summary.text()
    blank.keys("Ctrl+2", "Ctrl+Z", "Ctrl+4")
    assert "1 exemplar, 2 images," in blank.training.summary.text()
