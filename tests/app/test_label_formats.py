"""Reading YOLO, LabelMe, CVAT and imglab as tools write them."""

import base64
from dataclasses import replace

import numpy as np
import pytest

from gmmex.records import Keypoint
from gmmex.store import images, labels
from gmmex.store.categories import list_categories, put_category
from gmmex.store.project import Project
from gmmex.workflows.pixels import pixels
from tests.support import boxes_in, bring_in, contents, encoded, noise, write, write_image


def state(project):
    """Each image's split, whether it is finished, and its objects' categories."""
    with project.reading() as db:
        names = {each.id: each.name for each in list_categories(db)}
        return {
            image.name: (
                image.split,
                image.finished,
                [names[each.category_id] for each in labels.list_objects(db, image_id=image.id)],
            )
            for image in images.list_images(db)
        }


def reasons(report):
    return " | ".join(f"{file.name}: {reason}" for file, reason in report.skipped)


@pytest.mark.parametrize("names", ["names: [cat, no]", "\ufeffnames:\r\n  0: cat\r\n  1: no\r\n"])
@pytest.mark.parametrize("what", ["", "data.yaml"])
def test_ultralytics_detection(project, tmp_path, names, what):
    root = tmp_path / "set"
    write(root / "data.yaml", f"{names}\ntrain: images/day\nval: images/night\n")
    for seed, name in enumerate(("day/a", "night/a", "night/empty", "night/unlabelled")):
        write_image(root / f"images/{name}.jpg", 100, 50, seed)
    write(
        root / "labels/day/a.txt",
        "\ufeff0 0.5 0.5 0.2 0.4\r\n\r\n1\t0.1 0.1 0.3 0.1 0.2 0.5 \r\n7 0.5 0.5 0.1 0.1\r\n0 50 25 10 10",
    )
    write(root / "labels/night/a.txt", "1.0 0.25 0.5 0.5 1 0.93")
    write(root / "labels/night/empty.txt", "\n")
    write(root / "README.txt", "Made in 2024 by 3 people")
    report = bring_in(project, root / what)
    assert state(project) == {
        "day/a.jpg": ("train", False, ["cat", "no"]),
        "night/a.jpg": ("val", False, ["no"]),
        "empty.jpg": ("val", True, []),
        "unlabelled.jpg": ("val", True, []),
    }
    assert boxes_in(project)["day/a.jpg"] == [(40, 15, 60, 35), (10, 5, 30, 25)]
    assert len(report.skipped) == 2 and "a.txt: line 4 is left out: class 7 has no name in data.yaml" in reasons(report)
    assert "line 5 is left out: its coordinates are not shares" in reasons(report)


@pytest.mark.parametrize(
    ("description", "row", "expected"),
    [
        (
            "kpt_shape: [3, 3]\nkpt_names: {0: [a, b, c]}",
            "0.1 0.2 2 0 0 0 0.5 0.5 1",
            [("a", 10, 10, True), ("c", 50, 25, False)],
        ),
        ("kpt_shape: [2, 2]", "0 0 0.1 0.2", [("2", 10, 10, True)]),
        ("", "0.1 0.2 2 0.3 0.3 0", [("1", 10, 10, True)]),
    ],
)
def test_yolo_pose(project, tmp_path, description, row, expected):
    write(tmp_path / "set/pose.yml", f"names: [cat]\n{description}")
    write_image(tmp_path / "set/a.png", 100, 50)
    write(tmp_path / "set/a.txt", f"0 0.5 0.5 1 1 {row}")
    bring_in(project, tmp_path / "set")
    assert contents(project)["a.png"][0].keypoints == tuple(Keypoint(*each) for each in expected)


def test_darknet_names_lists_and_their_absence(project, tmp_path):
    for name in ("named/obj/a", "named/obj/b", "bare/c"):
        write_image(tmp_path / f"{name}.jpg")
        write(tmp_path / f"{name}.txt", "1 0.5 0.5 0.5 0.5")
    write(tmp_path / "named/obj.names", "cat\r\ntraffic light \r\n\r\n")
    write(tmp_path / "named/valid.txt", "data\\obj\\b.jpg\n")
    report = bring_in(project, tmp_path / "named", tmp_path / "bare")
    assert state(project) == {
        "a.jpg": (None, True, ["traffic light"]),
        "b.jpg": ("val", True, ["traffic light"]),
        "c.jpg": (None, True, ["class 1"]),
    }
    assert not report.skipped and "no file names the classes" in str(report.repaired)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.yaml": "names: [cat]", "b.yaml": "names: [dog]"}, "a.yaml and b.yaml name different classes"),
        ({"data.yaml": "names: [cat"}, "data.yaml cannot be read"),
        ({"classes.txt": "caf\xe9".encode("latin-1")}, "in classes.txt, the text cannot be decoded"),
        ({"a.txt": "0 0.5 0.5 0.5 0.5".encode("utf-16")}, "cannot be decoded"),
        ({"a.txt": "0 0,5 0,5 0,5 0,5"}, "line 1 is left out: a value is '0,5'"),
        ({"a.txt": "0 0.5 0.5 0.5"}, "it has 4 numbers"),
    ],
)
def test_yolo_that_cannot_be_trusted_is_named_and_not_guessed(project, tmp_path, files, reason):
    write_image(tmp_path / "set/a.jpg")
    for name, content in ({"a.txt": "0 0.5 0.5 0.5 0.5"} | files).items():
        write(tmp_path / "set" / name, content)
    assert reason in reasons(bring_in(project, tmp_path / "set")) and state(project) == {"a.jpg": (None, False, [])}


ROW = "0 0.5 0.5 0.5 0.5"


@pytest.mark.parametrize(
    ("files", "train", "val", "what"),
    [
        ({"train/_darknet.labels": "cat", "valid/_darknet.labels": "cat"}, "train/a", "valid/b", ""),
        (
            {"d.yaml": "names: [cat]\ntrain: images/x\nval: images/y", "labels/y/classes.txt": "cat"},
            "images/x/a",
            "images/y/b",
            "",
        ),
        ({"d.yaml": "names: [cat]\ntrain: images/x/cam\nval: images/y/cam"}, "images/x/cam/a", "images/y/cam/b", ""),
        (
            {"d.yaml": "names: [cat]\ntrain: images/train\nval: v.txt", "v.txt": "./images/train/b.jpg"},
            "images/train/a",
            "images/train/b",
            "",
        ),
        (
            {
                "o.data": "names = data/o.names\ntrain=1.txt\nvalid = 2.txt",
                "o.names": "cat",
                "1.txt": "a.jpg",
                "2.txt": "x/b.jpg",
            },
            "x/a",
            "x/b",
            "o.data",
        ),
        ({"cfg/d.yaml": "path: ../ds\nnames: [cat]\ntrain: x\nval: y"}, "ds/x/a", "ds/y/b", "cfg/d.yaml"),
    ],
)
def test_yolo_splits_in_every_layout(project, tmp_path, files, train, val, what):
    for name, content in files.items():
        write(tmp_path / "set" / name, content)
    for seed, name in enumerate((train, val)):
        write_image(tmp_path / f"set/{name}.jpg", seed=seed)
        write(tmp_path / f"set/{name.replace('images', 'labels')}.txt", ROW)
    assert bring_in(project, tmp_path / "set" / what).skipped == []
    assert state(project) == {"a.jpg": ("train", True, ["cat"]), "b.jpg": ("val", True, ["cat"])}


def test_yolo_takes_neither_another_splits_image_nor_another_sets_names(project, tmp_path):
    write(tmp_path / "other.yaml", "names: [helmet]\ntrain: elsewhere")
    for seed, name in enumerate(("train/1", "val/2")):
        write_image(tmp_path / f"set/images/{name}.jpg", seed=seed)
    for name in ("train", "val"):
        write(tmp_path / f"set/labels/{name}/1.txt", ROW)
    assert "was not found" in reasons(bring_in(project, tmp_path / "set"))
    assert state(project) == {"1.jpg": ("train", True, ["class 0"]), "2.jpg": ("val", False, [])}


def test_labelme_means_the_image_that_it_names_and_a_renamed_category_is_not_doubled(project, tmp_path):
    for seed, name in enumerate(("a.jpg", "a.png")):
        write_image(tmp_path / "set" / name, seed=seed)
    write(
        tmp_path / "set/a.json",
        {"imagePath": "a.jpg", "shapes": [{"label": "cat", "points": [[1, 1], [9, 1], [9, 9]]}]},
    )
    bring_in(project, tmp_path / "set")
    with project.writing() as db:
        put_category(db, replace(list_categories(db)[0], name="kitten"))
    bring_in(project, tmp_path / "set")
    assert state(project) == {"a.jpg": (None, True, ["kitten"]), "a.png": (None, False, [])}


def test_labelme_shapes_groups_and_embedded_images(project, tmp_path):
    def shape(label, kind, *points, group=None, **flags):
        return {"label": label, "shape_type": kind, "points": list(points), "group_id": group, "flags": flags}

    shapes = [
        shape("nose", "point", [5, 6], group=0),
        shape("cat", "rectangle", [30, 20], [1, 2], group=0, difficult=True),
        shape("ear", "point", [7, 8], group=0, occluded=True),
        shape("dog", "polygon", [1, 1], [9, 2], [4, 8], group=1),
        shape("dog", "polygon", [20, 1], [29, 2], [24, 9], group=1),
        shape("ball", "circle", [20, 20], [23, 24]),
        shape("stray", "point", [3, 3]),
        shape("road", "line", [0, 0], [9, 9]),
    ]
    data = base64.b64encode(encoded(noise(seed=3))).decode()
    write_image(tmp_path / "set/elsewhere/a.png", seed=4)
    write(tmp_path / "set/a.json", {"shapes": shapes, "imagePath": "..\\gone\\a.png", "imageData": data})
    report = bring_in(project, tmp_path / "set/a.json")
    cat, dog, ball = contents(project)["a.png"]
    assert (cat.box, dog.box, ball.box) == ((1, 2, 30, 20), (1, 1, 29, 9), (15, 15, 25, 25)) and cat.difficult
    assert cat.keypoints == (Keypoint("nose", 5, 6), Keypoint("ear", 7, 8, False))
    assert "type 'line': 1" in reasons(report) and "share no group with a box: 1" in reasons(report)
    with project.reading() as db:
        np.testing.assert_array_equal(pixels(project, images.list_images(db)[0]), noise(seed=3))


def test_cvat(project, tmp_path):
    write_image(tmp_path / "set/images/a.jpg")
    document = """<annotations><image name="a.jpg" width="64" height="48" subset="Validation">
      <skeleton label="cat" group_id="2"><points label="nose" points="5,6" occluded="1"/>
        <points label="ear" points="1,1" outside="1"/></skeleton>
      <box label="cat" xtl="1" ytl="2" xbr="21" ybr="12" group_id="2"><attribute name="difficult">true</attribute></box>
      <box label="pen" xtl="20" ytl="20" xbr="40" ybr="24" rotation="90"/>
      <polygon label="dog" points="1,1;9,2;4,8"/><ellipse label="egg" cx="30" cy="30" rx="5" ry="3"/><tag label="day"/>
    </image></annotations>"""
    report = bring_in(project, write(tmp_path / "set/annotations.xml", document))
    cat, *others = contents(project)["a.jpg"]
    assert cat.difficult and cat.keypoints == (Keypoint("nose", 5, 6, False),) and state(project)["a.jpg"][0] == "val"
    np.testing.assert_allclose([each.box for each in others], [(28, 12, 32, 32), (1, 1, 9, 8), (25, 27, 35, 33)])
    assert "type 'tag': 1" in reasons(report)
    assert "CVAT for images" in reasons(
        bring_in(project, write(tmp_path / "v.xml", "<annotations><track/></annotations>"))
    )


def test_all_five_copies_of_one_set_are_the_same_boxes(data, tmp_path):
    found = {}
    for kind in ("voc", "coco", "cvat", "yolo", "labelme"):
        with Project(tmp_path / kind, create=True) as project:
            report = bring_in(project, data / "formats/one-set" / kind)
            assert (report.objects, report.skipped) == (19 if kind == "labelme" else 273, [])
            categories = state(project)
            found[kind] = {
                name: sorted(zip(categories[name][2], each, strict=True)) for name, each in boxes_in(project).items()
            }
    for copy in found.values():
        for name, objects in copy.items():
            assert [category for category, _ in objects] == [category for category, _ in found["coco"][name]]
            np.testing.assert_allclose([box for _, box in objects], [box for _, box in found["coco"][name]], atol=1)


@pytest.mark.parametrize(("name", "counts"), [("yolo-roboflow", (18, 30, 0)), ("imglab", (5, 25, 25 * 68))])
def test_the_other_samples(data, project, name, counts):
    report = bring_in(project, data / "formats" / name)
    assert (report.images, report.objects, report.keypoints) == counts and not report.skipped
    assert {split for split, _, _ in state(project).values()} == {"test"}
