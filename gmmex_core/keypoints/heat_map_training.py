"""Fitting the filters of heat maps and offsets by ridge regression."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core.keypoints.looks import INPUTS, patch_centres

_HEAT_SPREAD, _OFFSET_SPREAD = 0.7, 1.0  # in patches
_HEAT_RIDGE, _OFFSET_RIDGE = 1000.0, 700.0


class NormalEquations:
    """The normal equations of the heat maps, and of each keypoint's offsets."""

    def __init__(self, keypoints: int) -> None:
        self.moments, self.heats = np.zeros((INPUTS, INPUTS)), np.zeros((INPUTS, keypoints))
        self.near_moments = np.zeros((keypoints, INPUTS, INPUTS), np.float32)
        self.offsets = np.zeros((keypoints, INPUTS, 2))

    def add(self, inputs: np.ndarray, points: np.ndarray) -> None:
        """Add one crop, whose keypoints are in patches from its middle, with NaN for those that are hidden."""
        offsets = points - patch_centres(math.isqrt(len(inputs)))[:, None]
        squares = np.nan_to_num((offsets**2).sum(axis=2), nan=1e3)
        self.moments += inputs.T @ inputs
        self.heats += inputs.T @ np.exp(-squares / 2 / _HEAT_SPREAD**2)
        for keypoint in np.flatnonzero(~np.isnan(points[:, 0])):
            near = squares[:, keypoint] < (2 * _OFFSET_SPREAD) ** 2
            weighted = inputs[near].T * np.exp(-squares[near, keypoint] / 2 / _OFFSET_SPREAD**2).astype(np.float32)
            self.near_moments[keypoint] += weighted @ inputs[near]
            self.offsets[keypoint] += weighted @ offsets[near, keypoint]


def solve_filters(sums: Sequence[NormalEquations]) -> np.ndarray:
    """Return the filters that fit all the crops in some sets of equations."""
    moments, heats, near_moments, offsets = (
        sum(getattr(one, name) for one in sums) for name in ("moments", "heats", "near_moments", "offsets")
    )
    heat = np.linalg.solve(moments + _HEAT_RIDGE * np.eye(INPUTS), heats)
    moves = np.linalg.solve(near_moments + _OFFSET_RIDGE * np.eye(INPUTS), offsets)
    return np.concatenate([heat[..., None], moves.transpose(1, 0, 2)], axis=2).astype(np.float32)
