"""The network's features as a feature map, so that templates and parts can be trained on them.

The network sees context far beyond a crop, so a grid is never described from its own pixels. It is interpolated from
the photograph's cached patch map, at the zoom that suits its cells. Pyramid levels cost no further pass of the network.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import gmmex_resources
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.patch_maps import PatchMap
from gmmex_core.features.pretrained.pooling import box_means, integral_image
from gmmex_core.features.sampler import FeatureSampler, Grid

if TYPE_CHECKING:
    from gmmex_core.features.photo import Photo

_CHANNELS = 32  # the first principal components: a template's covariance grows with the square of their number
_LEAST_PATCHES = 0.25  # across a cell, below which the next zoom is used
_FURTHEST_ZOOM = 1


class PretrainedMap(FeatureMap):
    """DINOv2-small's features. They hardly change when an image is flipped, so each channel is its own mirror image."""

    key = f"{patch_maps.KEY}-32"
    channels = _CHANNELS
    stride = 14
    mirror_order = np.arange(_CHANNELS)
    background_file: Path | None = gmmex_resources.PRETRAINED_BACKGROUND
    needs_network = True
    predicts_pixels = False

    # A feature is middle + scale · component, from 0 to `largest`. The scale suits the ridge and the penalties of
    # Eq. 4, which HOG shares. At half of it they swamp the margin, and at three times the whitening amplifies noise.
    scale = 0.125
    quantum = scale * patch_maps.QUANTUM
    middle = patch_maps.ZERO * quantum
    largest = 255 * quantum

    def sampler(self, photo: "Photo") -> FeatureSampler:
        return _PatchSampler(photo, self)

    def native_cell(self, photo: "Photo") -> float:
        return patch_maps.patch_size(photo)


class _FaintPretrainedMap(PretrainedMap):
    """The same components at half the scale. Stored models name this map, and no new model is trained on it."""

    key = patch_maps.KEY
    background_file = None
    scale, quantum, middle, largest = 0.06, 1 / 360, 0.35, 0.7

    def native_cell(self, photo: "Photo") -> float:
        return self.stride


class _PatchSampler(FeatureSampler):
    def __init__(self, photo: "Photo", feature_map: PretrainedMap) -> None:
        super().__init__(photo)
        self._feature_map = feature_map
        self._maps: dict[int, tuple[PatchMap, np.ndarray]] = {}  # with their integral images, by zoom

    def features(self, grid: Grid, angle: float = 0.0) -> np.ndarray:
        zoom = min(patch_maps.zoom_for(self.photo, grid.cell, _LEAST_PATCHES), _FURTHEST_ZOOM)
        if zoom not in self._maps:
            patch_map = patch_maps.whole_map(self.photo, zoom)
            self._maps[zoom] = patch_map, integral_image(np.ascontiguousarray(patch_map.vectors[..., :_CHANNELS]))
        patch_map, sums = self._maps[zoom]
        half = np.array([grid.columns, grid.rows]) / 2
        offsets = (np.indices((grid.rows, grid.columns))[::-1].reshape(2, -1).T + 0.5 - half) * grid.cell
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        centres = np.array([grid.x, grid.y]) + half * grid.cell + offsets @ [[cos, sin], [-sin, cos]]
        means = box_means(sums, patch_map.in_patches(np.hstack([centres - grid.cell / 2, centres + grid.cell / 2])))
        features = self._feature_map.middle + self._feature_map.scale * means
        return np.clip(features, 0, self._feature_map.largest).reshape(grid.rows, grid.columns, -1)


PRETRAINED_MAP = PretrainedMap()
FAINT_PRETRAINED_MAP = _FaintPretrainedMap()
