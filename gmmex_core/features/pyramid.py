"""HOG of a region of an image at a ladder of scales.

Rung k of the ladder has cells of 8 · 2^(k/5) pixels, so a negative rung enlarges the image. A pyramid
stores its levels coarsest first, and a level does not depend on the others. A shallow pyramid is therefore
a prefix of a deep one, which is what lets a cache serve both.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.compiled import kernel
from gmmex_core.features.hog import CELL, CHANNELS, hog_of_packed
from gmmex_core.features.raster import Raster
from gmmex_core.parallel import thread_map

RUNGS_PER_OCTAVE = 5
QUANTUM = np.float32(1 / 360)  # features are below 0.71, and are kept as bytes
MARGIN = 1  # cells beyond the region, so that a window may hang over its edge
_BAND = 1 << 15  # cells that are made at once, which bounds the pixels held
_SHARED = 100_000  # cells, from which a pyramid is worth making on every core

LEVEL = np.dtype(
    [
        ("rung", np.int64),
        ("start", np.int64),  # of its first cell, among all the pyramid's cells
        ("rows", np.int64),
        ("columns", np.int64),
        ("x", np.float64),  # of its first cell's corner, in pixels
        ("y", np.float64),
        ("cell", np.float64),  # a cell's side, in pixels
    ]
)


def rung_of(cell: float) -> float:
    """Where cells of this many pixels lie on the ladder."""
    return RUNGS_PER_OCTAVE * math.log2(cell / CELL)


@lru_cache(maxsize=4096)
def plan(region: Box, finest: int) -> np.ndarray:
    """The levels of `region`, from about two cells across down to rung `finest`, each centred on it."""
    width, height = boxes.extent(region)
    x, y = boxes.centre(region)
    levels, start = [], 0
    for rung in range(math.floor(rung_of(max(width, height) / 2)), finest - 1, -1):
        cell = CELL * 2 ** (rung / RUNGS_PER_OCTAVE)
        rows, columns = round(height / cell) + 2 * MARGIN, round(width / cell) + 2 * MARGIN
        levels.append((rung, start, rows, columns, x - columns * cell / 2, y - rows * cell / 2, cell))
        start += rows * columns
    return np.array(levels, LEVEL)


def cell_count(levels: np.ndarray) -> int:
    return int(levels["rows"] @ levels["columns"])


def grid_pixels(raster: Raster, x: float, y: float, cell: float, rows: int, columns: int) -> np.ndarray:
    """The packed pixels under a grid of cells, with the ring of cells that HOG drops."""
    box = boxes.grown((x, y, x + columns * cell, y + rows * cell), cell)
    return raster.resample(box, (columns + 2) * CELL, (rows + 2) * CELL)


@dataclass(frozen=True)
class Pyramid:
    levels: np.ndarray  # of LEVEL
    cells: np.ndarray  # uint8 (cells, channels), in steps of QUANTUM

    @classmethod
    def build(cls, raster: Raster, levels: np.ndarray) -> "Pyramid":
        cells = np.empty((cell_count(levels), CHANNELS), np.uint8)

        def fill(piece: tuple[tuple, int, int]) -> None:
            (_, start, rows, columns, x, y, cell), first, last = piece
            # A cell depends on pixels beyond the ring that HOG drops, so bands overlap by a row.
            top, bottom = max(first - 1, 0), min(last + 1, rows)
            features = hog_of_packed(grid_pixels(raster, x, y + top * cell, cell, bottom - top, columns))
            out = cells[start + first * columns : start + last * columns]
            _quantise(features[first - top : last - top].reshape(-1), out.reshape(-1))

        bands = []
        for level in levels.tolist():
            rows, height = level[2], max(_BAND // level[3], 48)
            bands += [(level, first, min(first + height, rows)) for first in range(0, rows, height)]
        if len(cells) > _SHARED:
            fill(bands.pop(0))  # the coarsest makes the raster's smaller copies, which threads then only read
            list(thread_map(fill, bands, uses_blas=False))
        else:
            list(map(fill, bands))
        return cls(levels, cells)


@kernel
def _quantise(features: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(features)):
        out[i] = np.uint8(np.int32(features[i] / QUANTUM + np.float32(0.5)))
