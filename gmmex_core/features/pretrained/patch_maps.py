"""The network's features of a photograph, at the few resolutions at which they are computed and cached.

At zoom 0 the whole image, whatever its size, is resized to about 830 patches. Each further zoom has twice as many
patches each way, and is computed in tiles of the first one's size, since attention's cost is quadratic.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from gmmex_core.features.photo import CacheKey, Photo
from gmmex_core.features.pretrained.projection import CHANNELS, Projection
from gmmex_core.features.raster import Raster
from gmmex_core.geometry.boxes import Box

KEY = "dinov2-small-1"  # it names the weights, the projection and the resolutions
QUANTUM, ZERO = 1 / 24, 128  # a feature is (byte − ZERO) · QUANTUM
PATCHES = 830
TILE_MARGIN = 2  # patches by which a tile overlaps its neighbours
_PATCH_PIXELS = 14
SMALLEST_PATCH = 4  # pixels of the image: a further zoom would show no more detail


@dataclass(frozen=True, eq=False)
class PatchMap:
    """The features of a region of a photograph."""

    stored: np.ndarray  # uint8 (rows, columns, CHANNELS)
    region: Box

    @cached_property
    def vectors(self) -> np.ndarray:
        """The features as float32 (rows, columns, CHANNELS), each with a mean square of about one."""
        vectors = self.stored.astype(np.float32)
        vectors -= ZERO
        vectors *= QUANTUM
        return vectors

    @cached_property
    def _origin_and_step(self) -> tuple[np.ndarray, np.ndarray]:
        (x0, y0, x1, y1), (rows, columns, _) = self.region, self.stored.shape
        return np.array([x0, y0] * 2), np.array([(x1 - x0) / columns, (y1 - y0) / rows] * 2)

    def in_patches(self, boxes: np.ndarray) -> np.ndarray:
        """Convert boxes (..., 4) from the image's pixels to the map's patches."""
        origin, step = self._origin_and_step
        return (boxes - origin) / step

    def in_pixels(self, boxes: np.ndarray) -> np.ndarray:
        """Convert boxes (..., 4) from the map's patches to the image's pixels."""
        origin, step = self._origin_and_step
        return boxes * step + origin


def base_shape(photo: Photo) -> tuple[int, int]:
    """Return the rows and columns of patches at zoom 0."""
    rows = min(max(round(math.sqrt(PATCHES * photo.height / photo.width)), 2), PATCHES // 2)
    return rows, round(PATCHES / rows)


def patch_size(photo: Photo, zoom: int = 0) -> float:
    """Return a patch's side in the photograph's pixels."""
    return photo.size / math.sqrt(PATCHES) / 2**zoom


def zoom_for(photo: Photo, size: float, patches: float) -> int:
    """Return the least zoom at which something `size` pixels across spans this many patches, if the pixels allow."""
    wanted = math.ceil(math.log2(patches * patch_size(photo) / size))
    return max(0, min(wanted, math.floor(math.log2(patch_size(photo) / SMALLEST_PATCH))))


def is_indexed(photo: Photo, zoom: int = 0) -> bool:
    """Return whether the whole map at this zoom is in the cache."""
    return photo.cache.read(_key(zoom), 1) is not None


def whole_map(photo: Photo, zoom: int = 0) -> PatchMap:
    """Return the map of the whole photograph. It costs 4^zoom passes of the network, unless it is cached."""
    (rows, columns), count = base_shape(photo), 2**zoom

    def compute() -> np.ndarray:
        raster, stored = photo.raster(), np.empty((count * rows, count * columns, CHANNELS), np.uint8)
        for row, column in np.ndindex(count, count):
            (top, left, bottom, right), region = _tile(photo, zoom, row, column)
            tile = describe_region(raster, region, bottom - top, right - left)
            core = tile[row * rows - top :, column * columns - left :][:rows, :columns]
            stored[row * rows : (row + 1) * rows, column * columns : (column + 1) * columns] = core
        return stored

    return PatchMap(_cached(photo, _key(zoom), (count * rows, count * columns), compute), photo.box)


def tile_maps(photo: Photo, zoom: int, tiles: list[tuple[int, int]]) -> list[PatchMap]:
    """Return the maps of some of the 2^zoom × 2^zoom tiles, given by row and column, each with its margin."""
    raster, maps = cache(photo.raster), []
    for row, column in tiles:
        (top, left, bottom, right), region = _tile(photo, zoom, row, column)
        shape = bottom - top, right - left

        def compute(region: Box = region, shape: tuple[int, int] = shape) -> np.ndarray:
            return describe_region(raster(), region, *shape)

        maps.append(PatchMap(_cached(photo, (*_key(zoom), row, column), shape, compute), region))
    return maps


def tiles_holding(photo: Photo, zoom: int, boxes: np.ndarray) -> np.ndarray:
    """Return the row and column of the tile that holds each box's centre: int (boxes, 2)."""
    shares = (boxes[:, :2] + boxes[:, 2:]) / 2 / (photo.width, photo.height)
    return np.clip(shares[:, ::-1] * 2**zoom, 0, 2**zoom - 1).astype(int)


def network_input(raster: Raster, region: Box, rows: int, columns: int) -> np.ndarray:
    """Return a region resized to this many patches, as uint8 RGB."""
    packed = raster.resample(region, columns * _PATCH_PIXELS, rows * _PATCH_PIXELS)
    return packed.view(np.uint8).reshape(*packed.shape, 4)[..., :3]


def describe_region(raster: Raster, region: Box, rows: int, columns: int) -> np.ndarray:
    """Run the network on a region, and return its features as stored: uint8 (rows, columns, CHANNELS)."""
    return describe_pixels(network_input(raster, region, rows, columns))


def describe_pixels(image: np.ndarray) -> np.ndarray:
    """Run the network on an RGB image of whole patches, and return its features as stored."""
    from gmmex_core.features.pretrained.network import shared_network  # onnx is slow to import

    vectors = Projection.shipped().apply(shared_network().patch_features(image))
    return np.clip(vectors / QUANTUM + (ZERO + 0.5), 0, 255).astype(np.uint8)


def _key(zoom: int) -> CacheKey:
    return KEY, "patches", zoom


def _tile(photo: Photo, zoom: int, row: int, column: int) -> tuple[tuple[int, int, int, int], Box]:
    """Return a tile with its margin, as (top, left, bottom, right) in patches, and as a box in pixels."""
    (rows, columns), count = base_shape(photo), 2**zoom
    top, bottom = max(row * rows - TILE_MARGIN, 0), min((row + 1) * rows + TILE_MARGIN, count * rows)
    left, right = max(column * columns - TILE_MARGIN, 0), min((column + 1) * columns + TILE_MARGIN, count * columns)
    across, down = photo.width / (count * columns), photo.height / (count * rows)
    return (top, left, bottom, right), (left * across, top * down, right * across, bottom * down)


def _cached(photo: Photo, key: CacheKey, shape: tuple[int, int], compute: Callable[[], np.ndarray]) -> np.ndarray:
    if (data := photo.cache.read(key, math.prod(shape) * CHANNELS)) is None:
        data = compute().reshape(-1)
        photo.cache.write(key, data)
    return data.reshape(*shape, CHANNELS)
