"""Second moments that depend only on the offset between two cells, so one estimate serves every shape.

Blocks are indexed [dy + REACH, dx + REACH], where (dy, dx) leads from a HOG cell to the other cell.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from gmmex_core.features.hog import mirror_channels
from gmmex_core.features.template import MAX_SIDE, Shape
from gmmex_core.parallel import thread_map

REACH = MAX_SIDE - 1
SPAN = 2 * REACH + 1
RIDGE = 0.01


def offsets_within(shapes: Iterable[Shape]) -> np.ndarray:
    """Which offsets these templates hold, as a (SPAN, SPAN) mask."""
    mask = np.zeros((SPAN, SPAN), bool)
    for rows, columns in shapes:
        mask[REACH - rows + 1 : REACH + rows, REACH - columns + 1 : REACH + columns] = True
    return mask


def lagged_sums(others: np.ndarray, cells: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Σ others[p + offset] cells[p]ᵀ over one map, for each offset in the mask: (offsets, a, b).

    With a gutter of zeros after each row, an offset is a shift of the flattened map: one matrix product.
    """
    lags = np.argwhere(offsets) - REACH
    gutter = ((0, 0), (0, int(np.abs(lags[:, 1]).max())), (0, 0))
    stride = cells.shape[1] + gutter[1][1]
    left, right = (np.pad(a, gutter).reshape(-1, a.shape[2]) for a in (others, cells))
    sums = np.empty((len(lags), left.shape[1], right.shape[1]), np.float32)
    for out, shift in zip(sums, lags @ (stride, 1), strict=True):
        count = max(len(left) - abs(shift), 0)
        np.matmul(left[max(shift, 0) :][:count].T, right[max(-shift, 0) :][:count], out=out)
    return sums


def pair_counts(maps: Iterable[np.ndarray]) -> np.ndarray:
    """How many pairs of cells the maps hold at each offset."""
    distance = np.abs(np.arange(SPAN) - REACH)
    counts = np.zeros((SPAN, SPAN))
    for cells in maps:
        counts += np.outer(np.maximum(cells.shape[0] - distance, 0), np.maximum(cells.shape[1] - distance, 0))
    return counts


def blended(prior: np.ndarray, weight: float, sums: np.ndarray, counts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Blocks in which the prior counts as `weight` pairs, and each offset has its own pair count."""
    blocks = prior.copy()
    blocks[offsets] = (weight * prior[offsets] + sums) / (weight + counts[offsets])[:, None, None]
    return blocks


def tiled(blocks: np.ndarray, shape: Shape) -> np.ndarray:
    """The block for every pair of a template's cells: (other cell, HOG cell, a, b)."""
    y, x = np.indices(shape).reshape(2, -1)
    return blocks[y[:, None] - y + REACH, x[:, None] - x + REACH]


@dataclass(frozen=True)
class CellStatistics:
    """The mean and covariance of HOG cells, the same for an image and its mirror image."""

    mean: np.ndarray  # (channels,)
    blocks: np.ndarray  # (SPAN, SPAN, channels, channels)

    def updated(self, maps: list[np.ndarray], weight: float, offsets: np.ndarray) -> "CellStatistics":
        """These statistics, worth `weight` cells, moved toward those of feature maps at the given offsets."""
        if not maps:
            return self
        counts = pair_counts(maps)
        total = sum(cells.sum(axis=(0, 1), dtype=np.float64) for cells in maps)
        mean = ((weight * self.mean + total) / (weight + counts[REACH, REACH])).astype(np.float32)
        mean = (mean + mirror_channels(mean)) / 2
        forward = offsets & (np.arange(SPAN * SPAN) >= SPAN * SPAN // 2).reshape(SPAN, SPAN)
        sums = sum(thread_map(lambda cells: lagged_sums(cells - mean, cells - mean, forward), maps), np.zeros(1))
        prior = self.blocks + np.outer(self.mean - mean, self.mean - mean)
        blocks = blended(prior, weight, sums, counts, forward)
        backward = offsets & ~forward
        blocks[backward] = blocks[::-1, ::-1][backward].swapaxes(-1, -2)
        return CellStatistics(mean, (blocks + mirror_channels(mirror_channels(blocks[:, ::-1]), -2)) / 2)

    def covariance(self, shape: Shape, *, neighbours_only: bool = False) -> np.ndarray:
        """The covariance of a flattened template, with the ridge. `neighbours_only` is the mask of Eq. 2."""
        blocks = self.blocks * offsets_within([(2, 2)])[..., None, None] if neighbours_only else self.blocks
        size = shape[0] * shape[1] * len(self.mean)
        return _with_ridge(tiled(blocks, shape).transpose(0, 2, 1, 3).reshape(size, size))


def _with_ridge(matrix: np.ndarray) -> np.ndarray:
    """Add the ridge, after clipping negative eigenvalues unless they are too small to matter.

    Eq. 2's mask makes the matrix indefinite, and separate pair counts can.
    """
    identity = np.eye(len(matrix), dtype=matrix.dtype)
    _, failed = scipy.linalg.lapack.spotrf((matrix + RIDGE / 10 * identity).T, overwrite_a=True, clean=False)
    if failed:
        values, vectors = np.linalg.eigh(matrix)
        negative = vectors[:, values < 0]
        matrix = matrix - (negative * values[values < 0]) @ negative.T
    return matrix + RIDGE * identity
