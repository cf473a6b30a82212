"""Learning each part's votes for the keypoints, from where it fires on the training objects.

Among a part's best windows, a keypoint's offset is modelled as a Gaussian when the part is right and as
anywhere when it is wrong, and being right as a logistic function of the score. EM fits both.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from gmmex_core.features.photo import Photo
from gmmex_core.keypoints.locator import SCOPE, KeypointLocator, twins_of
from gmmex_core.labels import Instance, keypoint_names
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import PartSearch
from gmmex_core.parts.sampling import at_most
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_OBJECTS = 600
_WINDOWS = 120  # of each part
_ANYWHERE = 0.12  # the density of a wrong window's offset, in window sizes
_PRIOR_SPREAD, _LEAST_SPREAD = 0.3, 0.06
_CHUNK = 50


def fit_locator(
    parts: Sequence[Part], photos: Sequence[Photo], instances: Sequence[Instance], seed: int, progress: Progress
) -> KeypointLocator | None:
    """None if there are no keypoints to learn, or no part that lies in an object."""
    labelled = [instance for instance in instances if instance.keypoints]
    if not labelled or not any(part.anchor for part in parts):
        return None
    names = keypoint_names(labelled)
    labelled = at_most(_OBJECTS, labelled, seed)
    points = np.array([each.points(names) for each in labelled], np.float32)
    seen = np.empty((len(parts), len(labelled), 2, 5), np.float32)  # each side's box and score
    for index, hits in PartSearch(parts, SCOPE).in_objects(photos, labelled, progress, "Learning keypoints"):
        seen[:, index, :, :4], seen[:, index, :, 4] = hits["box"], hits["score"]
    twins = twins_of(names, labelled[0].mirror_pairs)
    facing = np.stack([points, points[:, twins]], axis=1)
    votes = thread_map(lambda first: _fit_votes(seen[first : first + _CHUNK], facing), range(0, len(parts), _CHUNK))
    objects = np.array([each.box for each in labelled], np.float32)[:, None]
    poses = (points - objects[..., :2]) / (objects[..., 2:] - objects[..., :2])
    return KeypointLocator(names, np.concatenate(list(votes)), poses, twins)


def _fit_votes(seen: np.ndarray, facing: np.ndarray) -> np.ndarray:
    """Inside, arrays are (parts, keypoints, windows), with a first axis for x and y where they have both."""
    seen = seen.reshape(len(seen), -1, 5)
    best = np.argsort(-seen[..., 4], axis=1)[:, : min(_WINDOWS, len(facing))]
    x0, y0, x1, y1, scores = np.take_along_axis(seen, best[..., None], axis=1).transpose(2, 0, 1)[:, :, None]
    found = np.isfinite(scores)
    size = np.sqrt(np.where(found, (x1 - x0) * (y1 - y0), 1))
    points = facing.reshape(-1, *facing.shape[2:])[best].transpose(3, 0, 2, 1)
    offsets = (
        np.stack([(points[0] - (x0 + x1) / 2) * (1 - 2 * (best[:, None] % 2)).astype("f"), points[1] - (y0 + y1) / 2])
        / size
    )
    visible = (found & ~np.isnan(offsets[0])).astype(np.float32)
    offsets, scores = np.nan_to_num(offsets), np.where(found, scores, 0)

    def total(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=-1, keepdims=True)

    typical = total(scores) / np.maximum(total(found), 1).astype("f")
    excess = scores - typical
    right = visible * np.linspace(1, 0.01, best.shape[1], dtype=np.float32) ** 2
    intercept, slope = np.full_like(total(right), 0.5), np.ones_like(total(right))
    for _ in range(8):
        mean = total(right * offsets) / (total(right) + 1e-6)
        squares = (offsets - mean) ** 2
        variance = (total(right * squares) + _PRIOR_SPREAD**2) / (total(right) + 1) + _LEAST_SPREAD**2
        density = np.exp(-0.5 * np.minimum((squares / variance).sum(axis=0), 60)) / (
            2 * np.pi * np.sqrt(variance.prod(axis=0))
        )
        chance = expit(intercept + slope * excess)
        right = visible * chance * density / (chance * density + (1 - chance) * _ANYWHERE + 1e-20)
        # One Newton step of the logistic regression, with a prior toward intercept 0 and slope 1.
        error, curvature = visible * (right - chance), visible * chance * (1 - chance)
        g0, g1 = total(error) - 0.3 * intercept, total(error * excess) - 2 * (slope - 1)
        h00, h01, h11 = total(curvature) + 0.3, total(curvature * excess), total(curvature * excess**2) + 2
        intercept += np.clip((h11 * g0 - h01 * g1) / (h00 * h11 - h01**2), -2, 2)
        slope += np.clip((h00 * g1 - h01 * g0) / (h00 * h11 - h01**2), -1, 1)
    columns = *mean, *np.sqrt(variance), intercept, slope, typical, total(visible) / best.shape[1]
    return np.concatenate(np.broadcast_arrays(*columns), axis=-1).astype(np.float32)
