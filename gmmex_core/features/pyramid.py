"""The features of a region of an image at a series of scales.

The level with scale index k has cells of 8 · 2^(k/5) pixels, whatever the feature map. A pyramid
stores its levels coarsest first, and a level does not depend on the others. A shallow pyramid is therefore
a prefix of a deep one, which is what lets a cache serve both.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.sampler import FeatureSampler, Grid
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.runtime.compiled import kernel
from gmmex_core.runtime.parallel import thread_map

LEVELS_PER_OCTAVE = 5
BASE_CELL = 8  # pixels across a cell at scale index 0
MARGIN = 1  # cells beyond the region, so that a window may hang over its edge
_BAND = 1 << 15  # cells that are made at once, which bounds the pixels held
_PARALLEL_CELLS = 100_000  # cells, from which a pyramid is worth making on every core

LEVEL = np.dtype(
    [
        ("scale_index", np.int64),
        ("start", np.int64),  # of its first cell, among all the pyramid's cells
        ("rows", np.int64),
        ("columns", np.int64),
        ("x", np.float64),  # of its first cell's corner, in pixels
        ("y", np.float64),
        ("cell", np.float64),  # a cell's side, in pixels
    ]
)


def scale_index_of(cell: float) -> float:
    """Return the scale index, not rounded, at which cells are this many pixels across."""
    return LEVELS_PER_OCTAVE * math.log2(cell / BASE_CELL)


@lru_cache(maxsize=4096)
def plan_levels(region: Box, finest: int) -> np.ndarray:
    """Return the LEVELs of a region, each centred on it, from about two cells across down to scale index `finest`."""
    width, height = boxes.extent(region)
    x, y = boxes.centre(region)
    levels = []
    start = 0
    for scale_index in range(math.floor(scale_index_of(max(width, height) / 2)), finest - 1, -1):
        cell = BASE_CELL * 2 ** (scale_index / LEVELS_PER_OCTAVE)
        rows, columns = round(height / cell) + 2 * MARGIN, round(width / cell) + 2 * MARGIN
        levels.append((scale_index, start, rows, columns, x - columns * cell / 2, y - rows * cell / 2, cell))
        start += rows * columns
    return np.array(levels, LEVEL)


def cell_count(levels: np.ndarray) -> int:
    """Return the number of cells on all these levels."""
    return int(levels["rows"] @ levels["columns"])


@dataclass(frozen=True)
class Pyramid:
    """The levels of one region, with all their cells in one array."""

    feature_map: FeatureMap
    levels: np.ndarray  # of LEVEL
    cells: np.ndarray  # uint8 (cells, channels), in steps of the feature map's quantum

    @classmethod
    def build(cls, feature_map: FeatureMap, sampler: FeatureSampler, levels: np.ndarray) -> "Pyramid":
        """Compute these levels, a band of rows at a time."""
        cells = np.empty((cell_count(levels), feature_map.channels), np.uint8)

        def fill(band: tuple[tuple, int, int]) -> None:
            (_, start, rows, columns, x, y, cell), first, last = band
            # A cell can depend on pixels beyond its feature map's border, so bands overlap by a row.
            top, bottom = max(first - 1, 0), min(last + 1, rows)
            features = sampler.features(Grid(x, y + top * cell, cell, bottom - top, columns))
            out = cells[start + first * columns : start + last * columns]
            _quantise(features[first - top : last - top].reshape(-1), np.float32(feature_map.quantum), out.reshape(-1))

        bands = []
        for level in levels.tolist():
            rows, columns = level[2:4]
            height = max(_BAND // columns, 48)
            bands += [(level, first, min(first + height, rows)) for first in range(0, rows, height)]
        if len(cells) > _PARALLEL_CELLS:
            fill(bands.pop(0))  # the coarsest makes the raster's smaller copies, which threads then only read
            list(thread_map(fill, bands, uses_blas=False))
        else:
            list(map(fill, bands))
        return cls(feature_map, levels, cells)


@kernel
def _quantise(features: np.ndarray, quantum: np.float32, out: np.ndarray) -> None:
    """Write each feature to `out` as the nearest number of steps of `quantum`."""
    for i in range(len(features)):
        out[i] = np.uint8(np.int32(features[i] / quantum + np.float32(0.5)))
