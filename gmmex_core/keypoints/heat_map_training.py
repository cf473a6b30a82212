"""Fitting keypoint filters by ridge regression, on jittered, mirrored and rotated crops of the labelled objects."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import minimize

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.geometry import boxes
from gmmex_core.keypoints.heat_maps import CENTRES, INPUTS, HeatMapFilters, Look, stored_inputs, vote
from gmmex_core.keypoints.locator import CORRECT_WITHIN
from gmmex_core.labels import Instance
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.runtime.parallel import distributed_map, serial_blas
from gmmex_core.runtime.progress import Progress

_OBJECTS = 300
_LOOKS, _LOOKS_AT_ANY_ANGLE = 80, 200  # in all, unless there are more objects than that
_MAX_LOOKS_AT_ONE = 16
_HEAT_SPREAD, _OFFSET_SPREAD = 0.9, 1.2  # in patches
_HEAT_RIDGE, _OFFSET_RIDGE = 1000.0, 200.0
_FOLDS = 4
_USUAL_SIGMOID = np.array([2.5, 4.5])
_FEWEST_PAIRS = 6
_UPRIGHT_AGREEMENT = 0.45  # the mean cosine of the rotations between poses


def symmetries_of(poses: np.ndarray, twins: np.ndarray) -> tuple[bool, bool]:
    """Return whether objects lie at any angle, and whether their mirror images are possible poses.

    `poses` is (objects, keypoints, 2), with NaN for what is hidden. Each pair is rotated onto each other, with and
    without mirroring. Upright things need only a small rotation. A mirror image fits worse than the pose itself if some
    left and right keypoints are not known to be twins.
    """
    points = (poses[..., 0] + 1j * poses[..., 1])[:: 1 + len(poses) // 40]
    fits = np.array(
        [[_alignment(pose, side) for side in (other, -other[twins].conj())] for pose, other in combinations(points, 2)]
    ).reshape(-1, 2)
    fits = fits[fits.all(axis=1)]
    if len(fits) < _FEWEST_PAIRS:
        return False, True
    plain, mirrored = np.median(np.abs(fits), axis=0)
    can_mirror = bool(1 - mirrored < 2 * (1 - plain) + 0.005)
    best = fits[np.arange(len(fits)), np.abs(fits).argmax(axis=1) if can_mirror else 0]
    return bool(np.mean(best.real / np.abs(best)) < _UPRIGHT_AGREEMENT), can_mirror


def _alignment(first: np.ndarray, second: np.ndarray) -> complex:
    """Return the correlation of two sets of points as complex numbers. Its angle is the rotation between them."""
    shown = ~np.isnan(first + second)
    if shown.sum() < 2:
        return 0j
    first, second = first[shown] - first[shown].mean(), second[shown] - second[shown].mean()
    return complex(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def fit_heat_maps(
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    names: Sequence[str],
    twins: np.ndarray,
    seed: int,
    progress: Progress,
) -> HeatMapFilters:
    """Fit filters for these keypoints, and the confidence that their peaks give on held-out objects."""
    labelled = seeded_sample(_OBJECTS, [instance for instance in instances if instance.keypoints], seed)
    poses = np.array([instance.points(names) for instance in labelled])
    any_angle, can_mirror = symmetries_of(poses, twins)
    count = int(np.clip((_LOOKS_AT_ANY_ANGLE if any_angle else _LOOKS) // len(labelled), 1, _MAX_LOOKS_AT_ONE))

    def describe(index: int) -> list[tuple[Look, np.ndarray]]:
        random, sampler = np.random.default_rng([seed, index]), PRETRAINED_MAP.sampler(photos[labelled[index].image])
        plain = Look.at(labelled[index].box)
        looks = [
            Look(
                tuple(plain.centre + random.normal(0, 0.8 * plain.patch, 2)),
                plain.patch * 2 ** random.uniform(-0.2, 0.2),
                random.uniform(0, 360) if any_angle else random.normal(0, 10),
                can_mirror and (index + number) % 2 == 1,
            )
            for number in range(count)
        ]
        return [(look, look.features(sampler)) for look in looks]

    described: list[list[tuple[Look, np.ndarray]]] = []
    for looks in distributed_map(describe, range(len(labelled))):
        progress.report("Learning keypoints", len(described) / len(labelled))
        described.append(looks)

    with serial_blas():
        sums = [_Sums(len(names)) for _ in range(_FOLDS)]
        for index, looks in enumerate(described):
            progress.check()
            for look, stored in looks:
                sums[index % _FOLDS].add(
                    stored_inputs(stored), look.in_crop(poses[index, twins] if look.mirrored else poses[index])
                )
        heights, right = [], []
        for fold in range(min(_FOLDS, len(labelled)) if len(labelled) > 1 else 0):
            filters = _solve(sums[:fold] + sums[fold + 1 :])
            for index in range(fold, len(labelled), _FOLDS):
                look, stored = described[index][0]
                points, height = vote(filters, [look], [stored_inputs(stored)], twins)
                heights += height.tolist()
                right += (
                    np.linalg.norm(points - poses[index], axis=1)
                    <= CORRECT_WITHIN * max(boxes.extent(labelled[index].box))
                ).tolist()
        return HeatMapFilters(_solve(sums), _fit_confidence(np.array(heights), np.array(right)), any_angle, can_mirror)


class _Sums:
    """The normal equations of the heat maps, and of each keypoint's offsets."""

    def __init__(self, keypoints: int) -> None:
        self.moments, self.heats = np.zeros((INPUTS, INPUTS)), np.zeros((INPUTS, keypoints))
        self.near_moments = np.zeros((keypoints, INPUTS, INPUTS), np.float32)
        self.offsets = np.zeros((keypoints, INPUTS, 2))

    def add(self, inputs: np.ndarray, points: np.ndarray) -> None:
        """Add one crop, whose keypoints are in patches from its middle, with NaN for those that are hidden."""
        offsets = points - CENTRES[:, None]
        squares = np.nan_to_num((offsets**2).sum(axis=2), nan=1e3)
        self.moments += inputs.T @ inputs
        self.heats += inputs.T @ np.exp(-squares / 2 / _HEAT_SPREAD**2)
        for keypoint in np.flatnonzero(~np.isnan(points[:, 0])):
            near = squares[:, keypoint] < (2 * _OFFSET_SPREAD) ** 2
            weighted = inputs[near].T * np.exp(-squares[near, keypoint] / 2 / _OFFSET_SPREAD**2).astype(np.float32)
            self.near_moments[keypoint] += weighted @ inputs[near]
            self.offsets[keypoint] += weighted @ offsets[near, keypoint]


def _solve(sums: Sequence[_Sums]) -> np.ndarray:
    moments, heats, near_moments, offsets = (
        sum(getattr(one, name) for one in sums) for name in ("moments", "heats", "near_moments", "offsets")
    )
    heat = np.linalg.solve(moments + _HEAT_RIDGE * np.eye(INPUTS), heats)
    moves = np.linalg.solve(near_moments + _OFFSET_RIDGE * np.eye(INPUTS), offsets)
    return np.concatenate([heat[..., None], moves.transpose(1, 0, 2)], axis=2).astype(np.float32)


def _fit_confidence(heights: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Fit a sigmoid of the log heights, held toward the usual one."""
    logs, signs = np.log(heights + 1e-3), np.where(right, 1, -1)

    def objective(sigmoid: np.ndarray) -> float:
        return float(
            np.logaddexp(0, -signs * (sigmoid[0] * logs + sigmoid[1])).sum()
            + ((sigmoid - _USUAL_SIGMOID) ** 2).sum() / 2
        )

    return minimize(objective, _USUAL_SIGMOID).x
