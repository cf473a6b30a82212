"""Reading the shapes of LabelMe and CVAT, and the real samples of every format."""

import base64
from dataclasses import replace

import numpy as np
import pytest

from gmmex.records import Keypoint
from gmmex.store import images
from gmmex.store.categories import list_categories, put_category
from gmmex.store.project import Project
from gmmex.workflows.dataset.pixels import pixels
from tests.label_files import reasons, state
from tests.support import boxes_in, bring_in, contents, encoded, noise, write, write_image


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
    np.testing.assert_allclose([shape.box for shape in others], [(28, 12, 32, 32), (1, 1, 9, 8), (25, 27, 35, 33)])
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
            states = state(project)
            found[kind] = {
                name: sorted(zip(states[name][2], boxes, strict=True)) for name, boxes in boxes_in(project).items()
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
