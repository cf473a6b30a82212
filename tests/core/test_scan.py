from itertools import combinations

import numpy as np
import pytest
from skimage import data

from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.scan.correlate import correlate, pack_filters
from gmmex_core.scan.filters import NMS_IOU, Filters, features_at


@pytest.fixture(scope="module")
def pyramid():
    photo = Photo.of(data.chelsea())
    return next(photo.pyramids(HOG, [(photo.box, 0)]))


def random_filters(count, rows=4, columns=6):
    weights = np.random.default_rng(count).normal(size=(count, rows, columns, 31)).astype(np.float32)
    return Filters(HOG, weights, np.arange(count) / 10, np.full((count, 2), (float(columns), float(rows))))


@pytest.mark.parametrize("count", [1, 3, 21])
@pytest.mark.parametrize("width", [2, 5, 6])
def test_correlation_is_every_windows_dot_product(count, width):
    cells = np.random.default_rng(0).integers(0, 256, (40, 45, 31), np.uint8)
    weights = random_filters(count, 4, width).weights
    out = np.full((count, 2, 3 + 30 * 37), np.nan, np.float32)
    correlate(cells, (2, 1, 30, 37), pack_filters(HOG, weights), 0, out, 3)
    windows = np.lib.stride_tricks.sliding_window_view(cells * HOG.quantum, (4, width), (0, 1))[2:32, 1:38]
    expected = np.einsum("yxcij,spijc->psyx", windows, [weights, HOG.mirror(weights)])
    np.testing.assert_allclose(out[..., 3:], expected.reshape(count, 2, -1), atol=5e-4 * expected.std())


def test_hits_are_ranked_apart_and_score_what_lies_under_them(pyramid):
    filters = random_filters(3)
    for weights, offset, hits in zip(
        filters.weights, filters.offsets, filters.scan(pyramid, np.zeros(3), 25), strict=True
    ):
        assert len(hits) == 25 and (np.diff(hits["score"]) <= 0).all()
        assert max(boxes.iou(a, b) for a, b in combinations(hits["box"], 2)) <= NMS_IOU
        np.testing.assert_allclose(
            hits["score"], features_at(pyramid, hits, (4, 6)) @ weights.ravel() - offset, atol=2e-3
        )


def test_a_joint_scan_loses_none_of_the_overall_best(pyramid):
    filters = random_filters(12)
    apart, joint = (np.concatenate(filters.scan(pyramid, np.zeros(12), 10, joint=j))["score"] for j in (False, True))
    assert len(joint) < len(apart)
    np.testing.assert_array_equal(np.sort(apart)[-10:], np.sort(joint)[-10:])


def test_a_filter_stays_on_its_own_rungs_and_above_the_floor(pyramid):
    deep, shallow = random_filters(2).scan(pyramid, np.array([0, 7]), 200, min_score=-1.0)
    assert (
        pyramid.levels["scale_index"][deep["level"]].min() == 0
        and pyramid.levels["scale_index"][shallow["level"]].min() >= 7
    )
    assert min(deep["score"].min(), shallow["score"].min()) >= -1
