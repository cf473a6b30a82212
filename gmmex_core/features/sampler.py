"""The one path from a place in a photograph to its features."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from gmmex_core.features.image_code import PICTURE_CELL
from gmmex_core.features.raster import Raster, grey
from gmmex_core.geometry import boxes

if TYPE_CHECKING:
    from gmmex_core.features.feature_map import LocalFeatureMap
    from gmmex_core.features.photo import Photo


class Grid(NamedTuple):
    """A grid of square cells over an image. `x`, `y` and `cell` are its corner and a cell's side, in pixels."""

    x: float
    y: float
    cell: float
    rows: int
    columns: int

    @classmethod
    def centred(cls, centre: tuple[float, float], cell: float, shape: tuple[int, int]) -> "Grid":
        """Return the grid of this many rows and columns whose middle is at `centre`."""
        rows, columns = shape
        return cls(centre[0] - columns * cell / 2, centre[1] - rows * cell / 2, cell, rows, columns)

    @property
    def box(self) -> boxes.Box:
        return self.x, self.y, self.x + self.columns * self.cell, self.y + self.rows * self.cell


class FeatureSampler(ABC):
    """Gives one photograph's features on any grid. Its pixels are decoded once, and only if they are needed."""

    def __init__(self, photo: "Photo") -> None:
        self.photo = photo

    @cached_property
    def raster(self) -> Raster:
        return self.photo.raster()

    @abstractmethod
    def features(self, grid: Grid, angle: float = 0.0) -> np.ndarray:
        """Return a grid's features as float32 (rows, columns, channels).

        The image is first rotated about the grid's centre, anticlockwise by `angle` degrees.
        """

    def grey_levels(self, grid: Grid) -> np.ndarray:
        """Return the luma under a grid, from 0 to 255, with `PICTURE_CELL` pixels across each cell."""
        return grey(self.pixels(grid, PICTURE_CELL, 1))[PICTURE_CELL:-PICTURE_CELL, PICTURE_CELL:-PICTURE_CELL]

    def pixels(self, grid: Grid, stride: int, border: int, angle: float = 0.0) -> np.ndarray:
        """Return the packed pixels under a grid and `border` more cells on each side, with `stride` across a cell."""
        width, height = (grid.columns + 2 * border) * stride, (grid.rows + 2 * border) * stride
        if angle % 360 == 0:
            return self.raster.resample(boxes.grown(grid.box, border * grid.cell), width, height)
        side = 2 * math.ceil(math.hypot(width, height) / 2 + 2)
        length = side * grid.cell / stride
        patch = self.raster.resample(boxes.around(*boxes.centre(grid.box), length, length), side, side)
        rotated = Image.frombytes("RGBX", (side, side), patch.tobytes()).rotate(angle, Image.Resampling.BICUBIC)
        cut = rotated.crop(((side - width) // 2, (side - height) // 2, (side + width) // 2, (side + height) // 2))
        return np.frombuffer(bytearray(cut.tobytes()), np.uint32).reshape(height, width)


class PixelSampler(FeatureSampler):
    """Describes a grid by resizing the pixels under it."""

    def __init__(self, photo: "Photo", feature_map: "LocalFeatureMap") -> None:
        super().__init__(photo)
        self._feature_map = feature_map

    def features(self, grid: Grid, angle: float = 0.0) -> np.ndarray:
        feature_map = self._feature_map
        return feature_map.describe(self.pixels(grid, feature_map.stride, feature_map.border, angle))
