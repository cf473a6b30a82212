"""A photograph whose pixels are decoded only when its features are not at hand."""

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
        """The first `count` bytes, or None unless that many are kept."""

    def write(self, key: CacheKey, data: np.ndarray) -> None: ...


@dataclass
class _Room:
    free: int = 512 << 20  # bytes


class _MemoryCache:
    """Keeps what comes first, until the room that it shares with others is full."""

    def __init__(self, room: _Room) -> None:
        self._room, self._kept = room, dict[CacheKey, np.ndarray]()

    def read(self, key: CacheKey, count: int) -> np.ndarray | None:
        data = self._kept.get(key)
        return data[:count] if data is not None and len(data) >= count else None

    def write(self, key: CacheKey, data: np.ndarray) -> None:
        if (more := len(data) - len(self._kept.get(key, ()))) <= self._room.free:
            self._room.free -= more
            self._kept[key] = data


@dataclass(frozen=True)
class Photo:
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
        return cls.of_each([image])[0]

    @classmethod
    def of_each(cls, images: Sequence[np.ndarray]) -> "list[Photo]":
        """No image is held, so a sequence that reads them on demand may be of any length."""
        room, photos = _Room(), []

        def load(index: int) -> np.ndarray:
            check_image(image := np.asarray(images[index]))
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
        return boxes.size(self.box)

    def raster(self) -> Raster:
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
