"""Large images in pieces, so that memory does not grow with them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gmmex_core.features.pyramid import BASE_CELL, LEVELS_PER_OCTAVE
from gmmex_core.features.template import MAX_SIDE
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

_OCTAVES = 2  # that one tiling serves; larger windows are left to larger tiles


@dataclass(frozen=True)
class ImageTile:
    """A window belongs to the tile whose core holds its centre, and whose scale_indices hold its level."""

    region: Box
    finest: int
    coarsest: float = math.inf
    core: Box = (-math.inf, -math.inf, math.inf, math.inf)
    share: float = 1.0  # of the image's windows
    beneath: int = 0  # scale_indices that its pyramid holds below the finest

    @property
    def depth(self) -> int:
        return self.finest - self.beneath

    @property
    def is_whole(self) -> bool:
        """Whether every window of the tile's pyramid belongs to it."""
        return self.coarsest == math.inf

    def barred(self, scale_indices: np.ndarray) -> np.ndarray:
        """What to add to the scores on these scale_indices: -inf on those that larger tiles serve."""
        return np.where(scale_indices > self.coarsest, -np.inf, 0)

    def owns(self, found: np.ndarray) -> np.ndarray:
        centres = (found[:, :2] + found[:, 2:]) / 2
        return np.asarray(((centres >= self.core[:2]) & (centres < self.core[2:])).all(axis=1))


def tiles_of(width: int, height: int, finest: int, cells: int = 384) -> Iterator[ImageTile]:
    """Every window down to scale_index `finest` lies whole in the tile that owns it. A usual photograph is one tile.

    A tile's core is `cells` across in its finest octave.
    """
    whole, share = (0.0, 0.0, float(width), float(height)), 1.0
    while True:
        octave = finest // LEVELS_PER_OCTAVE
        side = cells * BASE_CELL * 2.0**octave
        if max(width, side / 16) * max(height, side / 16) <= 2 * side * side:
            yield ImageTile(whole, finest, share=share)
            return
        coarsest = (octave + _OCTAVES) * LEVELS_PER_OCTAVE - 1
        margin = (MAX_SIDE / 2 + 1) * BASE_CELL * 2.0 ** (octave + _OCTAVES)
        xs, ys = (
            [-math.inf, *np.linspace(0, length, math.ceil(length / side) + 1)[1:-1].round().tolist(), math.inf]
            for length in (width, height)
        )
        for row, column in np.ndindex(len(ys) - 1, len(xs) - 1):
            core = xs[column], ys[row], xs[column + 1], ys[row + 1]
            region = boxes.intersection(boxes.grown(core, margin), whole)
            yield ImageTile(region, finest, coarsest, core, share / (len(xs) - 1) / (len(ys) - 1))
        finest, share = coarsest + 1, share / 4 ** ((coarsest + 1 - finest) / LEVELS_PER_OCTAVE)
