"""The background model: the statistics of all features, and how they covary with the pixels beneath them.

The covariance with pixels is stationary, while the image code is not: it is centred by patch and wraps at
the edge. Both steps are linear, so they are applied afterwards, which gives Σʳˣ for any shape.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import IO

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.image_code import PICTURE_CELL, centred_code
from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import Grid
from gmmex_core.features.template import LARGEST_SHAPES, MAX_SIDE, Shape
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.stationary_statistics import (
    SPAN,
    CellStatistics,
    blended,
    lagged_sums,
    offsets_within,
    pair_counts,
)
from gmmex_core.whitening.whitener import Whitener

_PRIOR_CELLS = 20_000  # what the generic statistics are worth beside a collection's own
_CROPS = 128  # sampled from a collection
_CROPS_PER_PHOTO = 4
_CROP_SIDE = 32  # cells
_SAMPLE_PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")


@dataclass(frozen=True)
class Background:
    """The statistics of images in general: of their features, and of those with the grey pixels near them."""

    cells: CellStatistics
    pixels: np.ndarray  # their covariance at each offset: (SPAN, SPAN, a cell's 64 pixels, channels)

    @staticmethod
    @cache
    def generic(feature_map: FeatureMap) -> "Background":
        """Return a feature map's statistics for photographs in general, from its file or from sample photographs."""
        if feature_map.background_file is None:
            from skimage import data

            photos = Photo.of_each([getattr(data, name)() for name in _SAMPLE_PHOTOGRAPHS] * 8)
            return Background.estimate(feature_map, photos, 0, Progress())
        with np.load(feature_map.background_file) as file:
            mean, blocks, pixels = (file[key].astype(np.float32) for key in ("mean", "blocks", "pixels"))
        return Background(CellStatistics(feature_map, mean, blocks), pixels)

    @property
    def feature_map(self) -> FeatureMap:
        return self.cells.feature_map

    def save(self, file: IO[bytes]) -> None:
        """Write the statistics as a feature map's `background_file`."""
        blocks, pixels = self.cells.blocks.astype(np.float16), self.pixels.astype(np.float16)
        np.savez_compressed(file, mean=self.cells.mean, blocks=blocks, pixels=pixels)

    @classmethod
    def estimate(cls, feature_map: FeatureMap, photos: Sequence[Photo], seed: int, progress: Progress) -> "Background":
        """Estimate statistics for every template shape, from all these photographs and no prior."""
        channels = feature_map.channels
        blocks, pixels = (
            np.zeros((SPAN, SPAN, rows, channels), np.float32) for rows in (channels, PICTURE_CELL * PICTURE_CELL)
        )
        empty = cls(CellStatistics(feature_map, np.zeros(channels, np.float32), blocks), pixels)
        return empty._updated(_sample_crops(feature_map, photos, 2 * len(photos), seed, progress), 1, LARGEST_SHAPES)

    def adapted(self, photos: Sequence[Photo], shapes: Sequence[Shape], seed: int, progress: Progress) -> "Background":
        """Return these statistics moved toward a collection's own, the further the more of it there is.

        Only the offsets that templates of these shapes hold are updated.
        """
        return self._updated(_sample_crops(self.feature_map, photos, _CROPS, seed, progress), _PRIOR_CELLS, shapes)

    def adapted_cells(self, photos: Sequence[Photo], seed: int, progress: Progress) -> CellStatistics:
        """Return the `cells` that `adapted` would give for any shape, at a fraction of its cost."""
        maps = [features for features, _ in _sample_crops(self.feature_map, photos, _CROPS, seed, progress)]
        return self.cells.updated(maps, _PRIOR_CELLS, offsets_within(LARGEST_SHAPES))

    def _updated(
        self, samples: list[tuple[np.ndarray, np.ndarray]], weight: float, shapes: Sequence[Shape]
    ) -> "Background":
        """Return these statistics, worth `weight` cells, averaged with those of crops from `_sample_crops`."""
        offsets = offsets_within(shapes)
        maps = [features for features, _ in samples]
        cells = self.cells.updated(maps, weight, offsets)
        crop_sums = thread_map(lambda sample: lagged_sums(sample[1], sample[0] - cells.mean, offsets), samples)
        pixels = blended(self.pixels, weight, sum(crop_sums, np.zeros(1)), pair_counts(maps), offsets)
        mirrored = pixels.reshape(SPAN, SPAN, PICTURE_CELL, PICTURE_CELL, -1)[:, ::-1, :, ::-1].reshape(pixels.shape)
        return Background(cells, (pixels + self.feature_map.mirror_channels(mirrored)) / 2)

    def mean(self, shape: Shape) -> np.ndarray:
        """Return μₓ, the mean of a flattened window of this shape."""
        return np.tile(self.cells.mean, shape[0] * shape[1])

    def whitener(self, shape: Shape, extra_ridge: float = 0.0) -> Whitener:
        """Return the whitener for windows of this shape."""
        return Whitener(self.mean(shape), self.cells.covariance(shape), extra_ridge)

    def code_covariance(self, shape: Shape) -> np.ndarray:
        """Return Σʳˣ, the covariance of a window's image code with its features, as (16 · cells, channels · cells).

        The code's own mean is zero.
        """
        rows, columns = shape
        images = self.pixels.reshape(SPAN, SPAN, PICTURE_CELL, PICTURE_CELL, -1).transpose(4, 0, 2, 1, 3)
        images = images.reshape(-1, SPAN * PICTURE_CELL, SPAN * PICTURE_CELL)
        codes = []
        for y, x in np.ndindex(shape):
            top, left = (SPAN // 2 - y) * PICTURE_CELL, (SPAN // 2 - x) * PICTURE_CELL
            codes.append(centred_code(images[:, top : top + rows * PICTURE_CELL, left : left + columns * PICTURE_CELL]))
        return np.concatenate(codes).reshape(rows * columns * self.feature_map.channels, -1).T


def _sample_crops(
    feature_map: FeatureMap, photos: Sequence[Photo], count: int, seed: int, progress: Progress
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return about `count` random crops at random scales, each as its features and its grey pixels.

    Both are (rows, columns, values in a cell). The pixels are normalised for the crop's brightness and contrast.
    """
    chosen = np.random.default_rng(seed).permutation(len(photos))[:count]
    per_photo = min(_CROPS_PER_PHOTO, count // max(len(chosen), 1))

    def crops(index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        photo = photos[index]
        random = np.random.default_rng([seed, index])
        native_cell = feature_map.native_cell(photo)
        octaves = math.log2(min(photo.width, photo.height) / (native_cell * (MAX_SIDE + 4)))
        if octaves < -1:
            return []
        sampler = feature_map.sampler(photo)
        found = []
        for _ in range(per_photo):
            cell = native_cell * 2 ** random.uniform(min(0, octaves), octaves)
            rows, columns = (min(_CROP_SIDE, int(side / cell) - 2) for side in (photo.height, photo.width))
            x = random.uniform(cell, photo.width - (columns + 1) * cell + 1e-6)
            y = random.uniform(cell, photo.height - (rows + 1) * cell + 1e-6)
            grid = Grid(x, y, cell, rows, columns)
            grey = sampler.grey_levels(grid)
            grey = (grey - grey.mean()) / (grey.std() + 1)
            grey = grey.reshape(rows, PICTURE_CELL, columns, PICTURE_CELL).swapaxes(1, 2).reshape(rows, columns, -1)
            found.append((sampler.features(grid), grey))
        return found

    samples = []
    for done, found in enumerate(thread_map(crops, chosen.tolist())):
        progress.report("Measuring the background", done / len(chosen))
        samples += found
    return samples
