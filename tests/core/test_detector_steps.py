"""The detector's steps, each against a plain statement of it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from gmmex_core.detector.box_regression import apply_deltas, box_deltas
from gmmex_core.detector.calibration import Calibration
from gmmex_core.detector.part_pooling import GRID, LEVEL_RADIUS, REGIONS, Pooler
from gmmex_core.detector.second_stage_features import PooledParts
from gmmex_core.detector.training.clusters import cluster_by_appearance, group_by_aspect, mirror_to_align
from gmmex_core.detector.training.folds import FOLDS, Folds
from gmmex_core.detector.training.linear_models import fit_linear
from gmmex_core.detector.training.sigmoids import fit_sigmoids
from gmmex_core.errors import GmmexError
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import scale_index_of
from gmmex_core.labels import Instance
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.illustrations import neighbour_blocks, patch_views
from tests.support import noise


def random_pooler(shapes):
    random = np.random.default_rng(0)
    weights = [random.normal(0, 0.4, (*shape, 31)).astype(np.float32) for shape in shapes]
    offsets = np.array([0.15 * each.sum() for each in weights])
    return Pooler(FilterBank(HOG, weights, offsets, np.ones((len(shapes), 2))), random.uniform(0.06, 0.1, len(shapes)))


def test_pooling_takes_the_best_window_whose_centre_is_in_each_cell():
    pooler, photo = random_pooler([(5, 5), (3, 6), (5, 5), (4, 4)]), Photo.of(noise(230, 190))
    boxes = np.array([(10.3, 20.1, 130.7, 110.2), (0, 0, 229.3, 188.9), (150.5, 60.5, 229, 189)])
    (pyramid,) = photo.pyramids(HOG, [(photo.box, -4)])
    expected = np.zeros((len(boxes), GRID, GRID, 2, 4))
    for scale_index, start, rows, columns, x, y, cell in pyramid.levels.tolist():
        grid = pyramid.cells[start : start + rows * columns].reshape(rows, columns, -1) * HOG.quantum
        for (b, box), (part, weights) in ((i, j) for i in enumerate(boxes) for j in enumerate(pooler.parts.weights)):
            sides = box[2:] - box[:2]
            if abs(scale_index - scale_index_of(pooler.cells[part] * np.sqrt(sides.prod()))) > LEVEL_RADIUS:
                continue
            for row, column in np.ndindex(rows - len(weights) + 1, columns - weights.shape[1] + 1):
                centre = np.array([x + (column + weights.shape[1] / 2) * cell, y + (row + len(weights) / 2) * cell])
                i, j = np.floor((centre - box[:2]) / sides * GRID + 1e-9).astype(int)
                if 0 <= min(i, j) <= max(i, j) < GRID:
                    window = grid[row : row + len(weights), column : column + weights.shape[1]]
                    scores = (
                        np.array([(window * each).sum() for each in (weights, HOG.mirror(weights))])
                        - pooler.parts.offsets[part]
                    )
                    expected[b, j, i, :, part] = np.maximum(expected[b, j, i, :, part], scores)
    assert expected.mean() > 0.3
    assert np.abs(pooler.pool(pyramid, boxes) - 24 * expected).max() < 0.6


def test_mirroring_a_box_keeps_its_features_and_negates_the_sideways_ones():
    extractor = PooledParts(random_pooler([(5, 5)] * 3), np.arange(3))
    records = np.random.default_rng(1).integers(0, 200, (1, GRID, GRID, 2, 3), np.uint8)
    both = np.concatenate([records, records[:, :, ::-1, ::-1]])
    extractor.expand(both, features := np.empty((2, REGIONS * 3), np.float32))
    sideways = extractor.antisymmetric_features(both)
    assert np.allclose(*features, atol=1e-5) and np.allclose(sideways[0], -sideways[1], atol=1e-5) and sideways.any()
    whole, best = features[0].reshape(REGIONS, 3)[-1], records.max(axis=(0, 1, 2)).sum(axis=0)
    assert whole / whole[0] == pytest.approx(best / best[0], rel=1e-5)


@given(st.integers(0, 999))
def test_a_box_moves_onto_its_target(seed):
    random = np.random.default_rng(seed)
    boxes = np.array([100, 100, 200, 160]) + random.uniform(-8, 8, (2, 5, 4))
    assert apply_deltas(boxes[0], box_deltas(*boxes), Photo.of(noise(300, 300))) == pytest.approx(boxes[1])


def test_linear_models_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    x = random.normal(1, 1, (400, 12)).astype(np.float32)
    y, costs = (
        x @ random.normal(size=12) + random.normal(size=400),
        np.stack([np.full(400, 0.05), 0.05 * (np.arange(400) < 200)]),
    )
    labels = np.sign(y - np.median(y))
    svms, ridges = (
        fit_linear(x.copy(), labels, costs, Progress(), hinge=True),
        fit_linear(x.copy(), y, costs, Progress()),
    )
    for svm, ridge, count in zip(svms, ridges, (400, 200), strict=True):
        theirs = LinearSVC(C=0.05, intercept_scaling=1000, tol=1e-9).fit(x[:count], labels[:count])
        assert svm == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.02)
        theirs = Ridge(10).fit(x[:count], y[:count])
        assert ridge == pytest.approx([*theirs.coef_, theirs.intercept_], abs=0.02)


def test_normalised_cuts_find_planted_groups_and_put_the_medoid_first():
    random = np.random.default_rng(0)
    groups = random.permutation(np.repeat([0, 1, 2], [20, 24, 28]))
    centres = random.normal(size=(3, 200))
    points = centres[groups] + random.normal(size=(72, 200)) * np.where(np.arange(72) == 5, 0.01, 1)[:, None]
    clusters = cluster_by_appearance(points)
    assert [groups[each].tolist() for each in clusters] == [[2] * 28, [1] * 24, [0] * 20]
    assert 5 in [each[0] for each in clusters]


def test_boxes_are_turned_to_face_alike():
    random = np.random.default_rng(0)
    turned, points = np.arange(30) % 3 == 0, random.normal(size=100) + random.normal(size=(30, 100))
    points[turned] = points[turned, ::-1]
    assert mirror_to_align(points, points[:, ::-1]).tolist() == turned.tolist()


@given(st.integers(0, 999), st.integers(5, 200), st.floats(0, 2))
def test_every_box_has_one_aspect_whose_grid_is_within_the_limits(seed, count, spread):
    sides = 40 * np.exp(np.random.default_rng(seed).normal(0, spread, (count, 2)))
    aspects = group_by_aspect(np.hstack([0 * sides, sides]))
    assert sorted(np.concatenate([each.indices for each in aspects])) == list(range(count))
    assert all(2 <= min(each.shape) <= max(each.shape) <= 12 and np.prod(each.shape) <= 100 for each in aspects)
    assert len(aspects) == 1 or spread > 0


@settings(max_examples=30)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=12).filter(lambda counts: sum(counts) >= FOLDS))
def test_every_fold_has_objects_however_they_are_spread(counts):
    instances = [
        Instance(image, (10 * i, 0, 10 * i + 8, 8)) for image, count in enumerate(counts) for i in range(count)
    ]
    folds = Folds([Photo.of(noise())] * len(counts), instances, 0)
    sizes = np.bincount([folds.of_boxes(each.image, np.array([each.box]))[0] for each in instances], minlength=FOLDS)
    assert 1 <= sizes.min() <= sizes.max() <= 0.3 * len(instances) + 1


def test_a_column_of_objects_is_divided_and_copies_of_an_image_are_not():
    column = [(0, 10 * i, 8, 10 * i + 8) for i in range(5)]
    photo = replace(Photo.of(noise()), scene="same")
    folds = Folds([photo] * 2, [Instance(image, box) for image in range(2) for box in column], 0)
    assert [folds.of_boxes(image, np.add(column, 2)).tolist() for image in range(2)] == [[0, 1, 2, 3, 4]] * 2


def test_sigmoids_recover_true_probabilities_and_stay_finite_when_scores_separate():
    random = np.random.default_rng(0)
    scores, owners = random.normal(0, 2, 40_000), np.arange(40_000) % 2
    right = random.random(40_000) < expit(np.where(owners, 2 * scores - 1, scores + 1))
    assert fit_sigmoids(scores, right, owners, 2) == pytest.approx(np.array([(1, 1), (2, -1)]), abs=0.1)
    ((slope, intercept),) = fit_sigmoids(np.array([-2, -1, 1, 2.0]), np.arange(4) > 1, np.zeros(4, int), 1)
    assert 0.3 < slope < 2 and intercept == pytest.approx(0, abs=0.01)


def test_a_threshold_for_a_precision_is_the_lowest_that_reached_it():
    curve = np.array([(0.9, 0.95, 0.2), (0.7, 0.8, 0.4), (0.6, 0.9, 0.6), (0.2, 0.4, 0.9)])
    calibration = Calibration(np.array([1, 0]), curve)
    assert (calibration.threshold_for(0.9), calibration.expected(0.5), calibration.threshold) == (0.6, (0.9, 0.6), 0.36)
    for precision, cause in ((0.99, "best precision .* 0.95"), (90, "such as 0.9")):
        with pytest.raises(GmmexError, match=cause):
            calibration.threshold_for(precision)


def test_whitening_gives_the_mahalanobis_length_and_the_precision_is_local():
    statistics, patch = Background.generic(HOG).cells, np.random.default_rng(0).random((3, 4, 31), np.float32) / 3
    views = patch_views(patch, statistics)
    delta = views["centred"].ravel()
    assert (views["whitened"] ** 2).sum() == pytest.approx(
        delta @ np.linalg.solve(statistics.covariance((3, 4)), delta), rel=1e-3
    )
    assert (views["pca"] * (views["centred"] - views["pca"])).sum() == pytest.approx(0, abs=1e-3)
    fading = {
        name: np.abs(each[:, 3]).max() / np.abs(each[:, 1]).max() for name, each in neighbour_blocks(statistics).items()
    }
    assert fading["precision"] < 0.15 < fading["covariance"]
