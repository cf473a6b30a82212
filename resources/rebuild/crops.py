"""Crops of photographs that serve as further photographs."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from gmmex_core.features.photo import CacheKey, FeatureCache, Photo
from gmmex_core.geometry.boxes import Box


def cropped_photo(photo: Photo, region: Box, width: int, height: int) -> Photo:
    """Return a region of a photograph, resized to this many pixels."""
    return Photo(width, height, partial(_crop, photo, region, width, height), _CropCache(photo.cache, region))


@dataclass(frozen=True)
class _CropCache:
    """Keeps a crop's features in its photograph's cache."""

    whole: FeatureCache
    region: Box

    def read(self, key: CacheKey, count: int) -> np.ndarray | None:
        return self.whole.read((*key, "crop", *self.region), count)

    def write(self, key: CacheKey, data: np.ndarray) -> None:
        self.whole.write((*key, "crop", *self.region), data)


def _crop(photo: Photo, region: Box, width: int, height: int) -> np.ndarray:
    return np.asarray(Image.fromarray(photo.load()).resize((width, height), Image.Resampling.BICUBIC, region))
