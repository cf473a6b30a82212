"""Placing keypoints with the pretrained network: aligning poses, the cascade, and training from one object."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import gmmex_core as gm
from gmmex_core.features.photo import as_photo
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.features.pretrained.patch_maps import whole_map
from gmmex_core.keypoints import cascade
from gmmex_core.keypoints.looks import Look, PooledLooks
from gmmex_core.keypoints.pose_training import fit_network_locator
from gmmex_core.keypoints.poses import mean_pose_of, symmetries_of, turn_upright
from gmmex_core.labels import Instance
from gmmex_core.runtime.parallel import serial_blas
from gmmex_core.runtime.progress import Progress

POSE = np.array([(-3.0, -1), (3, -2), (7, 3), (-6, 6), (5, -6)])
TWINS = np.array([1, 0, 2, 3, 4])
ON_THE_FACE = {"left eye": (96, 52.5), "right eye": (54, 51), "mouth": (73.5, 96), "hair": (78, 8)}
FACE_BOX = (85, 85, 235, 235)


def posed(angle, mirrored=False):
    """Return POSE as it lies in an image, if a look at this angle shows it upright."""
    look = Look((50, 80), 7, 18, angle, mirrored)
    return look.in_image(POSE)[look.order(TWINS)]


@given(st.floats(-40, 40), st.booleans(), st.integers(0, 4))
def test_a_pose_is_turned_back_to_the_mean_pose_though_a_keypoint_is_hidden(angle, mirrored, hidden):
    pose = posed(angle, mirrored)
    pose[hidden] = np.nan
    assert turn_upright(pose, np.ones(5), POSE, TWINS, True) == (pytest.approx(angle, abs=1e-6), mirrored)


@given(st.floats(-179, 179))
def test_a_keypoint_of_no_weight_does_not_turn_the_look(angle):
    pose = posed(angle)
    pose[2] += 100
    assert turn_upright(pose, np.array([1, 1, 0, 1, 1]), POSE, TWINS, False) == (pytest.approx(angle, abs=1e-6), False)


def test_one_keypoint_leaves_the_look_as_it_is():
    twins, poses = np.array([0]), np.array([[(3.0, 4)], [(9, 2)]])
    mean_pose = mean_pose_of(poses, twins, *symmetries_of(poses, twins))
    assert turn_upright(poses[0], np.ones(1), mean_pose, twins, True) == (0, False)


def test_the_mean_of_rotated_and_mirrored_copies_is_their_own_shape():
    poses = np.array([posed(angle, angle % 80 == 40) for angle in range(0, 360, 40)])
    assert symmetries_of(poses, TWINS)[0]
    centred = POSE - POSE.mean(axis=0)
    expected = centred / np.sqrt((centred**2).sum(axis=1).mean())
    np.testing.assert_allclose(mean_pose_of(poses, TWINS, True, True), expected, atol=1e-6)


def test_the_cascade_sharpens_a_keypoint_that_it_knows_and_leaves_one_that_it_does_not():
    random = np.random.default_rng(0)
    known, unknown = (0.5 + gaussian_filter(random.normal(size=(126, 126)), 4).astype(np.float32) for _ in range(2))
    points = random.uniform(-5, 5, (8, 2))
    with serial_blas():
        regressors = cascade.fit_cascade([known], points[None], 0, Progress())
    starts = points + random.normal(0, 0.3, points.shape)

    def pixels(first, second):
        return np.median(np.linalg.norm(first - second, axis=1)) * cascade.PIXELS_IN_A_PATCH

    assert pixels(starts, points) > 1.5
    assert pixels(cascade.refine(regressors, known, starts), points) < 0.2
    assert pixels(cascade.refine(regressors, unknown, starts), starts) < 1


def scene(angle=0):
    """Return a picture of a face that is rotated anticlockwise about the picture's middle, and its keypoints."""
    picture = Image.new("RGB", (320, 320), (120, 130, 120))
    picture.paste(Image.fromarray(data.astronaut()[50:200, 150:300]), FACE_BOX)
    look = Look((160, 160), 1, 320, angle)
    keypoints = {name: tuple(160 + look.in_crop(np.add(place, 85))) for name, place in ON_THE_FACE.items()}
    return np.asarray(picture.rotate(angle, Image.Resampling.BICUBIC, fillcolor=(120, 130, 120))), keypoints


_trained = {}


@pytest.fixture
def model(weights):
    """A model of one face. It is trained once."""
    if not _trained:
        picture, keypoints = scene()
        _trained["model"] = gm.train([picture], objects=[(0, FACE_BOX, keypoints)], parts=1)
    return _trained["model"]


@pytest.mark.parametrize("angle", [0, 70, 180, 250])
def test_one_upright_object_teaches_keypoints_at_any_angle(model, angle):
    picture, keypoints = scene(angle)
    placed = model.keypoints(picture, (80, 90, 228, 243))
    for name, place in keypoints.items():
        assert np.hypot(placed[name].x - place[0], placed[name].y - place[1]) < 2.5
        assert placed[name].confidence > 0.5


def test_confidence_is_low_for_a_covered_keypoint_and_in_a_box_on_something_else(model):
    picture = scene()[0].copy()
    picture[162:235, 110:210] = data.coffee()[300:373, :100]
    placed = model.keypoints(picture, FACE_BOX)
    assert placed["mouth"].confidence < 0.5 < placed["left eye"].confidence
    assert max(point.confidence for point in model.keypoints(data.rocket(), FACE_BOX).values()) < 0.25


def test_rough_keypoints_come_from_the_whole_image(model):
    picture, keypoints = scene()
    pooled = PooledLooks(whole_map(as_photo(picture)))
    placed = model.locator.heat_maps.place_roughly(pooled, FACE_BOX, model.locator.twins)
    assert np.linalg.norm(placed[:, :2] - [keypoints[name] for name in model.locator.names], axis=1).max() < 15


def test_a_saved_model_places_the_same_keypoints_and_a_damaged_one_is_refused(model, tmp_path):
    path, picture = tmp_path / "face.npz", scene(30)[0]
    gm.save_model(model, path)
    assert gm.load_model(path).keypoints(picture, FACE_BOX) == model.keypoints(picture, FACE_BOX)
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {"keypoint_network_regressors": arrays["keypoint_network_regressors"][1:]})
    with pytest.raises(gm.GmmexError, match="regressors"):
        gm.load_model(path)


@pytest.mark.parametrize("pairs", [None, (("left eye", "right eye"), ("left ear", "right ear"))])
def test_a_keypoint_that_no_object_shows_is_learned_from_its_twin(weights, pairs):
    picture, keypoints = scene()
    x, y = keypoints["left eye"]
    del keypoints["right eye"]
    labelled = Instance(0, FACE_BOX, keypoints, mirror_pairs=pairs)
    locator = fit_network_locator(1, [as_photo(picture)], [labelled], 0, Progress())
    assert locator.names == ("hair", "left eye", "mouth", "right eye")
    sampler = PRETRAINED_MAP.sampler(as_photo(picture[:, ::-1]))
    placed = locator.named(locator.heat_maps.place(sampler, FACE_BOX, locator.twins))
    assert np.hypot(placed["right eye"].x - (320 - x), placed["right eye"].y - y) < 2.5


def test_a_single_keypoint_is_learned(weights):
    picture, keypoints = scene()
    model = gm.train([picture], objects=[(0, FACE_BOX, {"L1": keypoints["mouth"]})], parts=1)
    turned, expected = scene(100)
    ((name, placed),) = model.keypoints(turned, FACE_BOX).items()
    assert name == "L1"
    assert np.hypot(placed.x - expected["mouth"][0], placed.y - expected["mouth"][1]) < 15
