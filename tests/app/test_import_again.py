"""Labels that go out for correction and come back, and files that are imported a second time."""

import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gmmex.formats.collection import gather
from gmmex.records import Keypoint, ObjectBox
from gmmex.store import images, labels, schema
from gmmex.store.categories import list_categories, put_category
from gmmex.store.project import Project
from gmmex.wording import LABEL_FORMATS
from gmmex.workflows.dataset.edits import ReplaceRecords
from gmmex.workflows.export.label_export import export_labels
from gmmex.workflows.importing import ImportOptions, LabelsDisagree, Resolution, apply_import, plan_import
from gmmex.workflows.importing.transactions import ImportWriter
from gmmex_core.runtime.progress import Progress
from tests.support import boxes_in, bring_in, coco, contents, encoded, noise, voc, voc_object, write, write_image

LEFT, MIDDLE, RIGHT, MOVED = (0, 0, 10, 10), (20, 20, 30, 30), (40, 10, 60, 30), (42, 13, 62, 33)


def label_file(path, *boxes, name="cat"):
    return write(path, voc(*(voc_object((x0 + 1, y0 + 1, x1, y1), name) for x0, y0, x1, y1 in boxes)))


def edit(project, before, after):
    with project.writing() as db:
        ReplaceRecords(before, after).apply(db)


def turned_jpeg(pixels):
    """A JPEG that EXIF turns, which an export therefore encodes again."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(pixels, "JPEG", exif=exif)


@pytest.fixture
def folder(project, tmp_path):
    """A folder with one image and three boxes, which the project has imported."""
    write_image(tmp_path / "set/a.jpg")
    label_file(tmp_path / "set/a.xml", LEFT, MIDDLE, RIGHT)
    bring_in(project, tmp_path / "set")
    return tmp_path / "set"


@pytest.mark.parametrize(
    ("option", "expected"), [("--replace", [LEFT, MOVED]), ("--merge", [LEFT, MIDDLE, RIGHT, MOVED])]
)
def test_the_command_refuses_corrected_labels_until_it_is_told_what_to_do(
    gmmex, project, folder, tmp_path, option, expected
):
    command = "import", project.path, label_file(tmp_path / "corrected/a.xml", LEFT, MOVED), "--images", folder
    before = project.path.read_bytes()
    message = gmmex(*command, fails=True)
    assert all(text in message for text in ("--replace", "--merge", "a.jpg: 1 box changed, 1 box deleted"))
    assert project.path.read_bytes() == before
    gmmex(*command, option)
    assert gmmex(*command)["objects"] == 0  # the question is not asked twice
    assert boxes_in(project) == {"a.jpg": expected}


def test_a_file_that_is_corrected_in_place_or_emptied_disagrees(project, folder):
    for boxes in ([LEFT], []):
        label_file(folder / "a.xml", *boxes)
        with pytest.raises(LabelsDisagree):
            bring_in(project, folder)
        bring_in(project, folder, resolution=Resolution.REPLACE)
        assert boxes_in(project) == {"a.jpg": boxes}


def test_labels_of_another_category_are_added_without_a_question(project, folder, tmp_path):
    bring_in(project, label_file(tmp_path / "dogs/a.xml", (5, 30, 15, 45), name="dog"), folder=folder)
    assert boxes_in(project) == {"a.jpg": [LEFT, MIDDLE, RIGHT, (5, 30, 15, 45)]}


def test_a_correction_keeps_the_keypoints_that_its_format_cannot_hold(project, folder):
    shape = contents(project)["a.jpg"][2]
    edit(project, [shape], [replace(shape, keypoints=(Keypoint("nose", 50, 20),))])
    bring_in(project, label_file(folder / "a.xml", MOVED), resolution=Resolution.REPLACE)
    assert contents(project)["a.jpg"] == [replace(shape, box=MOVED, keypoints=(Keypoint("nose", 50, 20),))]


@pytest.mark.parametrize("resolution", [None, Resolution.MERGE])
@pytest.mark.parametrize("moved", [False, True])
def test_importing_again_does_not_bring_back_a_deleted_box(project, folder, tmp_path, moved, resolution):
    edit(project, contents(project)["a.jpg"][:2], [])
    folder = folder.rename(tmp_path / "elsewhere") if moved else folder
    assert bring_in(project, folder, resolution=resolution).edited_images == 1
    assert boxes_in(project) == {"a.jpg": [RIGHT]}


def test_replace_brings_back_what_was_deleted_unless_edits_are_kept(gmmex, project, folder):
    edit(project, contents(project)["a.jpg"], [])
    assert "--replace" in gmmex("import", project.path, folder)["advice"][0]
    assert gmmex("import", project.path, folder, "--replace", "--keep-edits")["objects"] == 0
    assert gmmex("import", project.path, folder, "--replace")["objects"] == 3


def test_a_renamed_category_does_not_come_back_under_its_old_name(project, folder):
    with project.writing() as db:
        put_category(db, replace(list_categories(db)[0], name="lynx"))
    assert bring_in(project, folder).objects == 0
    with project.reading() as db:
        assert [category.name for category in list_categories(db)] == ["lynx"]


@pytest.mark.parametrize("kind", LABEL_FORMATS)
def test_an_export_comes_back_as_the_same_images_and_boxes(project, tmp_path, kind):
    files = {
        "plain.jpg": encoded(noise(seed=1), "JPEG"),
        "turned.jpg": turned_jpeg(noise(seed=2)),
        "deep.tif": encoded(noise(seed=3)[..., 0].astype(np.uint16) * 16, "TIFF"),
        "x/R&D 1.bmp": encoded(noise(seed=4), "BMP"),
        "y/R&D 1.bmp": encoded(noise(seed=5), "BMP"),
    }
    for name, data in files.items():
        label_file(write(tmp_path / "set" / name, data).with_suffix(".xml"), LEFT, (20.4, 20.6, 30.5, 33.3))
    bring_in(project, tmp_path / "set")
    before = contents(project)
    export_labels(project, tmp_path / "out", kind, Progress())
    report = bring_in(project, tmp_path / "out")
    assert (report.images, report.already_there, report.skipped) == (0, 5, [])
    assert contents(project) == before


def test_a_correction_reaches_an_image_that_the_export_encoded_again(project, tmp_path):
    write(tmp_path / "set/a.jpg", turned_jpeg(noise()))
    label_file(tmp_path / "set/a.xml", LEFT)
    bring_in(project, tmp_path / "set")
    export_labels(project, tmp_path / "out", "coco", Progress())
    document = json.loads((file := tmp_path / "out/annotations.json").read_text())
    document["annotations"][0]["bbox"] = [20, 20, 10, 10]
    bring_in(project, write(file, document), resolution=Resolution.REPLACE)
    assert boxes_in(project) == {"a.jpg": [MIDDLE]}


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_frames_that_differ_in_a_few_pixels_are_never_one_image(project, tmp_path, kind):
    for number in range(3):
        frame = noise()
        frame[20:22, 10 + number] = 255
        bring_in(project, write(tmp_path / f"take {number}/frame.{kind.lower()}", encoded(frame, kind)))
    assert len(contents(project)) == 3


def test_identical_files_of_one_import_keep_their_own_labels(project, tmp_path):
    for name, box in (("a", LEFT), ("b", RIGHT)):
        label_file(write_image(tmp_path / f"set/{name}.jpg").with_suffix(".xml"), box)
    bring_in(project, tmp_path / "set")
    bring_in(project, shutil.copytree(tmp_path / "set", tmp_path / "copy"))
    assert boxes_in(project) == {"a.jpg": [LEFT], "b.jpg": [RIGHT]}


def test_undoing_an_import_leaves_the_project_as_it_was(project, folder):
    def rows():
        with project.reading() as db:
            tables = schema.images, schema.categories, schema.objects, schema.keypoints
            return [db.execute(table.select()).all() for table in tables]

    before = rows()
    label_file(folder / "a.xml", MOVED)
    label_file(write_image(folder / "b.jpg", seed=1).with_suffix(".xml"), LEFT, name="dog")
    collection = gather([folder], None, "test", Progress())
    plan = plan_import(project, collection, ImportOptions(Resolution.REPLACE), Progress())
    undo, after = apply_import(project, plan, Progress()), rows()
    with project.writing() as db:
        redo = undo.apply(db)
    assert rows() == before != after
    with pytest.raises(LabelsDisagree):  # the undone import is forgotten
        bring_in(project, folder)
    with project.writing() as db:
        redo.apply(db)
    assert rows() == after


def test_an_image_whose_import_was_undone_can_be_imported_again(project, tmp_path):
    label_file(write_image(tmp_path / "set/a.jpg").with_suffix(".xml"), LEFT)
    plan = plan_import(project, gather([tmp_path / "set"], None, None, Progress()), ImportOptions(), Progress())
    undo = apply_import(project, plan, Progress())
    with project.writing() as db:
        undo.apply(db)
    assert contents(project) == {}
    assert bring_in(project, tmp_path / "set").images == 1 and boxes_in(project) == {"a.jpg": [LEFT]}


def test_a_box_that_is_edited_after_it_was_compared_is_compared_again(project, folder, monkeypatch):
    transaction, pending = ImportWriter.transaction, contents(project)["a.jpg"][1:2]

    def after_an_edit(writer):
        if pending:
            edit(project, [pending.pop()], [])
        return transaction(writer)

    monkeypatch.setattr(ImportWriter, "transaction", after_an_edit)
    report = bring_in(project, label_file(folder / "a.xml", LEFT), resolution=Resolution.REPLACE)
    assert report.deleted == 1 and boxes_in(project) == {"a.jpg": [LEFT]}


def test_edits_are_kept_while_thousands_of_boxes_are_imported_in_another_order(project, tmp_path):
    write_image(tmp_path / "a.jpg", 1000, 500)
    annotations = [{"bbox": [x, y, 8, 8]} for x in range(0, 1000, 10) for y in range(0, 500, 10)]
    bring_in(project, write(tmp_path / "labels.json", coco(*annotations)), write_image(tmp_path / "b.jpg"))
    random.Random(0).shuffle(annotations)
    with project.reading() as db:
        other = next(image.id for image in images.list_images(db) if image.name == "b.jpg")
    with Project(project.path) as second, ThreadPoolExecutor(1) as pool:
        importing, drawn = pool.submit(bring_in, second, write(tmp_path / "again.json", coco(*annotations))), 0
        while not (drawn and importing.done()):
            edit(project, [], [ObjectBox(None, other, 1, LEFT)])
            drawn += 1
    assert importing.result().objects == 0
    with project.reading() as db:
        assert labels.totals(db)["objects"] == 5000 + drawn
