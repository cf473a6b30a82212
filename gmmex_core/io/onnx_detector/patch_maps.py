"""The pretrained network in the graph, and the tiles of patches that all the categories share."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
import safetensors.numpy

from gmmex_core.features.pretrained import onnx_graph
from gmmex_core.features.pretrained.onnx_graph import PATCH, WIDTH
from gmmex_core.features.pretrained.patch_maps import PATCHES, QUANTUM, TILE_MARGIN, ZERO
from gmmex_core.features.pretrained.projection import CHANNELS, FREQUENCIES, Projection
from gmmex_core.features.pretrained.weights import read_weights
from gmmex_core.finding.patch_filter import unit_rows
from gmmex_core.io.onnx_detector.geometry import interpolate
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.tracing.control_flow import concatenated
from gmmex_core.io.tracing.symbol import Tensor, arange, distinct, inlined, node, symbol

_RADIX = 1 << 16  # a tile's key has its zoom, its row and its column as digits


class GraphNetwork:
    """The network with its projection. Its weights are unsigned bytes, which every processor multiplies exactly."""

    def __init__(self) -> None:
        weights = safetensors.numpy.load(read_weights())
        self._graph = onnx.load_from_string(onnx_graph.build_graph(weights, signed=False)).graph
        self._table = onnx_graph.position_table(weights)

    def describe(self, image: Tensor) -> Tensor:
        """Return the features of an image (3, height, width) of whole patches, as `describe_pixels` does."""
        rows, columns = image.shape[1] // PATCH, image.shape[2] // PATCH
        pixels = image.reshape(3, rows, PATCH, columns, PATCH).transpose(1, 3, 2, 4, 0).reshape(1, rows * columns, -1)
        side = len(self._table)
        tall, wide = (
            node("Resize", np.eye(side), None, None, [count, side], mode="cubic") for count in (rows, columns)
        )
        positions = wide @ (tall @ self._table.reshape(side, -1)).reshape(rows, side, WIDTH)
        tokens = inlined(self._graph, pixels=pixels, positions=positions.reshape(1, -1, WIDTH))
        down, across = (
            np.cos(np.pi * (arange(count)[:, None] + 0.5) / count * np.arange(FREQUENCIES)) for count in (rows, columns)
        )
        basis = (down[:, None, :, None] * across[:, None]).reshape(-1, FREQUENCIES**2)
        projection = Projection.shipped()
        vectors = math.sqrt(CHANNELS) * unit_rows((tokens[0, 1:] - basis @ projection.position_means) @ projection.axes)
        return (vectors / QUANTUM + (ZERO + 0.5)).clip(0, 255).astype(np.uint8).reshape(rows, columns, CHANNELS)


class GraphPatchMap:
    """The features of a region of the image, as a `PatchMap` holds them, with their integral image."""

    def __init__(self, stored: Tensor, region: Tensor) -> None:
        self.vectors = vectors_of(stored)
        self.sums = integral_image(self.vectors)
        self.sides = symbol(stored.shape[1::-1])  # the columns and the rows
        self.steps = (region[2:] - region[:2]) / self.sides  # a patch's width and height, in pixels
        self._origin = region[[0, 1, 0, 1]]

    def in_patches(self, boxes: Tensor) -> Tensor:
        return (boxes - self._origin) / self.steps[[0, 1, 0, 1]]

    def in_pixels(self, boxes: Tensor) -> Tensor:
        return boxes * self.steps[[0, 1, 0, 1]] + self._origin


def tile_keys(zoom: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return one integer for each tile at a zoom."""
    return (zoom * _RADIX + rows) * _RADIX + columns


def all_tiles(zoom: Tensor) -> Tensor:
    """Return the keys of every tile at a zoom, row by row."""
    return tile_keys(zoom, arange(2**zoom)[:, None], arange(2**zoom)).reshape(-1)


class GraphTiles:
    """The network's features of the tiles with some keys. Each is computed once, however many categories ask for it."""

    def __init__(self, network: GraphNetwork, photo: GraphPhoto, wanted: Sequence[Tensor]) -> None:
        self._photo, self._keys = photo, distinct(np.concatenate(wanted))
        self._rows = np.rint(np.sqrt(PATCHES * photo.height / photo.width)).clip(2, PATCHES // 2).astype(int)
        self._columns = np.rint(PATCHES / self._rows).astype(int)

        def describe(index: Tensor) -> Tensor:
            """Return a tile's features with a whole margin, which is blank beyond the image."""
            region, inside = self._place(self._keys[index])
            size = PATCH * (inside[2:] - inside[:2])
            stored = network.describe(photo.resample(region, size[0], size[1]))
            after = symbol([self._columns, self._rows]) + 2 * TILE_MARGIN - inside[2:]
            return np.pad(stored, [(inside[1], after[1]), (inside[0], after[0]), (0, 0)])[None]

        self._tiles = concatenated(self._keys.shape[0], describe)

    def _place(self, key: Tensor) -> tuple[Tensor, Tensor]:
        """Return the part of a tile and its margin that is on the image, in pixels and in the tile's own patches."""
        core = symbol([self._columns, self._rows])
        whole = core * 2 ** (key // _RADIX**2)
        corner = core * (key % _RADIX, key // _RADIX % _RADIX) - TILE_MARGIN
        start, end = np.maximum(corner, 0), np.minimum(corner + core + 2 * TILE_MARGIN, whole)
        step = self._photo.box[2:] / whole
        return np.concatenate([start * step, end * step]), np.concatenate([start - corner, end - corner])

    def _with_keys(self, keys: Tensor) -> Tensor:
        return self._tiles[(keys[..., None] == self._keys).argmax(axis=-1)]

    def tile(self, key: Tensor) -> Tensor:
        """Return the features of one tile with its margin."""
        _, inside = self._place(key)
        return self._with_keys(key)[inside[1] : inside[3], inside[0] : inside[2]]

    def region(self, key: Tensor) -> Tensor:
        """Return the box in pixels that `tile` describes."""
        return self._place(key)[0]

    def whole(self, zoom: Tensor) -> Tensor:
        """Return the features of the whole image at a zoom."""
        cores = self._with_keys(all_tiles(zoom))[:, TILE_MARGIN:-TILE_MARGIN, TILE_MARGIN:-TILE_MARGIN]
        count = 2**zoom
        by_row = cores.reshape(count, count, self._rows, -1).transpose(0, 2, 1, 3)
        return by_row.reshape(count * self._rows, -1, CHANNELS)


def vectors_of(stored: Tensor) -> Tensor:
    """Return features that are stored as bytes as floats."""
    return (stored.astype(float) - ZERO) * QUANTUM


def integral_image(cells: Tensor) -> Tensor:
    """Return the sums of a map (rows, columns, channels) above and left of each corner of its cells, channels first."""
    return np.cumsum(np.cumsum(np.pad(cells, [(1, 0), (1, 0), (0, 0)]), axis=1), axis=0).transpose(2, 0, 1)


def box_sums(sums: Tensor, boxes: Tensor) -> Tensor:
    """Return the sums (..., channels) in boxes (..., 4), from an integral image. Beyond its edge the map is zero."""
    return np.array([1, -1, -1, 1]) @ interpolate(sums, boxes[..., [[0, 1], [2, 1], [0, 3], [2, 3]]])


def box_means(sums: Tensor, boxes: Tensor) -> Tensor:
    """Return each channel's mean over the part of each box that is on the map, widened to a cell if it is thinner."""
    sides = symbol(sums.shape[:0:-1]) - 1
    low, high = np.maximum(boxes[..., :2], 0), np.minimum(boxes[..., 2:], sides)
    lengths = np.maximum(high - low, 1)
    low = ((low + high - lengths) / 2).clip(0, sides - lengths)
    return box_sums(sums, np.concatenate([low, low + lengths], axis=-1)) / lengths.prod(axis=-1)[..., None]
