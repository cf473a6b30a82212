"""Detectors from one box, from boxes that fill their images, and of things that have no upright."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import gmmex_core as gm
from gmmex_core.geometry import boxes
from tests.support import cat_scenes, field, noise


def best_ious(found, sought):
    return np.array([max((boxes.iou(one.box, box) for one in found), default=0) for box in sought])


def test_one_box_trains_a_detector_on_hog():
    (picture, rings), (other, sought) = field(1, 40, 0), field(6, 40, 1)
    model = gm.train([picture], objects=[(0, rings[0])], detector=True, features="hog")
    found = model.detect(other)
    assert len(found) == 6 and best_ious(found, sought).min() > 0.6
    with pytest.raises(gm.GmmexError, match="cannot be forecast"):
        model.detector.expected()


def test_one_box_in_an_unfinished_image_trains_a_detector_that_survives_its_file(weights, tmp_path):
    (pictures, cats), (others, sought) = cat_scenes(range(4)), cat_scenes([20])
    gm.save_model(gm.train(pictures, objects=[cats[0][:2]], unfinished=[0], detector=True), tmp_path / "cat.npz")
    found = gm.load_model(tmp_path / "cat.npz").detect(others[0])
    assert len(found) == len(sought) and best_ious(found, [box for _, box, _ in sought]).min() > 0.6


@pytest.mark.parametrize("features", ["hog", "auto"])
def test_an_animal_that_fills_every_frame_is_found_with_its_keypoints(request, features):
    if features == "auto":
        request.getfixturevalue("weights")
    pictures, cats = cat_scenes(range(7))
    frames, objects = [], []
    for image, box, points in cats[:7]:
        scale = np.divide(160, boxes.extent(box))
        placed = {name: tuple(np.subtract(point, box[:2]) * scale) for name, point in points.items()}
        objects.append((len(frames), (0, 0, 160, 160), placed))
        frames.append(np.asarray(Image.fromarray(pictures[image]).resize((160, 160), box=box)))
    model = gm.train(frames[:-1], objects=objects[:-1], detector=True, parts=12, features=features)
    (found,) = model.detect(frames[-1])
    assert boxes.iou(found.box, objects[-1][1]) > 0.7
    assert np.hypot(*np.subtract((found.keypoints["nose"].x, found.keypoints["nose"].y), objects[-1][2]["nose"])) < 16


def keys(seed, angles):
    """A picture of a key at each angle, and their boxes."""
    key = Image.new("L", (90, 90))
    draw = ImageDraw.Draw(key)
    draw.ellipse((8, 29, 40, 61), outline=255, width=7)
    for bar in [(38, 41, 82, 49), (64, 49, 69, 60), (75, 49, 81, 63)]:
        draw.rectangle(bar, 255)
    picture, found = Image.fromarray(70 + noise(440, 330, seed) // 8), []
    for cell, angle in zip(np.random.default_rng(seed).permutation(12).tolist(), angles, strict=False):
        x, y, turned = 10 + cell % 4 * 108, 10 + cell // 4 * 108, key.rotate(angle, Image.Resampling.BICUBIC)
        picture.paste((230, 200, 90), (x, y), turned)
        found.append(boxes.shifted(turned.getbbox(), x, y))
    return np.asarray(picture), found


@pytest.mark.parametrize("spread", [10, 180])
def test_a_search_and_a_detector_find_out_whether_a_thing_has_an_upright(weights, spread):
    angles = np.random.default_rng(0).uniform(-spread, spread, (3, 6))
    pictures, found = zip(*(keys(seed, row) for seed, row in enumerate(angles)), strict=True)
    matches = gm.find(pictures, (0, found[0][0]), 18)
    assert best_ious([match for match in matches if match.image == 2], found[2]).min() > 0.5
    assert (len({match.angle for match in matches}) > 3) == (spread == 180)
    assert {match.angle for match in gm.find(pictures, (0, found[0][0]), 18, rotations=False)} == {0}

    model = gm.train(pictures[:2], objects=[(image, box) for image in (0, 1) for box in found[image]], detector=True)
    assert (len(model.detector.candidate_generator.templates) > 12) == (spread == 180)
    detections = model.detect(pictures[2])
    assert len(detections) == 6 and best_ious(detections, found[2]).min() > 0.6


def test_one_box_among_its_unboxed_twins_still_finds_them(weights):
    picture, rings = field(6, 40, 0)
    found = gm.train([picture], objects=[(0, rings[0])], detector=True).detect(picture)
    assert best_ious(found, rings).min() > 0.5


def test_a_plain_box_is_refused_with_the_reason():
    with pytest.raises(gm.GmmexError, match="too plain"):
        gm.train([np.full((200, 200), 90, np.uint8)], objects=[(0, (50, 50, 120, 120))], detector=True, features="hog")
