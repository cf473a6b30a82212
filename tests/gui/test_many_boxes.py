"""An image with too many boxes to paint each in full. `tests.benchmarks.many_boxes` measures the same actions."""

import pytest
from PySide6.QtTest import QTest

from gmmex.gui.annotate import painting
from tests.gui.driver import CONTROL, LEFT, PLAIN, SHIFT
from tests.support import coco, write, write_image

BOXES = [(x, y, x + 12, y + 12) for y in range(20, 420, 20) for x in range(20, 620, 20)]


@pytest.fixture
def crowded(ui, tmp_path):
    write_image(tmp_path / "set/a.jpg", 640, 480)
    write(tmp_path / "set/labels.json", coco(*({"bbox": [x, y, 12, 12]} for x, y, _, _ in BOXES)))
    ui.with_files("Ctrl+U", tmp_path / "set", tmp_path / "p")
    return ui


def test_all_but_one_are_moved_and_deleted_and_the_window_shows_what_is_stored(crowded):
    def stored_boxes():
        assert crowded.annotate.editor.shapes == crowded.stored()
        return [shape.box for shape in crowded.stored()]

    crowded.keys("Ctrl+A")
    crowded.click_at(26, 26, SHIFT)
    crowded.drag(46, 26, 46, 66)
    assert stored_boxes() == [BOXES[0], *((x0, y0 + 40, x1, y1 + 40) for x0, y0, x1, y1 in BOXES[1:])]
    crowded.keys("Del")
    assert stored_boxes() == BOXES[:1]
    crowded.keys("Ctrl+Z", "Ctrl+Z")
    assert stored_boxes() == BOXES


def test_outlines_follow_the_edits_and_no_box_is_painted_singly(crowded, monkeypatch):
    painted = []
    monkeypatch.setattr(painting, "paint_shape", lambda *arguments, **options: painted.append(arguments))
    pictures = [crowded.canvas.grab().toImage()]
    for key in ("Ctrl+A", "Del", "Ctrl+Z"):
        crowded.keys(key)
        pictures.append(crowded.canvas.grab().toImage())
    plain, selected, deleted, restored = pictures
    assert plain != selected != deleted != restored == plain and not painted


def test_the_list_selects_a_line_a_run_and_single_lines(crowded):
    shapes = crowded.annotate.side.shapes
    for line, keys in ((1, PLAIN), (4, SHIFT), (2, CONTROL), (7, CONTROL)):
        QTest.mouseClick(shapes.viewport(), LEFT, keys, shapes.visualRect(shapes.lines.index(line, 0)).center())
    assert [shape.box for shape in crowded.annotate.editor.chosen] == [BOXES[line] for line in (1, 3, 4, 7)]
