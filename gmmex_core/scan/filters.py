"""Filters of one shape, and the scan of a pyramid for each one's best windows."""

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

# A window of a pyramid: the index of its level, the row and column of its first cell there, and its box in pixels.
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
    """Return the finest scale index at which to search an image for each filter.

    A filter was trained on cells of `cell` pixels, in an image of `trained_size`. It is sought down to half that cell,
    or in proportion further if the image's `size` is smaller. The image is enlarged at most twice, unless the filter
    itself needs more. Sizes are √(width · height).
    """
    trained = LEVELS_PER_OCTAVE * np.log2(np.divide(cell, BASE_CELL))
    wanted = trained + LEVELS_PER_OCTAVE * (np.log2(np.minimum(1.0, np.divide(size, trained_size))) - 1)
    limit = np.minimum(scale_index_of(feature_map.stride / 2), trained - 1)
    return np.floor(np.maximum(wanted, limit) + 0.5).astype(int)


def window_fits(levels: np.ndarray, shape: Shape) -> np.ndarray:
    """Return which pyramid levels hold a window of this shape, with at least half of it on their region each way."""
    sides = np.stack([levels["rows"], levels["columns"]], axis=1)
    return np.asarray(((sides >= shape) & (2 * (sides - 2 * MARGIN) >= shape)).all(axis=1))


def features_at(pyramid: Pyramid, hits: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the flattened features (hits, d) under each hit. Those of a mirrored hit are mirrored back."""
    levels = pyramid.levels[hits["level"]]
    first_cells = levels["start"] + hits["row"] * levels["columns"] + hits["column"]
    y, x = np.indices(shape)
    windows = pyramid.cells[first_cells[:, None, None] + y * levels["columns"][:, None, None] + x]
    windows[hits["mirrored"]] = pyramid.feature_map.mirror(windows[hits["mirrored"]])
    return windows.reshape(len(hits), math.prod(windows.shape[1:])) * np.float32(pyramid.feature_map.quantum)


def matches_of(images: int | np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Return HITs as an array of MATCH, given the index of their image, or of each one's."""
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
        """The filters in the form that `correlate` takes."""
        return pack_filters(self.feature_map, self.weights)

    def scan(
        self,
        pyramid: Pyramid,
        finest: np.ndarray,
        top: int,
        min_score: float = -math.inf,
        *,
        joint: bool = False,
        nms_iou: float = NMS_IOU,
        bonus: np.ndarray | None = None,
        mirrored: bool = True,
    ) -> list[np.ndarray]:
        """Return each filter's `top` HITs that score at least `min_score`, best first, after non-maximum suppression.

        Each filter is sought on the levels down to its scale index in `finest`. `bonus` (levels,) is added to each
        level's scores. With `joint`, hits that cannot be among the `top` of all the filters together may be left out.
        """
        count, height, width, _ = self.weights.shape
        levels = pyramid.levels
        rows, columns = levels["rows"] - height + 1, levels["columns"] - width + 1
        window_counts = np.where(window_fits(levels, self.shape), rows * columns, 0)
        starts = np.concatenate([[0], np.cumsum(window_counts)])  # of each level, among a filter's responses
        depths = (levels["scale_index"] >= finest[:, None]).sum(axis=1)  # the number of levels for each filter
        batch = MAX_FILTERS * max(1, _RESPONSES // max(2 * MAX_FILTERS * starts[-1], 1))
        hits: list[np.ndarray] = []
        best_scores = np.empty(0)
        for first in range(0, count, batch):
            depth = depths[first : first + batch].max()
            responses = _responses(pyramid.cells, levels[:depth], starts, self.packed, first, min(batch, count - first))
            if not mirrored:
                responses[:, 1] = -np.inf
            if bonus is not None:
                responses += np.repeat(bonus[:depth].astype(np.float32), np.diff(starts[: depth + 1]))
            for index in range(first, min(count, first + batch)):
                found = np.empty(min(top, starts[depths[index]]), HIT)
                own_levels = levels[: depths[index]]
                limits = nms_iou, max(self.offsets[index] + min_score, -1e30)
                filled = best_peaks(
                    responses[index - first], own_levels, starts, width, height, self.extents[index], limits, found
                )
                found = found[:filled]
                found["score"] -= self.offsets[index]
                hits.append(found)
                if joint and len(found):
                    best_scores = np.sort(np.concatenate([best_scores, found["score"]]))[-top:]
                    if len(best_scores) == top:
                        min_score = max(min_score, best_scores[0])
        return hits


@kernel
def _responses(
    cells: np.ndarray, levels: np.ndarray, starts: np.ndarray, packed: PackedFilters, first: int, count: int
) -> np.ndarray:
    """Return (count, side, windows): the responses of the filters from `first` on, with each level's at `starts`."""
    out = np.empty((count, 2, starts[len(levels)]), np.float32)
    for index, level in enumerate(levels):
        if starts[index + 1] > starts[index]:
            grid = cells[level.start : level.start + level.rows * level.columns].reshape(level.rows, level.columns, -1)
            area = 0, 0, level.rows - packed.height + 1, level.columns - packed.width + 1
            correlate(grid, area, packed, first, out, starts[index])
    return out
