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
_MAPS = 128  # feature maps sampled from a collection
_MAPS_PER_PHOTO = 4
_MAP_SIDE = 32  # cells
_SAMPLE_PHOTOGRAPHS = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "rocket")


@dataclass(frozen=True)
class Background:
    cells: CellStatistics
    pixels: np.ndarray  # (SPAN, SPAN, a cell's 64 pixels, channels)

    @staticmethod
    @cache
    def generic(feature_map: FeatureMap) -> "Background":
        """A feature map's statistics for photographs in general."""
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
        blocks, pixels = self.cells.blocks.astype(np.float16), self.pixels.astype(np.float16)
        np.savez_compressed(file, mean=self.cells.mean, blocks=blocks, pixels=pixels)

    @classmethod
    def estimate(cls, feature_map: FeatureMap, photos: Sequence[Photo], seed: int, progress: Progress) -> "Background":
        """Statistics for every template shape, from all these photographs and nothing else."""
        channels = feature_map.channels
        blocks, pixels = (
            np.zeros((SPAN, SPAN, rows, channels), np.float32) for rows in (channels, PICTURE_CELL * PICTURE_CELL)
        )
        nothing = cls(CellStatistics(feature_map, np.zeros(channels, np.float32), blocks), pixels)
        return nothing._updated(_sample(feature_map, photos, 2 * len(photos), seed, progress), 1, LARGEST_SHAPES)

    def adapted(self, photos: Sequence[Photo], shapes: Sequence[Shape], seed: int, progress: Progress) -> "Background":
        """These statistics moved toward a collection's own, the further the more of it there is."""
        return self._updated(_sample(self.feature_map, photos, _MAPS, seed, progress), _PRIOR_CELLS, shapes)

    def adapted_cells(self, photos: Sequence[Photo], seed: int, progress: Progress) -> CellStatistics:
        """The `cells` that `adapted` would give for any shape, at a fraction of its cost."""
        maps = [features for features, _ in _sample(self.feature_map, photos, _MAPS, seed, progress)]
        return self.cells.updated(maps, _PRIOR_CELLS, offsets_within(LARGEST_SHAPES))

    def _updated(
        self, samples: list[tuple[np.ndarray, np.ndarray]], weight: float, shapes: Sequence[Shape]
    ) -> "Background":
        offsets = offsets_within(shapes)
        maps = [features for features, _ in samples]
        cells = self.cells.updated(maps, weight, offsets)
        each = thread_map(lambda sample: lagged_sums(sample[1], sample[0] - cells.mean, offsets), samples)
        pixels = blended(self.pixels, weight, sum(each, np.zeros(1)), pair_counts(maps), offsets)
        mirrored = pixels.reshape(SPAN, SPAN, PICTURE_CELL, PICTURE_CELL, -1)[:, ::-1, :, ::-1].reshape(pixels.shape)
        return Background(cells, (pixels + self.feature_map.mirror_channels(mirrored)) / 2)

    def mean(self, shape: Shape) -> np.ndarray:
        """μₓ, flattened."""
        return np.tile(self.cells.mean, shape[0] * shape[1])

    def whitener(self, shape: Shape, extra_ridge: float = 0.0) -> Whitener:
        """The whitener for windows of this shape."""
        return Whitener(self.mean(shape), self.cells.covariance(shape), extra_ridge)

    def code_covariance(self, shape: Shape) -> np.ndarray:
        """Σʳˣ: (16 code values a cell, features a cell). The code's own mean is zero."""
        rows, columns = shape
        sheet = self.pixels.reshape(SPAN, SPAN, PICTURE_CELL, PICTURE_CELL, -1).transpose(4, 0, 2, 1, 3)
        sheet = sheet.reshape(-1, SPAN * PICTURE_CELL, SPAN * PICTURE_CELL)
        codes = []
        for y, x in np.ndindex(shape):
            top, left = (SPAN // 2 - y) * PICTURE_CELL, (SPAN // 2 - x) * PICTURE_CELL
            codes.append(centred_code(sheet[:, top : top + rows * PICTURE_CELL, left : left + columns * PICTURE_CELL]))
        return np.concatenate(codes).reshape(rows * columns * self.feature_map.channels, -1).T


def _sample(
    feature_map: FeatureMap, photos: Sequence[Photo], count: int, seed: int, progress: Progress
) -> list[tuple[np.ndarray, np.ndarray]]:
    """About `count` random crops at random scales: their features, and each cell's grey pixels."""
    chosen = np.random.default_rng(seed).permutation(len(photos))[:count]
    each = min(_MAPS_PER_PHOTO, count // max(len(chosen), 1))

    def crops(index: int) -> list[tuple[np.ndarray, np.ndarray]]:
        photo, random = photos[index], np.random.default_rng([seed, index])
        octaves = math.log2(min(photo.width, photo.height) / (feature_map.stride * (MAX_SIDE + 4)))
        if octaves < -1:
            return []
        sampler, found = feature_map.sampler(photo), []
        for _ in range(each):
            cell = feature_map.stride * 2 ** random.uniform(min(0, octaves), octaves)
            rows, columns = (min(_MAP_SIDE, int(side / cell) - 2) for side in (photo.height, photo.width))
            x = random.uniform(cell, photo.width - (columns + 1) * cell + 1e-6)
            y = random.uniform(cell, photo.height - (rows + 1) * cell + 1e-6)
            tones = sampler.grey_levels(grid := Grid(x, y, cell, rows, columns))
            tones = (tones - tones.mean()) / (tones.std() + 1)
            tones = tones.reshape(rows, PICTURE_CELL, columns, PICTURE_CELL).swapaxes(1, 2).reshape(rows, columns, -1)
            found.append((sampler.features(grid), tones))
        return found

    samples = []
    for done, found in enumerate(thread_map(crops, chosen.tolist())):
        progress.report("Measuring the background", done / len(chosen))
        samples += found
    return samples
