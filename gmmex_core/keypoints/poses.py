"""Aligning poses by rotation and mirroring, as in Procrustes analysis.

A pose is (keypoints, 2), with NaN for what is hidden. Inside this module its points are complex numbers.
"""

from itertools import combinations

import numpy as np

UPRIGHT_PREFERENCE = 0.1  # what a fit gains by needing no rotation, and loses by needing half a turn
_FEWEST_PAIRS = 6
_UPRIGHT_AGREEMENT = 0.45  # the mean cosine of the rotations between poses
_ALIGNMENT_ROUNDS = 5


def turn_upright(
    pose: np.ndarray, weights: np.ndarray, mean_pose: np.ndarray, twins: np.ndarray, can_mirror: bool
) -> tuple[float, bool]:
    """Return the angle of the look in which a pose is most like the mean pose, and whether that look is mirrored."""
    points, mean = _complex(pose), _complex(mean_pose)
    targets = (mean, _mirrored(mean, twins)) if can_mirror else (mean,)
    fits = np.array([_alignment(target, points, weights) for target in targets])
    best = int((np.abs(fits) + UPRIGHT_PREFERENCE * fits.real).argmax())
    return float(np.angle(fits[best], deg=True)), best == 1


def mean_pose_of(poses: np.ndarray, twins: np.ndarray, any_angle: bool, can_mirror: bool) -> np.ndarray:
    """Return the mean of poses that are brought to one place and size, and rotated and mirrored if they may be."""
    points = _complex(poses)
    points -= np.nanmean(points, axis=1, keepdims=True)
    points /= np.sqrt(np.nanmean(np.abs(points) ** 2, axis=1, keepdims=True)) + 1e-9
    sides = np.stack([points, _mirrored(points, twins)] if can_mirror else [points], axis=1)
    mean = points[np.isnan(points).sum(axis=1).argmin()]
    for _ in range(_ALIGNMENT_ROUNDS):
        fits = np.array([[_alignment(side, mean) for side in pose] for pose in sides])
        best = np.arange(len(fits)), (np.abs(fits) if any_angle else fits.real).argmax(axis=1)
        aligned = sides[best] * (np.exp(1j * np.angle(fits[best]))[:, None] if any_angle else 1)
        counts = (~np.isnan(aligned)).sum(axis=0)
        mean = np.where(counts, np.nansum(aligned, axis=0) / np.maximum(counts, 1), np.nan)
    mean = np.nan_to_num(np.where(np.isnan(mean), mean[twins], mean))  # one on the far side lies behind its twin
    return np.column_stack([mean.real, mean.imag])


def symmetries_of(poses: np.ndarray, twins: np.ndarray) -> tuple[bool, bool]:
    """Return whether objects lie at any angle, and whether their mirror images are possible poses.

    Each pair of poses is rotated onto each other, with and without mirroring. Upright things need only a small
    rotation. A mirror image fits worse than the pose itself if some left and right keypoints are not known to be twins.
    """
    points = _complex(poses)[:: 1 + len(poses) // 40]
    fits = np.array(
        [
            [_alignment(pose, side) for side in (other, _mirrored(other, twins))]
            for pose, other in combinations(points, 2)
        ]
    ).reshape(-1, 2)
    fits = fits[fits.all(axis=1)]
    if len(fits) < _FEWEST_PAIRS:
        return False, True
    plain, mirrored = np.median(np.abs(fits), axis=0)
    can_mirror = bool(1 - mirrored < 2 * (1 - plain) + 0.005)
    best = fits[np.arange(len(fits)), np.abs(fits).argmax(axis=1) if can_mirror else 0]
    return bool(np.mean(best.real / np.abs(best)) < _UPRIGHT_AGREEMENT), can_mirror


def _alignment(first: np.ndarray, second: np.ndarray, weights: np.ndarray | float = 1.0) -> complex:
    """Return the weighted correlation of two sets of points. Its angle is the rotation from the first to the second."""
    weights = np.where(np.isnan(first + second), 0, weights)
    if np.count_nonzero(weights) < 2:
        return 0j
    weights = weights / weights.sum()
    first, second = (np.sqrt(weights) * (points - weights @ points) for points in np.nan_to_num([first, second]))
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return complex(np.vdot(first, second) / scale) if scale > 1e-9 else 0j


def _complex(poses: np.ndarray) -> np.ndarray:
    return poses[..., 0] + 1j * poses[..., 1]


def _mirrored(points: np.ndarray, twins: np.ndarray) -> np.ndarray:
    return -points[..., twins].conj()
