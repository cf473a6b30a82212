"""Categories keep their order, ids, keypoints, skeletons and mirror pairs from import to export."""

import random

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gmmex.formats.mirror_pairs import flip_indices, pairs_from_flip_indices
from gmmex.records import Category
from gmmex.store.project import Project
from gmmex.workflows.export.label_export import export_labels
from gmmex_core.runtime.progress import Progress
from tests.label_files import ROW, state, write_set
from tests.support import bring_in, coco


def exported_yaml(project, folder):
    export_labels(project, folder, "yolo", Progress())
    return yaml.safe_load((folder / "data.yaml").read_text())


@pytest.mark.parametrize(
    ("files", "names"),
    [({"data.yaml": "names: [zebra, dog, cat]"}, ["zebra", "dog", "cat"]), ({}, ["class 0", "class 1", "class 2"])],
)
def test_yolo_classes_keep_their_numbers_though_some_are_unused(project, tmp_path, files, names):
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"a.txt": "2 0.5 0.5 0.5 0.5"} | files))
    assert exported_yaml(project, tmp_path / "out")["names"] == dict(enumerate(names))
    assert (tmp_path / "out/labels/unsplit/a.txt").read_text() == "2 0.5 0.5 0.5 0.5\n"


def test_coco_ids_and_skeletons_survive_and_pycocotools_scores_keypoints(project, tmp_path):
    person = {"id": 7, "name": "person", "supercategory": "animal", "keypoints": ["head", "foot"], "skeleton": [[1, 2]]}
    points = [10, 5, 2, 10, 30, 1]
    document = {
        "images": [{"id": 139, "file_name": "a.jpg"}],
        "categories": [
            {"id": 90, "name": "unused", "supercategory": ""},
            person,
            {"id": 3, "name": "car", "supercategory": ""},
        ],
        "annotations": [
            {"id": 55, "image_id": 139, "category_id": 7, "bbox": [2, 2, 20, 40], "keypoints": points},
            {"id": 12, "image_id": 139, "category_id": 3, "bbox": [30, 2, 20, 20]},
        ],
    }
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"labels.json": document}))
    export_labels(project, tmp_path / "out", "coco", Progress())
    truth = COCO(tmp_path / "out/annotations.json")
    assert truth.dataset["categories"] == document["categories"]
    assert (truth.getImgIds(), truth.getAnnIds()) == ([139], [55, 12])
    results = truth.loadRes([{"image_id": 139, "category_id": 7, "keypoints": points, "score": 1}])
    scoring = COCOeval(truth, results, "keypoints")
    scoring.params.kpt_oks_sigmas = np.full(2, 0.05)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("flip_idx: [0, 2, 1]", [0, 2, 1]),
        ("flip_idx: [0, 1, 2]", [0, 1, 2]),
        ("kpt_names: {0: [left_eye, nose, right_eye]}", [2, 1, 0]),
        ("flip_idx: [1, 2, 0]", None),
        ("", None),
    ],
)
def test_flip_idx_is_exported_only_if_the_mirror_pairs_are_known(project, tmp_path, description, expected):
    files = {"data.yaml": f"names: [face]\nkpt_shape: [3, 3]\n{description}", "a.txt": ROW + " 0.5 0.5 2" * 3}
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    export_labels(project, tmp_path / "coco", "coco", Progress())
    with Project(tmp_path / "again.gmmex", create=True) as again:
        bring_in(again, tmp_path / "coco")
        assert exported_yaml(again, tmp_path / "second").get("flip_idx") == expected
    assert exported_yaml(project, tmp_path / "first").get("flip_idx") == expected


@pytest.mark.parametrize("seed", range(10))
def test_any_pairing_of_keypoints_comes_back_as_the_same_flip_idx(seed):
    generator = random.Random(seed)
    names = tuple("abcdefghi"[: generator.randint(1, 9)])
    indices = list(range(len(names)))
    paired = generator.sample(indices, 2 * generator.randint(0, len(names) // 2))
    for first, second in zip(paired[::2], paired[1::2], strict=True):
        indices[first], indices[second] = second, first
    assert flip_indices(Category(0, "cat", names, mirror_pairs=pairs_from_flip_indices(indices, names))) == indices


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": f"{ROW} 0 0 0 0.5 0.5 2 0 0 0"},
        {"a.txt": f"{ROW} 0 0 0 0.5 0.5 2 0 0 0", "classes.txt": "cat"},
        {"a.json": coco({"bbox": [16, 12, 32, 24], "keypoints": [0, 0, 0, 32, 24, 2, 0, 0, 0]})},
    ],
)
def test_unnamed_keypoints_keep_their_places_though_some_are_absent(project, tmp_path, files):
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    export_labels(project, tmp_path / "out", "yolo", Progress())
    assert (tmp_path / "out/labels/unsplit/a.txt").read_text() == f"{ROW} 0 0 0 0.5 0.5 2 0 0 0\n"


def test_a_coco_annotation_with_no_category_is_an_object(project, tmp_path):
    document = {"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": [{"image_id": "1", "bbox": [1, 2, 9, 9]}]}
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"via.json": document}))
    assert state(project) == {"a.jpg": (None, True, ["object"])}
