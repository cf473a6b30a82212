"""Near-copies stay together in folds and splits, and are never called held out."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import gmmex_core as gm
from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.dataset.splitting import random_splits
from gmmex.workflows.sample import scenes
from gmmex_core.features.near_copies import miniature, near_copy_groups
from tests.support import encoded, field, write


def next_frame(picture, seed):
    """The picture with sensor noise, another exposure and a shake of up to two pixels."""
    random = np.random.default_rng(seed)
    moved = picture.rotate(0, translate=tuple(random.integers(-2, 3, 2).tolist()), fillcolor="grey")
    lit = np.asarray(ImageEnhance.Brightness(moved).enhance(random.uniform(0.9, 1.05)))
    return Image.fromarray(np.clip(lit + random.normal(0, 4, lit.shape), 0, 255).astype(np.uint8))


def test_frames_of_a_scene_are_one_group_in_any_order_and_other_scenes_are_not():
    sources = np.random.default_rng(0).integers(0, 8, 40).tolist()
    pictures = [scenes.scene(number)[0] for number in range(8)]
    groups = near_copy_groups([miniature(next_frame(pictures[source], seed)) for seed, source in enumerate(sources)])
    assert groups == [sources.index(source) for source in sources]


def test_one_moved_object_makes_another_scene():
    before, found = field(8, 40, 0)
    x0, y0, x1, y1 = map(round, found[0])
    after = before.copy()
    after[y0:y1, x0:x1] = 125
    assert near_copy_groups([miniature(Image.fromarray(picture)) for picture in (before, after)]) == [0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_random_split_keeps_scenes_whole_and_near_the_asked_share(seed):
    keys = {image: str(scene) for image, scene in enumerate(np.random.default_rng(seed).integers(0, 40, 200))}
    splits = random_splits(keys, 10, 20, seed)
    assert len({(keys[image], split) for image, split in splits.items()}) == len(set(keys.values()))
    assert list(splits.values()).count("test") == pytest.approx(40, abs=5)


def test_frames_of_a_still_scene_are_not_split_forecast_from_or_called_held_out(gmmex, tmp_path):
    picture, (cat, *_) = scenes.scene(3)
    x0, y0, x1, y1 = cat.box
    for number in range(12):
        write(tmp_path / f"in/{number}.jpg", encoded(next_frame(picture, number), "JPEG"))
    labels = {
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(12)],
        "annotations": [
            {"id": n, "image_id": n, "category_id": 1, "bbox": [x0 + n % 3, y0, x1 - x0, y1 - y0]} for n in range(12)
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }
    gmmex("import", path := tmp_path / "p.gmmex", write(tmp_path / "in/labels.json", labels))
    assert "near-copies" in gmmex("split", path, fails=True)
    with Project(path) as project, project.writing() as db:
        images.set_field(db, "split", {1: "test", 2: "test"})
    (detector,) = gmmex("train", path, "--model", "m", "--detector", "--parts", 5)["detectors"]
    assert detector["cross_validated"] is None
    assert "near-copy" in gmmex("evaluate", path, "--task", "detection", fails=True)
    assert gmmex("evaluate", path, "--task", "detection", "--split", "test")["not_held_out"] == 2


def test_the_api_forecasts_nothing_from_frames_of_one_scene():
    picture, found = field(12, 40, 0)
    frames = [np.asarray(next_frame(Image.fromarray(picture), seed)) for seed in range(4)]
    model = gm.train(frames, objects=[(image, box) for image in range(4) for box in found], parts=5, detector=True)
    with pytest.raises(gm.GmmexError, match="cannot be forecast"):
        model.detector.expected()
