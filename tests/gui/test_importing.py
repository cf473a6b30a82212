"""Importing again, removing, and undoing both, in the window."""

import pytest
from PySide6.QtWidgets import QApplication

from gmmex.gui.common.match_review import MatchReview
from gmmex.store import removal
from gmmex.store.project import Project
from tests.gui.driver import CONTROL
from tests.support import boxes_in, voc, voc_object, write, write_image

OLD, NEW = (10, 10, 50, 50), (100, 60, 150, 120)


def label_file(path, box, head=""):
    return write(path, voc(voc_object((box[0] + 1, box[1] + 1, *box[2:])), head=head))


def press(ui, text):
    """Press a button of the message that is showing, and return the message."""
    box = ui.dialog()
    message = box.text()
    ui.click(next(button for button in box.buttons() if button.text() == text))
    ui.settle()
    if not QApplication.activeModalWidget():
        ui.activate()
    return message


def shown(ui):
    return [shape.box for shape in ui.annotate.editor.shapes]


@pytest.fixture
def folder(ui, tmp_path):
    """A folder of three images with a box each, which the window has imported."""
    for seed, name in enumerate("abc"):
        label_file(write_image(tmp_path / f"set/{name}.jpg", 200, 150, seed).with_suffix(".xml"), OLD)
    ui.with_files("Ctrl+U", tmp_path / "set", tmp_path / "p")
    return tmp_path / "set"


@pytest.mark.parametrize(("answer", "expected"), [("Replace", [NEW]), ("Merge", [OLD, NEW]), ("Cancel", [OLD])])
def test_the_window_asks_where_files_disagree_and_the_answer_can_be_undone(ui, folder, answer, expected):
    label_file(folder / "a.xml", NEW)
    ui.with_files("Ctrl+U", folder)
    assert "a.jpg: 1 box added, 1 box deleted" in press(ui, answer)
    assert shown(ui) == boxes_in(ui.session.project)["a.jpg"] == expected
    if answer != "Cancel":
        ui.keys("Ctrl+Z")
        assert shown(ui) == boxes_in(ui.session.project)["a.jpg"] == [OLD]


def test_a_deleted_box_comes_back_only_when_that_is_asked_for(ui, folder):
    ui.keys("Ctrl+A", "Del")
    ui.with_files("Ctrl+U", folder)
    assert shown(ui) == []
    assert "Kept your edits to 1 image" in press(ui, "Restore from the files")
    assert shown(ui) == [OLD]


def test_a_first_import_is_undone_and_redone(ui, folder):
    ui.keys("Ctrl+Z")
    assert boxes_in(ui.session.project) == ui.session.images == ui.session.categories == {}
    ui.keys("Ctrl+Shift+Z")
    assert len(ui.session.images) == 3 and shown(ui) == [OLD]


def test_the_summary_lists_unused_files_and_offers_to_ignore_a_wrong_size(ui, tmp_path):
    size = "<size><width>640</width><height>480</height></size>"
    label_file(write_image(tmp_path / "set/a.jpg", 200, 150).with_suffix(".xml"), OLD, size)
    write(tmp_path / "set/clip.mp4", b"video")
    ui.with_files("Ctrl+U", tmp_path / "set", tmp_path / "p")
    assert "clip.mp4" in press(ui, "Ignore the sizes")
    press(ui, "OK")
    assert shown(ui) == [OLD]


def test_a_partly_labelled_folder_is_not_finished_until_it_is_marked(ui, folder, tmp_path):
    label_file(write_image(tmp_path / "more/d.jpg", 200, 150, 9).with_suffix(".xml"), OLD)
    ui.answering(ui.window.commands["add_partial"].trigger, tmp_path / "more")
    ui.settle()
    assert [image.finished for image in ui.session.images.values()] == [True, True, True, False]
    ui.window.commands["finish_listed"].trigger()
    assert all(image.finished for image in ui.session.images.values())


def test_removed_images_can_be_put_back_until_the_project_is_closed(ui, folder):
    project = ui.session.project
    ui.click_tile(ui.annotate.images.tiles, 0)
    ui.click_tile(ui.annotate.images.tiles, 1, CONTROL)
    ui.keys("Ctrl+Del")
    assert list(boxes_in(project)) == ["c.jpg"] == [ui.session.image.name]
    ui.keys("Ctrl+Z")
    assert boxes_in(project) == {"a.jpg": [OLD], "b.jpg": [OLD], "c.jpg": [OLD]}
    ui.keys("Ctrl+Shift+Z")
    ui.settle()
    size = project.path.stat().st_size
    ui.window.files.close()
    assert project.path.stat().st_size < size
    with Project(project.path) as closed, closed.reading() as db:
        assert removal.unused_files(db) == set()


def test_a_category_is_removed_and_put_back(ui, folder):
    ui.answering(ui.window.commands["remove_category"].trigger, "Remove")
    ui.activate()
    assert shown(ui) == [] and ui.session.categories == {}
    ui.keys("Ctrl+Z")
    assert shown(ui) == [OLD] and len(ui.session.categories) == 1


def test_find_forgets_the_matches_in_a_removed_image(opened):
    opened.keys("F")
    opened.settle()
    review = opened.window.findChild(MatchReview)
    removed = next(match.image_id for match in review.ranking.matches if match.image_id != review.exemplar.image_id)
    opened.keys("Ctrl+2")
    opened.session.select_image(removed)
    opened.keys("Ctrl+Del")
    assert review.ranking.matches and removed not in {match.image_id for match in review.ranking.matches}
    opened.keys("F")
    opened.settle()
    assert review.complete and removed not in {match.image_id for match in review.ranking.matches}


@pytest.mark.parametrize("by_command", [False, True])
def test_every_workspace_opens_after_all_of_a_models_images_are_removed(ui, trained, gmmex, by_command):
    def visit_workspaces():
        for number in (3, 4, 5, 6, 2):
            ui.keys(f"Ctrl+{number}")
            ui.settle()
            assert not ui.window.grab().isNull() and QApplication.activeModalWidget() is None

    ui.open(trained)
    visit_workspaces()
    if by_command:
        gmmex("remove", trained, *(image.name for image in ui.session.images.values()))
        ui.session.catch_up()
        ui.settle()
    else:
        ui.annotate.images.tiles.selectAll()
        ui.keys("Ctrl+Del")
    assert not ui.session.images and ui.session.model
    visit_workspaces()
