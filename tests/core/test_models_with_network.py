"""Detectors and keypoints that use the pretrained network."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

import gmmex_core as gm
from gmmex_core.detector.training.unfinished_images import LabelledDetections, fit_to_accepted_matches
from gmmex_core.geometry import boxes

FACE = Image.fromarray(data.astronaut()[50:200, 150:300])
ON_THE_FACE = {"left eye": (0.64, 0.35), "right eye": (0.36, 0.34), "mouth": (0.49, 0.64)}


def scene(seed):
    """Return a picture with one face on part of a photograph, the face's box, and its keypoints."""
    random = np.random.default_rng(seed)
    left, side = random.integers(0, 280), int(random.integers(80, 110))
    picture = Image.fromarray(data.coffee()[60:300, left : left + 320])
    x, y = int(random.integers(0, 320 - side)), int(random.integers(0, 240 - side))
    picture.paste(FACE.resize((side, side)), (x, y))
    keypoints = {name: (x + across * side, y + down * side) for name, (across, down) in ON_THE_FACE.items()}
    return np.asarray(picture), (x, y, x + side, y + side), keypoints


def trained(features):
    pictures, face_boxes, keypoints = zip(*map(scene, range(6)), strict=True)
    objects = list(zip(range(6), face_boxes, keypoints, strict=True))
    return gm.train(pictures, objects=objects, parts=6, detector=True, features=features)


@pytest.mark.parametrize("features", ["auto", "pretrained"])
def test_a_saved_model_finds_the_object_and_its_keypoints(weights, tmp_path, features):
    model = trained(features)
    gm.save_model(model, tmp_path / "face.npz")
    loaded = gm.load_model(tmp_path / "face.npz")
    picture, box, keypoints = scene(99)
    (found,) = loaded.detect(picture)
    assert loaded.needs_network
    assert boxes.iou(found.box, box) > 0.6
    assert found.score == pytest.approx(model.detect(picture)[0].score, abs=1e-3)
    for name, place in keypoints.items():
        assert np.hypot(found.keypoints[name].x - place[0], found.keypoints[name].y - place[1]) < 10
    assert loaded.detect(np.zeros((200, 200, 3), np.uint8)) == []


def test_a_model_on_hog_needs_no_weights(weights):
    assert not trained("hog").needs_network


def test_boxes_that_no_template_tells_from_clutter_make_no_clutter_an_object():
    responses = np.r_[np.linspace(3.5, 6.7, 30), np.linspace(3, 6.5, 200)]
    has_box, nowhere = np.arange(230) < 30, np.zeros(230, bool)
    found = LabelledDetections(
        np.zeros(230, int), np.zeros((230, 4)), responses, responses, nowhere, has_box, nowhere, nowhere, ~has_box
    )
    assert not fit_to_accepted_matches(found).any()


def test_a_pair_of_eyes_does_not_grow_into_the_face(weights):
    pictures, faces, _ = zip(*map(scene, range(6)), strict=True)
    x, y, right, _ = faces[0]
    side = right - x
    eyes = (x + 0.22 * side, y + 0.24 * side, x + 0.78 * side, y + 0.46 * side)
    widths, heights = np.transpose([boxes.extent(found.box) for found in gm.find(pictures, (0, eyes), 6)])
    assert (widths > 1.8 * heights).all()
