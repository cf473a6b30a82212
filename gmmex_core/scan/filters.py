"""The best windows of a pyramid for each filter, after non-maximum suppression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.pyramid import BASE_CELL, LEVELS_PER_OCTAVE, MARGIN, Pyramid, scale_index_of
from gmmex_core.features.template import Shape
from gmmex_core.runtime.compiled import kernel
from gmmex_core.scan.correlate import PackedFilters, correlate, pack_filters
from gmmex_core.scan.hog_vector_loops import MAX_FILTERS
from gmmex_core.scan.matches import MATCH
from gmmex_core.scan.peaks import best_peaks

NMS_IOU = 0.3  # a window is dropped if its IoU with a better one is above this
_RESPONSES = 1 << 20  # floats held at once, unless a few filters need more

HIT = np.dtype(
    [
        ("score", np.float64),
        ("level", np.int64),
        ("row", np.int64),
        ("column", np.int64),
        ("mirrored", np.bool_),
        ("box", np.float64, 4),
        ("filter", np.int64),  # its index in the bank
    ]
)


def finest_scale_index(feature_map: FeatureMap, cell: ArrayLike, trained_size: ArrayLike, size: float) -> np.ndarray:
    """How deep to search an image for each part, whose cells were seen at `cell` pixels.

    That is down to half the size, or in proportion further in a smaller image than the part came from.
    The image is enlarged at most twice, unless the part itself needs more. Sizes are √(width · height).
    """
    own = LEVELS_PER_OCTAVE * np.log2(np.divide(cell, BASE_CELL))
    wanted = own + LEVELS_PER_OCTAVE * (np.log2(np.minimum(1.0, np.divide(size, trained_size))) - 1)
    return np.floor(np.maximum(wanted, np.minimum(scale_index_of(feature_map.stride / 2), own - 1)) + 0.5).astype(int)


def features_at(pyramid: Pyramid, hits: np.ndarray, shape: Shape) -> np.ndarray:
    """The flattened features under each hit, turned to face the way that the filter does."""
    levels, (y, x) = pyramid.levels[hits["level"]], np.indices(shape)
    first, stride = (
        a[:, None, None]
        for a in (levels["start"] + hits["row"] * levels["columns"] + hits["column"], levels["columns"])
    )
    windows = pyramid.cells[first + y * stride + x]
    windows[hits["mirrored"]] = pyramid.feature_map.mirror(windows[hits["mirrored"]])
    return windows.reshape(len(hits), math.prod(windows.shape[1:])) * np.float32(pyramid.feature_map.quantum)


def matches_of(images: int | np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Hits in these images, as MATCH."""
    matches = np.empty(hits.shape, MATCH)
    matches["image"] = images
    for name in ("box", "score", "mirrored"):
        matches[name] = hits[name]
    return matches


@dataclass(frozen=True)
class Filters:
    """Filters of one shape. A window's score is its dot product with a filter, less the offset."""

    feature_map: FeatureMap
    weights: np.ndarray  # (P, rows, columns, channels)
    offsets: np.ndarray  # (P,)
    extents: np.ndarray  # (P, 2): the width and height of the reported box, in cells

    @property
    def shape(self) -> Shape:
        return self.weights.shape[1], self.weights.shape[2]

    def __getitem__(self, indices: Sequence[int] | np.ndarray) -> "Filters":
        return Filters(self.feature_map, self.weights[indices], self.offsets[indices], self.extents[indices])

    @cached_property
    def packed(self) -> PackedFilters:
        return pack_filters(self.feature_map, self.weights)

    def scan(
        self,
        pyramid: Pyramid,
        finest: np.ndarray,
        top: int,
        floor: float = -math.inf,
        *,
        joint: bool = False,
        overlap: float = NMS_IOU,
        bonus: np.ndarray | None = None,
        mirrored: bool = True,
    ) -> list[np.ndarray]:
        """Each filter's `top` hits that score at least `floor`, best first, on scale_indices from its `finest` up.

        With `joint`, hits that cannot be among the `top` of all the filters together may be left out. `bonus` is
        added to the scores on each level.
        """
        count, height, width, _ = self.weights.shape
        levels = pyramid.levels
        rows, columns = levels["rows"] - height + 1, levels["columns"] - width + 1
        # At least half of a window must lie on the region, each way.
        fits = (2 * (levels["rows"] - 2 * MARGIN) >= height) & (2 * (levels["columns"] - 2 * MARGIN) >= width)
        starts = np.concatenate([[0], np.cumsum(np.maximum(rows, 0) * np.maximum(columns, 0) * fits)])
        depths = (levels["scale_index"] >= finest[:, None]).sum(axis=1)
        group = MAX_FILTERS * max(1, _RESPONSES // max(2 * MAX_FILTERS * starts[-1], 1))
        hits: list[np.ndarray] = []
        best = np.empty(0)
        for first in range(0, count, group):
            depth = depths[first : first + group].max()
            responses = _responses(pyramid.cells, levels[:depth], starts, self.packed, first, min(group, count - first))
            if not mirrored:
                responses[:, 1] = -np.inf
            if bonus is not None:
                responses += np.repeat(bonus[:depth].astype(np.float32), np.diff(starts[: depth + 1]))
            for index in range(first, min(count, first + group)):
                found = np.empty(min(top, starts[depths[index]]), HIT)
                pair = responses[index - first]
                where = levels[: depths[index]], starts, width
                found = found[
                    : best_peaks(
                        pair,
                        *where,
                        height,
                        self.extents[index],
                        (overlap, max(self.offsets[index] + floor, -1e30)),
                        found,
                    )
                ]
                found["score"] -= self.offsets[index]
                hits.append(found)
                if joint and len(found):
                    best = np.sort(np.concatenate([best, found["score"]]))[-top:]
                    floor = max(floor, best[0]) if len(best) == top else floor
        return hits


@kernel
def _responses(
    cells: np.ndarray, levels: np.ndarray, starts: np.ndarray, bank: PackedFilters, first: int, count: int
) -> np.ndarray:
    out = np.empty((count, 2, starts[len(levels)]), np.float32)
    for index, level in enumerate(levels):
        if starts[index + 1] > starts[index]:
            grid = cells[level.start : level.start + level.rows * level.columns].reshape(level.rows, level.columns, -1)
            area = 0, 0, level.rows - bank.height + 1, level.columns - bank.width + 1
            correlate(grid, area, bank, first, out, starts[index])
    return out
