"""Locating keypoints in a crop, by linear filters on the pretrained network's features.

Each keypoint has one filter that gives its heat map, and two that give each patch's offset to it. Together they are
float32 (INPUTS, keypoints, 3). The patches round the heat map's peak vote with their offsets, which places the keypoint
more finely than a patch.
"""

import math
from functools import cache

import numpy as np

from gmmex_core.arrays import Arrays, checked
from gmmex_core.keypoints.looks import INPUTS, patch_centres

MAX_OFFSET, BLUR, VOTE_RADIUS = 2, 0.7, 1.5  # in patches


def read_filters(arrays: Arrays, name: str, keypoints: int) -> np.ndarray:
    """Return the filters among a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
    return checked(arrays, name, (INPUTS, keypoints, 3), -1e3, 1e3).astype(np.float32)


def locate(filters: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the keypoints (keypoints, 2) in patches from a crop's middle, and the heights of their peaks."""
    return vote(*responses(filters, inputs), patch_distances(math.isqrt(len(inputs))), BLUR, VOTE_RADIUS)


def responses(filters: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's heat (patches, keypoints), and the places in the crop that it votes for (..., 2)."""
    outputs = (inputs @ filters.reshape(INPUTS, -1)).reshape(len(inputs), -1, 3)
    centres = patch_centres(math.isqrt(len(inputs)))[:, None]
    return outputs[..., 0].clip(0), centres + outputs[..., 1:].clip(-MAX_OFFSET, MAX_OFFSET)


def vote(
    heat: np.ndarray, votes: np.ndarray, distances: np.ndarray, blur: float, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the votes round each blurred heat map's peak, and the peak's height.

    `distances` (places, patches) are from each place where a peak may lie to each patch that votes.
    """
    nearness = np.exp(-((distances / blur) ** 2) / 2)
    blurred = (nearness / (nearness.sum(axis=1, keepdims=True) + 1e-9)) @ heat
    weights = heat**2 * np.exp(-((distances[blurred.argmax(axis=0)].T / radius) ** 2) / 2) + 1e-12
    return (weights[..., None] * votes).sum(axis=0) / weights.sum(axis=0)[:, None], blurred.max(axis=0)


@cache
def patch_distances(side: int) -> np.ndarray:
    """Return the distance between every two patches of a crop: (side², side²)."""
    return np.linalg.norm(patch_centres(side)[:, None] - patch_centres(side), axis=2)
