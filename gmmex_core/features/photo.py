"""A photograph whose pixels are decoded only when its features are not in its cache."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.pyramid import Pyramid, cell_count, plan_levels
from gmmex_core.features.raster import Raster, check_image
from gmmex_core.features.tiles import ImageTile
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

CacheKey = tuple[str | float, ...]  # what is kept, such as a feature map's key, and then which one, such as a region


class FeatureCache(Protocol):
    """Keeps the bytes of one photograph's features. It may forget them at any time."""

    def read(self, key: CacheKey, count: int) -> np.ndarray | None:
        """Return the first `count` bytes kept under a key, or None unless that many are kept."""

    def write(self, key: CacheKey, data: np.ndarray) -> None:
        """Offer bytes to be kept under a key, in place of any that are."""


@dataclass
class _Room:
    """The memory that the caches of one collection may still take between them."""

    free: int = 512 << 20  # bytes


class _MemoryCache:
    """A feature cache in memory. It keeps what comes first, until the room that it shares with others is full."""

    def __init__(self, room: _Room) -> None:
        self._room = room
        self._kept: dict[CacheKey, np.ndarray] = {}

    def read(self, key: CacheKey, count: int) -> np.ndarray | None:
        data = self._kept.get(key)
        return data[:count] if data is not None and len(data) >= count else None

    def write(self, key: CacheKey, data: np.ndarray) -> None:
        growth = len(data) - len(self._kept.get(key, ()))
        if growth <= self._room.free:
            self._room.free -= growth
            self._kept[key] = data


@dataclass(frozen=True)
class Photo:
    """An image as the engine sees it: its size, a way to load its pixels, and a cache of its features.

    The last three fields describe its labels for the category that is being trained or scored.
    """

    width: int
    height: int
    load: Callable[[], np.ndarray]
    cache: FeatureCache
    name: str = ""  # for messages
    scene: str = ""  # the same for copies and near-copies of an image, if it is known
    complete: bool = False  # every object of the category in it is known, so the rest may serve as negatives
    difficult: tuple[Box, ...] = ()  # objects of the category that are neither positives nor negatives
    crowds: tuple[Box, ...] = ()  # and areas that are full of them

    @classmethod
    def of(cls, image: np.ndarray) -> "Photo":
        """Return the photograph for a uint8 array, with a cache in memory."""
        return cls.of_each([image])[0]

    @classmethod
    def of_each(cls, images: Sequence[np.ndarray]) -> "list[Photo]":
        """Return a photograph for each uint8 array, with caches in memory that share one limit.

        No image is held, so a sequence that reads them on demand may be of any length.
        """
        room = _Room()
        photos = []

        def load(index: int) -> np.ndarray:
            image = np.asarray(images[index])
            check_image(image)
            return image

        for index in range(len(images)):
            height, width = load(index).shape[:2]
            photos.append(cls(width, height, partial(load, index), _MemoryCache(room)))
        return photos

    @property
    def box(self) -> Box:
        return 0.0, 0.0, float(self.width), float(self.height)

    @property
    def size(self) -> float:
        """√(width · height), in pixels."""
        return boxes.size(self.box)

    def clip(self, found: np.ndarray) -> np.ndarray:
        """Return boxes (..., 4) cut to the image."""
        return np.clip(found, 0.0, (self.width, self.height, self.width, self.height))

    def raster(self) -> Raster:
        """Decode the pixels, and return them ready to be resampled."""
        return Raster(self.load())

    def pyramids(self, feature_map: FeatureMap, requests: Sequence[tuple[Box, int]]) -> Iterator[Pyramid]:
        """Yield the pyramid for each (region, finest scale index). The pixels are decoded once at most."""
        sampler = None
        for region, finest in requests:
            levels = plan_levels(region, finest)
            key: CacheKey = (feature_map.key, *(float(edge) for edge in region))
            data = self.cache.read(key, cell_count(levels) * feature_map.channels)
            if data is None:
                sampler = sampler or feature_map.sampler(self)
                data = Pyramid.build(feature_map, sampler, levels).cells.reshape(-1)
                self.cache.write(key, data)
            yield Pyramid(feature_map, levels, data.reshape(-1, feature_map.channels))

    def tile_pyramids(self, feature_map: FeatureMap, tiles: Sequence[ImageTile]) -> Iterator[tuple[ImageTile, Pyramid]]:
        """Yield each tile with its pyramid."""
        return zip(tiles, self.pyramids(feature_map, [(tile.region, tile.depth) for tile in tiles]), strict=True)


def as_photo(image: np.ndarray | Photo) -> Photo:
    """Return the photograph for a uint8 array, or the one that is given."""
    return image if isinstance(image, Photo) else Photo.of(image)
