"""A photograph whose pixels are decoded only when its features are not at hand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.features.hog import CHANNELS
from gmmex_core.features.pyramid import Pyramid, cell_count, plan
from gmmex_core.features.raster import Raster, check_image
from gmmex_core.features.tiles import Tile, tiles_of


class FeatureCache(Protocol):
    """Keeps the bytes of one photograph's pyramids. It may forget them at any time."""

    def read(self, region: Box, count: int) -> np.ndarray | None:
        """The first `count` bytes, or None unless that many are kept."""

    def write(self, region: Box, data: np.ndarray) -> None: ...


@dataclass
class _Room:
    free: int = 512 << 20  # bytes


class _MemoryCache:
    """Keeps what comes first, until the room that it shares with others is full."""

    def __init__(self, room: _Room) -> None:
        self._room, self._kept = room, dict[Box, np.ndarray]()

    def read(self, region: Box, count: int) -> np.ndarray | None:
        data = self._kept.get(region)
        return data[:count] if data is not None and len(data) >= count else None

    def write(self, region: Box, data: np.ndarray) -> None:
        if (more := len(data) - len(self._kept.get(region, ()))) <= self._room.free:
            self._room.free -= more
            self._kept[region] = data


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

    def pyramids(self, requests: Sequence[tuple[Box, int]]) -> list[Pyramid]:
        """The pyramid for each (region, finest rung). The pixels are decoded once at most."""
        return list(self._each_pyramid(requests))

    def tiles(self, finest: int) -> Iterator[tuple[Tile, Pyramid]]:
        """The whole image down to a rung, a piece at a time."""
        return self.pieces(list(tiles_of(self.width, self.height, finest)))

    def pieces(self, tiles: Sequence[Tile]) -> Iterator[tuple[Tile, Pyramid]]:
        return zip(tiles, self._each_pyramid([(tile.region, tile.depth) for tile in tiles]), strict=True)

    def _each_pyramid(self, requests: Sequence[tuple[Box, int]]) -> Iterator[Pyramid]:
        raster = None
        for region, finest in requests:
            levels = plan(region, finest)
            data = self.cache.read(region, cell_count(levels) * CHANNELS)
            if data is None:
                raster = raster or self.raster()
                data = Pyramid.build(raster, levels).cells.reshape(-1)
                self.cache.write(region, data)
            yield Pyramid(levels, data.reshape(-1, CHANNELS))
