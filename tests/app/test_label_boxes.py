"""A box lands on its object, whatever a format's habits with angles, origins and EXIF."""

import random

import numpy as np
import pytest
from PIL import Image

from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.dataset.pixels import pixels
from gmmex.workflows.export.label_export import export_labels
from gmmex_core.runtime.progress import Progress
from tests.label_files import cvat, cvat_image, imglab, write_set
from tests.support import boxes_in, bring_in, coco, contents, encoded, voc, voc_object

FLAT = (12, 20, 52, 28)
CVAT_ROTATION = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
ROLABELIMG = "<robndbox><cx>32</cx><cy>24</cy><w>40</w><h>8</h><angle>1.5707963</angle></robndbox>"


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": cvat(cvat_image("a.jpg", FLAT, rotation=90))},
        {"a.json": coco({"bbox": [12, 20, 40, 8], "attributes": {"occluded": False, "rotation": 90.0}})},
        {"a.xml": voc(voc_object(FLAT, extra=CVAT_ROTATION))},
        {"a.xml": voc(f"<object><name>cat</name>{ROLABELIMG}</object>")},
    ],
    ids=["CVAT", "CVAT's COCO", "CVAT's VOC", "roLabelImg"],
)
def test_a_rotated_box_gives_the_upright_box_round_it(project, tmp_path, files):
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    assert boxes_in(project) == {"a.jpg": [(28, 4, 36, 44)]}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_imglab_box_is_turned_with_its_image_since_dlib_ignores_exif(project, tmp_path, orientation):
    stored = np.zeros((48, 64), np.uint8)
    stored[8:24, 8:32] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    files = {"a.jpg": encoded(stored, "JPEG", exif=exif), "faces.xml": imglab("a.jpg", (8, 8, 32, 24))}
    bring_in(project, write_set(tmp_path / "set", [], files))
    with project.reading() as db:
        rows, columns = np.nonzero(pixels(project, images.list_images(db)[0])[..., 0] > 128)
    assert boxes_in(project) == {"a.jpg": [(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]}


def test_voc_that_counts_from_zero_gives_no_negative_corner(project, tmp_path):
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"a.xml": voc(voc_object((0, 0, 20, 30)))}))
    assert boxes_in(project) == {"a.jpg": [(0, 0, 20, 30)]}


@pytest.mark.parametrize("seed", range(3))
def test_boxes_as_small_as_a_pixel_survive_voc(project, tmp_path, seed):
    generator = random.Random(seed)
    boxes = [[0, 0, 1, 1], [20, 10, 1, 1], [20, 10, 1, 30], [-0.5, -3, 9, 9]]
    boxes += [[generator.randrange(160) / 4 + least for least in (0, 0, 1, 1)] for _ in range(20)]
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"a.json": coco(*({"bbox": box} for box in boxes))}))
    export_labels(project, tmp_path / "out", "voc", Progress())
    with Project(tmp_path / "again.gmmex", create=True) as again:
        assert not bring_in(again, tmp_path / "out").skipped and boxes_in(again) == boxes_in(project)


def test_cvats_masks_are_objects_and_real_crowds_are_not(project, tmp_path):
    mask = {"bbox": [1, 1, 9, 9], "iscrowd": 1, "segmentation": {"counts": [0, 9], "size": [48, 64]}}
    document = coco(mask | {"attributes": {"occluded": False}}, mask | {"bbox": [20, 20, 9, 9]})
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"a.json": document}))
    assert [shape.crowd for shape in contents(project)["a.jpg"]] == [False, True]
