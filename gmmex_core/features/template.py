"""The grid of cells that stands for a user's box, and the features under it."""

import math
from dataclasses import dataclass

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.image_code import image_code
from gmmex_core.features.sampler import FeatureSampler, Grid
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.limits import FLAT_DEVIATION, box_fault

Shape = tuple[int, int]  # rows, columns

MAX_SIDE = 12  # cells
MAX_CELLS = 100
LARGEST_SHAPES = [(rows, min(MAX_SIDE, MAX_CELLS // rows)) for rows in range(1, MAX_SIDE + 1)]  # any other fits in one
_SMALLEST_CELL = 4  # pixels: enlarging more than twice adds no detail
_FEWEST_CELLS = 16


@dataclass(frozen=True)
class Template:
    """A grid of square cells with the box's centre and area, and about its proportions."""

    shape: Shape
    cell: float  # a cell's side, in pixels
    box: Box

    @classmethod
    def of(cls, box: Box, cells: int) -> "Template":
        """Return the template of about `cells` cells for a box, or of fewer if the box has too few pixels.

        Raises `GmmexError` if the box is too small or too thin.
        """
        if fault := box_fault(box):
            raise GmmexError(fault)
        width, height = boxes.extent(box)
        aspect = max(width, height) / min(width, height)
        cells = round(min(cells, max(_FEWEST_CELLS, boxes.area(box) / _SMALLEST_CELL**2)))
        short, long = min(_shapes(cells), key=lambda shape: abs(math.log(shape[1] / shape[0] / aspect)))
        shape = (short, long) if width >= height else (long, short)
        return cls(shape, math.sqrt(boxes.area(box) / (short * long)), box)

    @classmethod
    def square(cls, box: Box, cells: int) -> "Template":
        """Return the template of exactly this many cells, for a square box."""
        side = round(math.sqrt(cells))
        return cls((side, side), boxes.size(box) / side, box)

    @property
    def extent(self) -> tuple[float, float]:
        """The box's width and height in cells. Matches are reported in these proportions."""
        width, height = boxes.extent(self.box)
        return width / self.cell, height / self.cell

    def describe(self, sampler: FeatureSampler) -> tuple[np.ndarray, np.ndarray]:
        """Return the features (rows, columns, channels) under the template, and its image code (4 rows, 4 columns)."""
        grid = Grid.centred(boxes.centre(self.box), self.cell, self.shape)
        patch = sampler.grey_levels(grid)
        if patch.std() < FLAT_DEVIATION:
            raise GmmexError("the box holds one flat tone, with no edge to learn")
        return sampler.features(grid), image_code(patch)


def _shapes(cells: int) -> list[Shape]:
    """Return a few (short, long) shapes of about this area. They are few so that parts can share their matrices."""
    side = round(math.sqrt(cells))
    shapes = [(short, min(MAX_SIDE, round(side * side / short))) for short in range(2, side + 1)]
    return [(short, min(long, MAX_CELLS // short)) for short, long in shapes] + [(2, MAX_SIDE)]
