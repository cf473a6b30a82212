import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gmmex.formats import reading
from gmmex.records import Keypoint
from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.workflows.dataset.pixels import pixels
from gmmex_core.runtime.progress import Progress
from tests.support import boxes_in, bring_in, coco, contents, encoded, noise, voc, voc_object, write, write_image


@pytest.fixture
def folder(tmp_path):
    write_image(tmp_path / "set" / "a.jpg")
    return tmp_path / "set"


def splits(project):
    with project.reading() as db:
        return {image.name: image.split for image in images.list_images(db)}


def test_a_folder_as_users_have_it(project, folder):
    write(folder / "药品" / "é #1 100%.JPG", encoded(noise(), "PNG"))
    for name in ("Thumbs.db", ".DS_Store", "._a.jpg", "notes.txt", "empty.jpg"):
        write(folder / name, b"")
    write(folder / "settings.json", {"theme": "dark"})
    report = bring_in(project, folder)
    assert list(contents(project)) == ["a.jpg", "é #1 100%.JPG"]
    assert [(file.name, reason) for file, reason in report.skipped] == [("empty.jpg", "the file is empty")]


def test_images_of_one_name_stay_apart_and_nothing_doubles(project, tmp_path):
    for side, width in (("a", 10), ("b", 20)):
        write_image(tmp_path / "set" / side / "1.jpg")
        write(tmp_path / "set" / side / "1.xml", voc(voc_object((1, 1, width, 10))))
    bring_in(project, tmp_path / "set")
    again = bring_in(project, tmp_path / "set")
    moved = bring_in(project, shutil.move(tmp_path / "set", tmp_path / "elsewhere") and tmp_path / "elsewhere")
    assert boxes_in(project) == {"a/1.jpg": [(0, 0, 10, 10)], "b/1.jpg": [(0, 0, 20, 10)]}
    assert [(each.images, each.objects, each.already_there) for each in (again, moved)] == [(0, 0, 2)] * 2


def test_importing_again_leaves_an_edited_box_alone(project, folder):
    write(folder / "a.xml", voc(voc_object((1, 1, 10, 10))))
    bring_in(project, folder)
    (shape,) = contents(project)["a.jpg"]
    with project.writing() as db:
        labels.remove_shapes(db, [shape])
        labels.add_shapes(db, [replace(shape, box=(20, 20, 40, 40))])
    bring_in(project, folder)
    assert boxes_in(project) == {"a.jpg": [(20, 20, 40, 40)]}


def test_the_project_outlives_the_folder(project, folder):
    original = np.asarray(Image.open(folder / "a.jpg"))
    bring_in(project, folder)
    shutil.rmtree(folder)
    with project.reading() as db:
        (image,) = images.list_images(db)
    np.testing.assert_array_equal(pixels(project, image), original)


def test_voc_boxes(project, folder):
    given = (
        (1, 1, 10, 10),
        (0, 5, 9, 9),
        (10.5, 1, 20, 9),
        (30, 40, 21, 11),
        (50, 30, 99, 99),
        (5, 5, 5, 5),
        (70, 1, 90, 9),
    )
    part = voc_object((2, 2, 4, 4), "head").replace("object", "part")
    write(folder / "a.xml", voc(*(voc_object(box, extra=part) for box in given), voc_object(("x", 1, 2, 2))))
    report = bring_in(project, folder)
    assert boxes_in(project)["a.jpg"] == [
        (0, 0, 10, 10),
        (0, 4, 9, 9),
        (9.5, 0, 20, 9),
        (20, 10, 30, 40),
        (49, 29, 99, 99),
    ]
    reasons = " ".join(reason for _, reason in report.skipped)
    assert len(report.skipped) == 3 and all(text in reasons for text in ("no area", "outside", "xmin is 'x'"))
    assert report.repaired == {"boxes had their corners swapped": 1}


@pytest.mark.parametrize("head", ["", "<size><width>0</width><height>0</height></size>", "<filename>b.jpg</filename>"])
@pytest.mark.parametrize("what", ["", "Annotations"])
def test_voc_images_are_matched_by_stem(project, tmp_path, head, what):
    write_image(tmp_path / "voc/JPEGImages/a.jpg")
    write_image(tmp_path / "voc/JPEGImages/b.jpg")
    write(
        tmp_path / "voc/Annotations/a.xml", voc(voc_object((1, 1, 9, 9), extra="<difficult>1</difficult>"), head=head)
    )
    bring_in(project, tmp_path / "voc" / what)
    assert [(name, each.difficult) for name, found in contents(project).items() for each in found] == [("a.jpg", True)]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [(None, ["train", "val", None]), ("train", ["train", "val", "train"]), ("extra", ["extra"] * 3)],
)
def test_voc_splits(project, tmp_path, asked, expected):
    for name in "abc":
        write_image(tmp_path / f"voc/JPEGImages/{name}.jpg")
    write(tmp_path / "voc/ImageSets/Main/trainval.txt", "\ufeffa \r\nb\r\n\r\n")
    write(tmp_path / "voc/ImageSets/Main/val.txt", "b")
    bring_in(project, tmp_path / "voc", split=asked)
    assert list(splits(project).values()) == expected


@pytest.mark.parametrize(
    ("prefix", "encoding"),
    [("", "utf-8-sig"), ("", "utf-16"), ('<?xml version="1.0" encoding="ISO-8859-1"?>\r\n', "latin-1")],
)
def test_encodings_give_the_same_labels(project, folder, prefix, encoding):
    write(folder / "a.xml", (prefix + voc(voc_object((1, 1, 9, 9), " café\r\n"))).encode(encoding))
    bring_in(project, folder)
    with project.reading() as db:
        assert [category.name for category in list_categories(db)] == ["café"]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("b.xml", "<annotation><object>", "not valid XML"),
        ("b.xml", '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>', "entities"),
        ("b.xml", voc(), "was not found"),
        ("b.json", '{"images": "caf\xe9"}'.encode("latin-1"), "cannot be decoded"),
        ("b.json", {"images": 3}, "not a list"),
        ("b.json", "[" * 100_000, "not valid JSON"),
        ("b.json", " " * 200_001, "limit"),
    ],
    ids=range(7),
)
def test_one_broken_file_is_named_and_the_rest_come_in(project, folder, monkeypatch, name, content, reason):
    monkeypatch.setattr(reading, "MAX_LABEL_BYTES", 200_000)
    write(folder / "a.xml", voc(voc_object((1, 1, 9, 9))))
    write(folder / name, content)
    report = bring_in(project, folder)
    ((file, why),) = report.skipped
    assert (report.objects, file.name) == (1, name) and reason in why


def test_coco_as_tools_write_it(project, tmp_path):
    write_image(tmp_path / "images/deep/a.jpg")
    document = coco(
        {"bbox": [1, 2, 10, 20], "image_id": "0", "keypoints": [0, 0, 0, 5, 6, 1, 7, 8, 2]},
        {"bbox": ["5", 5, 9, 9], "image_id": 0.0, "iscrowd": 1},
        {"segmentation": [[3, 4, 20, 4, 12, 30]], "image_id": 0},
        {"bbox": [1, 1, 5, 5], "image_id": 9},
        file="deep\\a.jpg",
        keypoints=["nose", "ear", "eye"],
        id=0,
    )
    file = write(tmp_path / "annotations/instances_val2017.json", json.dumps(document).encode("utf-8-sig"))
    report = bring_in(project, file)
    first, crowd, polygon = contents(project)["a.jpg"]
    assert first.box == (1, 2, 11, 22) and first.keypoints == (Keypoint("ear", 5, 6, False), Keypoint("eye", 7, 8))
    assert crowd.crowd and not first.crowd and polygon.box == (3, 4, 20, 30)
    assert "image_id 9 is not listed" in report.skipped[0][1] and splits(project) == {"a.jpg": "val"}


def test_labels_never_go_to_another_image_of_the_same_name(project, tmp_path):
    write_image(tmp_path / "b/1.jpg")
    document = coco({"bbox": [1, 1, 5, 5]}, file="a/1.jpg")
    document["images"].append({"id": 2, "file_name": "b/1.jpg"})
    report = bring_in(project, write(tmp_path / "labels.json", document))
    assert boxes_in(project) == {"1.jpg": []} and "a/1.jpg was not found" in report.skipped[0][1]


def test_the_image_folder_settles_an_ambiguous_name(project, tmp_path):
    for side in "xy":
        write_image(tmp_path / side / "a.jpg")
    file = write(tmp_path / "labels.json", coco({"bbox": [1, 1, 5, 5]}))
    assert "could be" in bring_in(project, file).skipped[0][1]
    assert bring_in(project, file, folder=tmp_path / "y").objects == 1


@pytest.mark.parametrize(
    ("size", "expected"), [((64, 48), [(38, 0, 48, 20)]), ((48, 64), [(0, 0, 20, 10)]), ((640, 480), [])]
)
def test_labels_follow_their_recorded_size(project, tmp_path, size, expected):
    exif = Image.Exif()
    exif[0x0112] = 6
    write(tmp_path / "a.jpg", encoded(noise(64, 48), "JPEG", exif=exif))
    file = write(tmp_path / "labels.json", coco({"bbox": [0, 0, 20, 10]}, width=size[0], height=size[1]))
    report = bring_in(project, file)
    assert boxes_in(project) == {"a.jpg": expected} and len(report.skipped) == (not expected)


def test_a_stopped_import_keeps_what_is_done_and_can_go_on(project, tmp_path):
    for number in range(60):
        write_image(tmp_path / f"set/{number}.jpg", seed=number)
    progress = Progress(lambda stage, share: stage == "Importing images" and progress.stop.set())
    first = bring_in(project, tmp_path / "set", progress=progress)
    assert first.stopped and 0 < first.images == len(contents(project)) < 60
    assert bring_in(project, tmp_path / "set").images == 60 - first.images


def test_real_voc_and_coco_copies_agree_to_a_pixel(data, tmp_path):
    found = []
    for kind in ("voc", "coco"):
        with Project(tmp_path / kind, create=True) as project:
            assert bring_in(project, data / "formats/one-set" / kind).objects == 273
            found.append([box for _, each in sorted(boxes_in(project).items()) for box in sorted(each)])
    np.testing.assert_allclose(*found, atol=1)


def test_a_later_import_never_moves_a_held_out_image_into_training(project, folder):
    bring_in(project, folder, split="test")
    assert bring_in(project, folder, split="train").repaired == {"images kept their own split, 'test'": 1}
    assert splits(project) == {"a.jpg": "test"}


@pytest.mark.parametrize(
    ("name", "content", "finished"),
    [
        ("a.xml", voc(), True),
        ("a.xml", voc(voc_object("1234", "")), False),
        ("c.json", coco({"bbox": [1, 2, 3]}), False),
    ],
)
def test_an_image_is_finished_and_empty_only_if_its_labels_could_all_be_read(project, folder, name, content, finished):
    bring_in(project, write(folder / name, content))
    with project.reading() as db:
        assert images.list_images(db)[0].finished == finished
