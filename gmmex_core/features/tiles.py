"""Dividing a large image into overlapping tiles, so that the memory of a scan does not grow with the image."""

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
    """A region of an image, and a range of pyramid levels, that are scanned together.

    A window belongs to the one tile whose core holds its centre and whose range holds its level.
    """

    region: Box  # the core and a margin, within the image
    finest: int  # the range of scale indices, with both ends included
    coarsest: float = math.inf
    core: Box = (-math.inf, -math.inf, math.inf, math.inf)
    share: float = 1.0  # of the image's windows
    extra_levels: int = 0  # that its pyramid holds below the finest, for a detector's parts

    @property
    def depth(self) -> int:
        """The scale index of the last level of the tile's pyramid."""
        return self.finest - self.extra_levels

    @property
    def is_whole(self) -> bool:
        """Whether every window of the tile's pyramid belongs to it."""
        return self.coarsest == math.inf

    def level_mask(self, scale_indices: np.ndarray) -> np.ndarray:
        """Return what to add to the scores on each level: -inf on those that larger tiles serve, and otherwise zero."""
        return np.where(scale_indices > self.coarsest, -np.inf, 0)

    def owns(self, found: np.ndarray) -> np.ndarray:
        """Return which boxes (n, 4) have their centre in the tile's core."""
        centres = (found[:, :2] + found[:, 2:]) / 2
        return np.asarray(((centres >= self.core[:2]) & (centres < self.core[2:])).all(axis=1))


def tiles_of(width: int, height: int, finest: int, cells: int = 384) -> Iterator[ImageTile]:
    """Yield the tiles of an image, so that every window down to scale index `finest` lies whole in its own tile.

    A tile's core is at most `cells` across in its finest octave. A usual photograph is one tile.
    """
    whole = (0.0, 0.0, float(width), float(height))
    share = 1.0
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
        share /= 4 ** ((coarsest + 1 - finest) / LEVELS_PER_OCTAVE)
        finest = coarsest + 1
