"""Refining keypoints to a pixel or so, by a cascade of linear regressors on the gradients round each one.

This is the supervised descent method of Xiong and De la Torre. Each stage describes a smaller window round a keypoint
by histograms of gradients, and moves it by a linear function of them. It works in an upright crop, at half the
network's resolution, and places are in those pixels from the crop's middle.

The cascade is run from several starts. Where they end together, the keypoint looks as it did in training, and it is
moved there. Where they stay apart, the cascade knows no better than the heat maps, and the keypoint stays.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from gmmex_core.keypoints.looks import PATCH_PIXELS
from gmmex_core.runtime.progress import Progress

PIXELS_IN_A_PATCH = PATCH_PIXELS // 2
CELL_SIZES = (6, 4, 3, 2)  # in pixels, at each stage
CELLS, ORIENTATIONS = 6, 8  # across a window, and round the circle
FEATURES = CELLS**2 * ORIENTATIONS + 1  # the last is a constant
CELL_OFFSETS = np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T - (CELLS - 1) / 2  # in cells
STARTS = 3.0 * np.array([(0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
AGREEMENT = 1.2  # the scatter of the ends, in pixels, at which a keypoint is moved half way
LEAST_CONTRAST = 3e-4  # a window's mean histogram is raised by this, so that noise is not amplified
LUMA = np.array([0.299, 0.587, 0.114], np.float32) / 255

_TRAINING_STARTS = 1000  # in all, unless there are more than half as many crops
_START_NOISE, _STAGE_NOISE = 3.5, 0.9  # in pixels
_RIDGE = 0.15


def brightness(pixels: np.ndarray) -> np.ndarray:
    """Return the square root of an RGB crop's luma at half its size, which evens out contrast in light and shade."""
    luma = pixels @ LUMA
    return np.sqrt((luma[::2, ::2] + luma[1::2, ::2] + luma[::2, 1::2] + luma[1::2, 1::2]) / 4)


def refine(regressors: np.ndarray, image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return keypoints (keypoints, 2) refined in a crop's `brightness`. They are in patches from its middle."""
    gradients, first = oriented_gradients(image), points * PIXELS_IN_A_PATCH
    places = first + STARTS[:, None]
    for cell, stage in zip(CELL_SIZES, regressors, strict=True):
        places = places + _moves(stage, _describe(gradients, places, cell))
    mean = places.mean(axis=0)
    variance = places.var(axis=0).sum(axis=1, keepdims=True)
    return (first + (mean - first) / (1 + (variance / AGREEMENT**2) ** 2)) / PIXELS_IN_A_PATCH


def fit_cascade(images: Sequence[np.ndarray], poses: np.ndarray, seed: int, progress: Progress) -> np.ndarray:
    """Fit the regressors, float32 (stages, keypoints, FEATURES, 2), to lead from random starts to the keypoints.

    `images` are upright crops' `brightness`, and `poses` their keypoints in patches, with NaN for the hidden.
    """
    random, targets = np.random.default_rng(seed), poses[:, None] * PIXELS_IN_A_PATCH
    shape = len(images), max(_TRAINING_STARTS // len(images), 2), poses.shape[1]
    noise = _START_NOISE * random.uniform(0.3, 1.5, (*shape, 1))
    places = np.nan_to_num(targets) + noise * random.normal(size=(*shape, 2))
    regressors = np.zeros((len(CELL_SIZES), poses.shape[1], FEATURES, 2), np.float32)
    for cell, stage in zip(CELL_SIZES, regressors, strict=True):
        progress.check()
        features = np.array(
            [_describe(oriented_gradients(image), starts, cell) for image, starts in zip(images, places, strict=True)]
        )
        for keypoint, shown in enumerate(~np.isnan(poses[..., 0].T)):
            if shown.any():
                wanted = targets[shown, :, keypoint] - places[shown, :, keypoint]
                stage[keypoint] = _ridge(features[shown, :, keypoint].reshape(-1, FEATURES), wanted.reshape(-1, 2))
        places += _moves(stage, features) + random.normal(0, _STAGE_NOISE, places.shape)
    return regressors


def _ridge(features: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the weights that give the wanted moves. The last feature's, the constant's, is not penalised."""
    penalties = np.r_[np.full(FEATURES - 1, _RIDGE * len(features)), 0]
    return np.linalg.solve(features.T @ features + np.diag(penalties), features.T @ wanted)


def _moves(stage: np.ndarray, features: np.ndarray) -> np.ndarray:
    return (features[..., None, :] @ stage)[..., 0, :]


def oriented_gradients(image: np.ndarray) -> np.ndarray:
    """Return the gradient's strength in each direction: (ORIENTATIONS, rows, columns). It falls to 0 at the next."""
    padded = np.pad(image, 1, mode="edge")
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    angles = np.linspace(0, 2 * np.pi, ORIENTATIONS, endpoint=False, dtype=np.float32)[:, None, None]
    along = np.cos(angles) * across + np.sin(angles) * down
    return np.maximum(along - np.cos(angles[1]) * np.sqrt(across**2 + down**2), 0)


@cache
def cell_pooling(length: int, cell: int) -> np.ndarray:
    """Return the matrix (length, length) that blurs a line with a triangle, from one cell's centre to the next."""
    distances = np.abs(np.arange(length) - np.arange(length)[:, None])
    return (np.maximum(cell - distances, 0) / cell**2).astype(np.float32)


def _describe(gradients: np.ndarray, places: np.ndarray, cell: int) -> np.ndarray:
    """Return the normalised histograms of a window round each place (..., 2), as float32 (..., FEATURES)."""
    length = gradients.shape[1]
    pooling = cell_pooling(length, cell)
    pooled = np.ascontiguousarray((pooling @ gradients @ pooling).transpose(1, 2, 0))
    histograms = _bilinear(pooled, places[..., None, :] + cell * CELL_OFFSETS + (length - 1) / 2)
    histograms = histograms.reshape(*places.shape[:-1], -1)
    features = np.ones((*places.shape[:-1], FEATURES), np.float32)
    features[..., :-1] = np.sqrt(histograms / (histograms.mean(axis=-1, keepdims=True) + LEAST_CONTRAST) + 0.01)
    return features


def _bilinear(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate a square image (rows, columns, channels) at places (..., 2). Its edge pixels repeat beyond it."""
    places = places.clip(0, len(image) - 1).astype(np.float32)
    corners = np.minimum(places.astype(int), len(image) - 2)
    x, y = corners[..., 0], corners[..., 1]
    shares = (places - corners).astype(np.float32)
    right, lower = shares[..., :1], shares[..., 1:]
    top, bottom = (image[row, x] * (1 - right) + image[row, x + 1] * right for row in (y, y + 1))
    return top * (1 - lower) + bottom * lower
