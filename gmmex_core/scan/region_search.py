"""Each part's best window inside each object's box, facing each way.

Knowing the box, a part is sought only near the size that its exemplar has in its own object.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import LEVELS_PER_OCTAVE, Pyramid, scale_index_of
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.runtime.compiled import kernel
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.correlate import PackedFilters, correlate
from gmmex_core.scan.filters import HIT, Filters
from gmmex_core.scan.peaks import peak_position

_SURROUND = 0.3  # of an object's size, searched on each side of its box
_PLACE_PENALTY = 16.0  # times the squared shift, in object widths and heights
_SIZE_PENALTY = 8.0 * (math.log(2) / LEVELS_PER_OCTAVE) ** 2  # times the squared shift in scale_indices
_KEYPOINT_REACH = 0.2  # of a part's size: how far a checked window may lie from its keypoint
_FINEST_SCALE_INDEX = -12  # an object that needs smaller cells than these shows no detail


def surround(box: Box) -> Box:
    return boxes.grown(box, _SURROUND * boxes.size(box))


@dataclass(frozen=True)
class RegionScope:
    """Which windows are looked at, and how they are ranked."""

    level_radius: float = 3.0  # on each side of the expected size
    guided: bool = False  # straying from the exemplar's place and size is penalised
    max_shift: float = math.inf  # how far a window may stray, in object widths or heights
    checked: bool = False  # a part that has a keypoint must lie on the object's own
    centred: bool = False  # a window's centre must lie in the box; otherwise the window, in its surround


@dataclass(frozen=True)
class RegionHits:
    """Indexed [part, side], where side 1 is mirrored. Merit is score less penalties, and -inf for no window."""

    hits: np.ndarray
    merits: np.ndarray


class RegionSearch:
    """For filters of one shape, with their anchors."""

    def __init__(
        self, filters: Filters, anchors: Sequence[Anchor], scope: RegionScope, finest: float | None = None
    ) -> None:
        """`finest` is the smallest anchor size that will be sought in these objects, now or later."""
        # Sorted by size, the parts that a level suits are one slice of the filter bank.
        self._order = np.argsort([anchor.cell for anchor in anchors], kind="stable")
        self._back = np.argsort(self._order)
        self._anchors, self._scope = [anchors[index] for index in self._order], scope
        self._filters, self.feature_map = filters[self._order], filters.feature_map
        self._scale_indices = LEVELS_PER_OCTAVE * np.log2([anchor.cell for anchor in self._anchors])
        self._finest = finest or self._anchors[0].cell
        self._places = np.array([anchor.place for anchor in self._anchors])
        self._leads = np.array([anchor.lead for anchor in self._anchors])

    @cached_property
    def _names(self) -> tuple[list[str], np.ndarray]:
        """The keypoint names that are checked, and which each part has: -1 for none."""
        checked = [anchor.keypoint if self._scope.checked else None for anchor in self._anchors]
        names = sorted(set(filter(None, checked)))
        return names, np.array([names.index(n) if n else -1 for n in checked])

    def request(self, box: Box) -> tuple[Box, int]:
        """The pyramid that an object needs."""
        return surround(box), max(
            math.ceil(scale_index_of(self._finest * boxes.size(box)) - self._scope.level_radius), _FINEST_SCALE_INDEX
        )

    def search(self, pyramid: Pyramid, instance: Instance) -> RegionHits:
        (names, which), scope, filters = self._names, self._scope, self._filters
        points = [instance.point_and_twin(name) for name in names]
        keypoints = np.array([*points, np.full((2, 2), np.inf)], float)[which]
        hits, merits = np.zeros((len(which), 2), HIT), np.full((len(which), 2), -np.inf)
        _best_windows(
            (pyramid.cells, pyramid.levels),
            (filters.packed, filters.extents),
            np.array(instance.box, float),
            (self._scale_indices + scale_index_of(boxes.size(instance.box)), self._places, keypoints, self._leads),
            (float(scope.level_radius), float(scope.guided), float(scope.max_shift), scope.centred),
            hits,
            merits,
        )
        hits["score"] -= filters.offsets[:, None]
        return RegionHits(hits[self._back], (merits - filters.offsets[:, None])[self._back])


def search_objects(
    searches: Sequence[RegionSearch],
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    progress: Progress,
    stage: str,
) -> Iterator[tuple[int, list[RegionHits]]]:
    """Each object's index, with what each search found in it."""
    by_photo = indices_by_image(instances)

    def search(image: int) -> list[tuple[int, list[RegionHits]]]:
        objects = by_photo[image]
        pyramids = photos[image].pyramids(
            searches[0].feature_map, [min(each.request(instances[i].box) for each in searches) for i in objects]
        )
        return [
            (index, [each.search(pyramid, instances[index]) for each in searches])
            for index, pyramid in zip(objects, pyramids, strict=True)
        ]

    for done, found in enumerate(distributed_map(search, by_photo)):
        progress.report(stage, done / len(by_photo))
        yield from found


@kernel
def _best_windows(
    pyramid: tuple[np.ndarray, np.ndarray],
    filters: tuple[PackedFilters, np.ndarray],
    box: np.ndarray,
    expected: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    scope: tuple[float, float, float, bool],
    hits: np.ndarray,
    merits: np.ndarray,
) -> None:
    """`expected` holds the parts' scale_indices, ascending, their places, the object's keypoint for each part and side
    (NaN if it has none, infinite if none is asked for), and the leads from keypoint to centre."""
    (cells, levels), (bank, extents) = pyramid, filters
    scale_indices, places, keypoints, leads = expected
    level_radius, guidance, max_shift, centred = scope
    height, width = bank.height, bank.width
    near = max(_KEYPOINT_REACH * math.sqrt(height * width), 0.75)
    for index, level in enumerate(levels):
        first = np.searchsorted(scale_indices, level.scale_index - level_radius)
        last = np.searchsorted(scale_indices, level.scale_index + level_radius, side="right")
        # In cells, from the centre of the level's first window.
        x0, y0 = level.x + width * level.cell / 2, level.y + height * level.cell / 2
        box_x, box_y = (box[0] - x0) / level.cell, (box[1] - y0) / level.cell
        box_width, box_height = (box[2] - box[0]) / level.cell, (box[3] - box[1]) / level.cell
        around = _SURROUND * math.sqrt(box_width * box_height)
        spare_x, spare_y = (0.0, 0.0) if centred else (around - width / 2, around - height / 2)

        # The windows that each part and side may take, as (left, right, top, bottom), and all of them together.
        limits = np.empty((last - first, 2, 4), np.int64)
        left, right, top, bottom = level.columns, 0, level.rows, 0
        for part in range(first, last):
            for side in range(2):
                point, limit = keypoints[part, side], limits[part - first, side]
                x, y = box_x + abs(side - places[part, 0]) * box_width, box_y + places[part, 1] * box_height
                reach_x, reach_y = max_shift * box_width, max_shift * box_height
                if not np.isinf(point[0]):
                    x = (point[0] - x0) / level.cell + (1 - 2 * side) * leads[part, 0]
                    y, reach_x, reach_y = (point[1] - y0) / level.cell + leads[part, 1], near, near
                limit[:] = 0
                if not np.isnan(x):
                    limit[0] = math.ceil(max(0.0, box_x - spare_x - 0.5, x - reach_x))
                    limit[1] = (
                        math.floor(min(level.columns - width, box_x + box_width + spare_x + 0.5, x + reach_x)) + 1
                    )
                    limit[2] = math.ceil(max(0.0, box_y - spare_y - 0.5, y - reach_y))
                    limit[3] = math.floor(min(level.rows - height, box_y + box_height + spare_y + 0.5, y + reach_y)) + 1
                if limit[0] < limit[1] and limit[2] < limit[3]:
                    left, right = min(left, limit[0]), max(right, limit[1])
                    top, bottom = min(top, limit[2]), max(bottom, limit[3])
        if left >= right:
            continue
        columns = right - left
        responses = np.empty((last - first, 2, (bottom - top) * columns), np.float32)
        grid = cells[level.start : level.start + level.rows * level.columns].reshape(level.rows, level.columns, -1)
        correlate(grid, (top, left, bottom - top, columns), bank, first, responses, 0)

        stiffness = guidance * _PLACE_PENALTY
        for part in range(first, last):
            size_penalty = guidance * _SIZE_PENALTY * (level.scale_index - scale_indices[part]) ** 2
            for side in range(2):
                scores, limit = responses[part - first, side], limits[part - first, side]
                best, best_row, best_column = merits[part, side], -1, -1
                for row in range(limit[2], limit[3]):
                    penalty = size_penalty + stiffness * ((row - box_y) / box_height - places[part, 1]) ** 2
                    for column in range(limit[0], limit[1]):
                        merit = scores[np.uint64((row - top) * columns + column - left)] - penalty
                        if merit > best:
                            merit -= stiffness * ((column - box_x) / box_width - abs(side - places[part, 0])) ** 2
                            if merit > best:
                                best, best_row, best_column = merit, row, column
                if best_row >= 0:
                    merits[part, side], hit = best, hits[part, side]
                    hit.score = scores[(best_row - top) * columns + best_column - left]
                    hit.level, hit.row, hit.column, hit.mirrored = index, best_row, best_column, side
                    # Refined only inside the part's own limits, so that other parts have no say.
                    x, y = peak_position(scores, best_row - top, best_column - left, columns)
                    x = x + left if limit[0] < best_column < limit[1] - 1 else float(best_column)
                    y = y + top if limit[2] < best_row < limit[3] - 1 else float(best_row)
                    hit.box[0] = x0 + (x - extents[part, 0] / 2) * level.cell
                    hit.box[1] = y0 + (y - extents[part, 1] / 2) * level.cell
                    hit.box[2] = hit.box[0] + extents[part, 0] * level.cell
                    hit.box[3] = hit.box[1] + extents[part, 1] * level.cell
