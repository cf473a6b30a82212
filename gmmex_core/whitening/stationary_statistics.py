"""Covariances that depend only on the offset between two cells, so that one estimate serves every template shape.

Blocks are indexed [dy + MAX_OFFSET, dx + MAX_OFFSET], where (dy, dx) leads from a feature cell to the other cell.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.template import MAX_SIDE, Shape
from gmmex_core.runtime.parallel import thread_map

MAX_OFFSET = MAX_SIDE - 1
SPAN = 2 * MAX_OFFSET + 1
RIDGE = 0.01


def offsets_within(shapes: Iterable[Shape]) -> np.ndarray:
    """Return a (SPAN, SPAN) mask of the offsets between cells that templates of these shapes hold."""
    mask = np.zeros((SPAN, SPAN), bool)
    for rows, columns in shapes:
        mask[MAX_OFFSET - rows + 1 : MAX_OFFSET + rows, MAX_OFFSET - columns + 1 : MAX_OFFSET + columns] = True
    return mask


def lagged_sums(others: np.ndarray, cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return Σ others[p + offset] cells[p]ᵀ over one map, for each offset in the mask, as (offsets, a, b).

    `others` is (rows, columns, a), and `cells` is (rows, columns, b).

    With a gutter of zeros after each row, an offset is a shift of the flattened map: one matrix product.
    """
    lags = np.argwhere(offsets) - MAX_OFFSET
    gutter = ((0, 0), (0, int(np.abs(lags[:, 1]).max())), (0, 0))
    stride = cells.shape[1] + gutter[1][1]
    left, right = (np.pad(a, gutter).reshape(-1, a.shape[2]) for a in (others, cells))
    sums = np.empty((len(lags), left.shape[1], right.shape[1]), np.float32)
    for out, shift in zip(sums, lags @ (stride, 1), strict=True):
        count = max(len(left) - abs(shift), 0)
        np.matmul(left[max(shift, 0) :][:count].T, right[max(-shift, 0) :][:count], out=out)
    return sums


def pair_counts(maps: Iterable[np.ndarray]) -> np.ndarray:
    """Return (SPAN, SPAN): how many pairs of cells the maps hold at each offset."""
    distance = np.abs(np.arange(SPAN) - MAX_OFFSET)
    counts = np.zeros((SPAN, SPAN))
    for cells in maps:
        counts += np.outer(np.maximum(cells.shape[0] - distance, 0), np.maximum(cells.shape[1] - distance, 0))
    return counts


def blended(prior: np.ndarray, weight: float, sums: np.ndarray, counts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the average of prior blocks, worth `weight` pairs, and `lagged_sums` over `counts` pairs.

    Blocks outside the mask `offsets` stay as they are.
    """
    blocks = prior.copy()
    blocks[offsets] = (weight * prior[offsets] + sums) / (weight + counts[offsets])[:, None, None]
    return blocks


def tiled(blocks: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the block for every pair of a template's cells, as (other cell, feature cell, a, b)."""
    y, x = np.indices(shape).reshape(2, -1)
    return blocks[y[:, None] - y + MAX_OFFSET, x[:, None] - x + MAX_OFFSET]


@dataclass(frozen=True)
class CellStatistics:
    """The mean and covariance of a feature map's cells, the same for an image and its mirror image."""

    feature_map: FeatureMap
    mean: np.ndarray  # (channels,)
    blocks: np.ndarray  # (SPAN, SPAN, channels, channels)

    def updated(self, maps: list[np.ndarray], weight: float, offsets: np.ndarray) -> "CellStatistics":
        """Return these statistics, worth `weight` cells, averaged with those of some maps at the offsets of a mask."""
        if not maps:
            return self
        counts = pair_counts(maps)
        total = sum(cells.sum(axis=(0, 1), dtype=np.float64) for cells in maps)
        mean = ((weight * self.mean + total) / (weight + counts[MAX_OFFSET, MAX_OFFSET])).astype(np.float32)
        mean = (mean + self.feature_map.mirror_channels(mean)) / 2
        # The block at an offset is the transpose of that at its opposite, so only half are measured.
        forward = offsets & (np.arange(SPAN * SPAN) >= SPAN * SPAN // 2).reshape(SPAN, SPAN)
        sums = sum(thread_map(lambda cells: lagged_sums(cells - mean, cells - mean, forward), maps), np.zeros(1))
        prior = self.blocks + np.outer(self.mean - mean, self.mean - mean)
        blocks = blended(prior, weight, sums, counts, forward)
        backward = offsets & ~forward
        blocks[backward] = blocks[::-1, ::-1][backward].swapaxes(-1, -2)
        mirrored = self.feature_map.mirror_channels(self.feature_map.mirror_channels(blocks[:, ::-1]), -2)
        return CellStatistics(self.feature_map, mean, (blocks + mirrored) / 2)

    def covariance(self, shape: Shape, *, neighbours_only: bool = False) -> np.ndarray:
        """Return the covariance (d, d) of a flattened template, with the ridge.

        `neighbours_only` applies the mask of Eq. 2, which keeps only the blocks between adjacent cells.
        """
        blocks = self.blocks * offsets_within([(2, 2)])[..., None, None] if neighbours_only else self.blocks
        size = shape[0] * shape[1] * len(self.mean)
        return _with_ridge(tiled(blocks, shape).transpose(0, 2, 1, 3).reshape(size, size))


def _with_ridge(matrix: np.ndarray) -> np.ndarray:
    """Add the ridge, after clipping negative eigenvalues unless they are too small to matter.

    Eq. 2's mask makes the matrix indefinite. So can giving each offset its own count of pairs.
    """
    identity = np.eye(len(matrix), dtype=matrix.dtype)
    _, failed = scipy.linalg.lapack.spotrf((matrix + RIDGE / 10 * identity).T, overwrite_a=True, clean=False)
    if failed:
        values, vectors = np.linalg.eigh(matrix)
        negative = vectors[:, values < 0]
        matrix = matrix - (negative * values[values < 0]) @ negative.T
    return matrix + RIDGE * identity
