"""Learning each part's votes for the keypoints, from where it fires on the training objects.

Among a part's best windows, a keypoint's offset is modelled as a Gaussian when the part is right and as
anywhere when it is wrong, and being right as a logistic function of the score. EM fits both.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from gmmex_core.features.photo import Photo
from gmmex_core.keypoints.locator import SCOPE, KeypointLocator, poses_in_boxes, twins_in
from gmmex_core.labels import Instance, keypoint_names
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import PartSearch
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_MAX_OBJECTS = 600  # of more, a seeded sample
_MAX_WINDOWS = 120  # the best of each part, that its votes are fitted to
_OUTLIER_DENSITY = 0.12  # of a wrong window's offset, in window sizes
_PRIOR_SPREAD, _MIN_SPREAD = 0.3, 0.06  # of a right window's offset, in window sizes
_EM_STEPS = 8
_CHUNK = 50  # parts that are fitted at once


def fit_locator(
    parts: Sequence[Part], photos: Sequence[Photo], instances: Sequence[Instance], seed: int, progress: Progress
) -> KeypointLocator | None:
    """Learn to place the objects' keypoints. Returns None if they have none, or if no part lies in an object."""
    labelled = [instance for instance in instances if instance.keypoints]
    if not labelled or not any(part.anchor for part in parts):
        return None
    names = keypoint_names(labelled)
    labelled = seeded_sample(_MAX_OBJECTS, labelled, seed)
    points = np.array([instance.points(names) for instance in labelled], np.float32)
    windows = np.empty((len(parts), len(labelled), 2, 5), np.float32)
    for index, hits in PartSearch(parts, SCOPE).in_objects(photos, labelled, progress, "Learning keypoints"):
        windows[:, index, :, :4] = hits["box"]
        windows[:, index, :, 4] = hits["score"]
    twins = twins_in(labelled[0], names)
    points_by_side = np.stack([points, points[:, twins]], axis=1)
    chunks = [windows[first : first + _CHUNK] for first in range(0, len(parts), _CHUNK)]
    votes = np.concatenate(list(thread_map(lambda chunk: _fit_votes(chunk, points_by_side), chunks)))
    return KeypointLocator(names, votes, poses_in_boxes(labelled, names), twins)


def _fit_votes(windows: np.ndarray, points_by_side: np.ndarray) -> np.ndarray:
    """Fit some parts' votes by EM, and return them as (parts, keypoints, VOTE).

    `windows` (parts, objects, side, 5) holds the box and the score of each part's best window in each object.
    `points_by_side` (objects, side, keypoints, 2) holds the keypoints, with left and right swapped on side 1.
    """
    # Arrays below are (parts, keypoints, windows), after an axis for x and y where they have both.
    windows = windows.reshape(len(windows), -1, 5)
    best = np.argsort(-windows[..., 4], axis=1)[:, : min(_MAX_WINDOWS, len(points_by_side))]
    x0, y0, x1, y1, scores = np.take_along_axis(windows, best[..., None], axis=1).transpose(2, 0, 1)[:, :, None]
    found = np.isfinite(scores)
    sizes = np.sqrt(np.where(found, (x1 - x0) * (y1 - y0), 1))
    points = points_by_side.reshape(-1, *points_by_side.shape[2:])[best].transpose(3, 0, 2, 1)
    x_signs = np.where(best[:, None] % 2, -1, 1).astype(np.float32)  # odd windows are mirrored
    offsets = np.stack([(points[0] - (x0 + x1) / 2) * x_signs, points[1] - (y0 + y1) / 2]) / sizes
    visible = (found & ~np.isnan(offsets[0])).astype(np.float32)
    offsets = np.nan_to_num(offsets)
    scores = np.where(found, scores, 0)

    def total(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=-1, keepdims=True)

    typical_score = total(scores) / np.maximum(total(found), 1).astype(np.float32)
    excess = scores - typical_score
    # The probability that each window is right. At first it falls with the window's rank.
    inlier = visible * np.linspace(1, 0.01, best.shape[1], dtype=np.float32) ** 2
    intercept, slope = np.full_like(total(inlier), 0.5), np.ones_like(total(inlier))
    for _ in range(_EM_STEPS):
        mean = total(inlier * offsets) / (total(inlier) + 1e-6)
        squares = (offsets - mean) ** 2
        variance = (total(inlier * squares) + _PRIOR_SPREAD**2) / (total(inlier) + 1) + _MIN_SPREAD**2
        squared_distance = np.minimum((squares / variance).sum(axis=0), 60)
        density = np.exp(-0.5 * squared_distance) / (2 * np.pi * np.sqrt(variance.prod(axis=0)))
        prior = expit(intercept + slope * excess)
        inlier = visible * prior * density / (prior * density + (1 - prior) * _OUTLIER_DENSITY + 1e-20)
        # One Newton step of the logistic regression, with gradient g and Hessian h, pulled to intercept 0 and slope 1.
        error, curvature = visible * (inlier - prior), visible * prior * (1 - prior)
        g0, g1 = total(error) - 0.3 * intercept, total(error * excess) - 2 * (slope - 1)
        h00, h01, h11 = total(curvature) + 0.3, total(curvature * excess), total(curvature * excess**2) + 2
        determinant = h00 * h11 - h01**2
        intercept += np.clip((h11 * g0 - h01 * g1) / determinant, -2, 2)
        slope += np.clip((h00 * g1 - h01 * g0) / determinant, -1, 1)
    visibility = total(visible) / best.shape[1]
    columns = *mean, *np.sqrt(variance), intercept, slope, typical_score, visibility
    return np.concatenate(np.broadcast_arrays(*columns), axis=-1).astype(np.float32)
