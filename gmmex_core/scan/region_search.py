"""Region search: finding each part's best window inside each object's box, facing each way.

Since the box is known, a part is sought only near the size that its exemplar has in its own object. A window's merit is
its score less any penalties for straying from the exemplar's place and size.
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
_SIZE_PENALTY = 8.0 * (math.log(2) / LEVELS_PER_OCTAVE) ** 2  # times the squared shift in pyramid levels
_KEYPOINT_RADIUS = 0.2  # of a part's size: how far a checked window may lie from its keypoint
_FINEST_SCALE_INDEX = -12  # an object that needs smaller cells than these shows no detail


def surround(box: Box) -> Box:
    """Return the region that is searched for an object: its box, with a margin on each side."""
    return boxes.grown(box, _SURROUND * boxes.size(box))


@dataclass(frozen=True)
class RegionScope:
    """Which windows in an object's box are looked at, and how they are ranked."""

    level_radius: float = 3.0  # pyramid levels on each side of the expected size
    guided: bool = False  # straying from the exemplar's place and size is penalised
    max_shift: float = math.inf  # how far a window may stray, in object widths or heights
    checked: bool = False  # a part that has a keypoint must lie on the object's own
    centred: bool = False  # a window's centre must lie in the box; otherwise the window, in its surround


@dataclass(frozen=True)
class RegionHits:
    """The best HIT of each part in one object, and its merit, which is -inf if no window was allowed.

    Both arrays are indexed [part, side], where side 1 is mirrored.
    """

    hits: np.ndarray
    merits: np.ndarray


class RegionSearch:
    """Searches objects' boxes with filters of one shape, each of which has an anchor."""

    def __init__(
        self, filters: Filters, anchors: Sequence[Anchor], scope: RegionScope, smallest_cell: float | None = None
    ) -> None:
        """`smallest_cell` is the least `Anchor.cell` that will be sought in these objects, now or later.

        Giving it lets later searches use the same cached pyramids.
        """
        # Sorted by size, the parts that a level suits are one slice of the filters.
        order = np.argsort([anchor.cell for anchor in anchors], kind="stable")
        self.feature_map = filters.feature_map
        self._scope = scope
        self._filters = filters[order]
        self._anchors = [anchors[index] for index in order]
        self._original_order = np.argsort(order)
        self._part_scales = LEVELS_PER_OCTAVE * np.log2([anchor.cell for anchor in self._anchors])
        self._smallest_cell = smallest_cell or self._anchors[0].cell
        self._places = np.array([anchor.place for anchor in self._anchors])
        self._keypoint_offsets = np.array([anchor.lead for anchor in self._anchors])

    @cached_property
    def _checked_keypoints(self) -> tuple[list[str], np.ndarray]:
        """The keypoint names that are checked, and the index of each part's among them, or -1 for none."""
        by_part = [anchor.keypoint if self._scope.checked else None for anchor in self._anchors]
        names = sorted(set(filter(None, by_part)))
        return names, np.array([names.index(name) if name else -1 for name in by_part])

    def request(self, box: Box) -> tuple[Box, int]:
        """Return the region and the finest scale index of the pyramid that an object needs."""
        finest = math.ceil(scale_index_of(self._smallest_cell * boxes.size(box)) - self._scope.level_radius)
        return surround(box), max(finest, _FINEST_SCALE_INDEX)

    def search(self, pyramid: Pyramid, instance: Instance) -> RegionHits:
        """Return each part's best windows in one object, given the pyramid that `request` asked for."""
        scope, filters = self._scope, self._filters
        names, name_indices = self._checked_keypoints
        points = [instance.point_and_twin(name) for name in names]
        keypoints = np.array([*points, np.full((2, 2), np.inf)], float)[name_indices]
        scale_indices = self._part_scales + scale_index_of(boxes.size(instance.box))
        hits = np.zeros((len(name_indices), 2), HIT)
        merits = np.full((len(name_indices), 2), -np.inf)
        _best_windows(
            (pyramid.cells, pyramid.levels),
            (filters.packed, filters.extents),
            np.array(instance.box, float),
            (scale_indices, self._places, keypoints, self._keypoint_offsets),
            (float(scope.level_radius), float(scope.guided), float(scope.max_shift), scope.centred),
            hits,
            merits,
        )
        hits["score"] -= filters.offsets[:, None]
        merits -= filters.offsets[:, None]
        return RegionHits(hits[self._original_order], merits[self._original_order])


def search_objects(
    searches: Sequence[RegionSearch],
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    progress: Progress,
    stage: str,
) -> Iterator[tuple[int, list[RegionHits]]]:
    """Yield each object's index, with what each search found in it. Objects come an image at a time."""
    by_photo = indices_by_image(instances)

    def search_image(image: int) -> list[tuple[int, list[RegionHits]]]:
        indices = by_photo[image]
        requests = [min(search.request(instances[index].box) for search in searches) for index in indices]
        pyramids = photos[image].pyramids(searches[0].feature_map, requests)
        return [
            (index, [search.search(pyramid, instances[index]) for search in searches])
            for index, pyramid in zip(indices, pyramids, strict=True)
        ]

    for done, found in enumerate(distributed_map(search_image, by_photo)):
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
    """Write each part's best window in one box to `hits` [part, side], and raise `merits` to its merit.

    `pyramid` is the cells and the levels, `filters` the packed filters and their extents, and `scope` a `RegionScope`'s
    level_radius, guided, max_shift and centred. `expected` holds, for each part: its scale index, ascending; its place
    in the box; the object's keypoint for each side (NaN if it has none, infinite if none is asked for); and the offset
    from that keypoint to the part's centre.
    """
    cells, levels = pyramid
    packed, extents = filters
    scale_indices, places, keypoints, keypoint_offsets = expected
    level_radius, guidance, max_shift, centred = scope
    height, width = packed.height, packed.width
    keypoint_radius = max(_KEYPOINT_RADIUS * math.sqrt(height * width), 0.75)
    for index, level in enumerate(levels):
        first = np.searchsorted(scale_indices, level.scale_index - level_radius)
        last = np.searchsorted(scale_indices, level.scale_index + level_radius, side="right")
        # In cells, from the centre of the level's first window.
        x0, y0 = level.x + width * level.cell / 2, level.y + height * level.cell / 2
        box_x, box_y = (box[0] - x0) / level.cell, (box[1] - y0) / level.cell
        box_width, box_height = (box[2] - box[0]) / level.cell, (box[3] - box[1]) / level.cell
        margin = _SURROUND * math.sqrt(box_width * box_height)
        spare_x, spare_y = (0.0, 0.0) if centred else (margin - width / 2, margin - height / 2)

        # The windows that each part and side may take, as (left, right, top, bottom), and all of them together.
        limits = np.empty((last - first, 2, 4), np.int64)
        left, right, top, bottom = level.columns, 0, level.rows, 0
        for part in range(first, last):
            for side in range(2):
                point, limit = keypoints[part, side], limits[part - first, side]
                # abs(side - place) is the place itself, or on the mirrored side, one less the place.
                x, y = box_x + abs(side - places[part, 0]) * box_width, box_y + places[part, 1] * box_height
                shift_x, shift_y = max_shift * box_width, max_shift * box_height
                if not np.isinf(point[0]):
                    x = (point[0] - x0) / level.cell + (1 - 2 * side) * keypoint_offsets[part, 0]
                    y = (point[1] - y0) / level.cell + keypoint_offsets[part, 1]
                    shift_x = shift_y = keypoint_radius
                limit[:] = 0
                if not np.isnan(x):
                    limit[0] = math.ceil(max(0.0, box_x - spare_x - 0.5, x - shift_x))
                    limit[1] = (
                        math.floor(min(level.columns - width, box_x + box_width + spare_x + 0.5, x + shift_x)) + 1
                    )
                    limit[2] = math.ceil(max(0.0, box_y - spare_y - 0.5, y - shift_y))
                    limit[3] = math.floor(min(level.rows - height, box_y + box_height + spare_y + 0.5, y + shift_y)) + 1
                if limit[0] < limit[1] and limit[2] < limit[3]:
                    left, right = min(left, limit[0]), max(right, limit[1])
                    top, bottom = min(top, limit[2]), max(bottom, limit[3])
        if left >= right:
            continue
        columns = right - left
        responses = np.empty((last - first, 2, (bottom - top) * columns), np.float32)
        grid = cells[level.start : level.start + level.rows * level.columns].reshape(level.rows, level.columns, -1)
        correlate(grid, (top, left, bottom - top, columns), packed, first, responses, 0)

        place_weight = guidance * _PLACE_PENALTY
        for part in range(first, last):
            size_penalty = guidance * _SIZE_PENALTY * (level.scale_index - scale_indices[part]) ** 2
            for side in range(2):
                scores, limit = responses[part - first, side], limits[part - first, side]
                best, best_row, best_column = merits[part, side], -1, -1
                for row in range(limit[2], limit[3]):
                    penalty = size_penalty + place_weight * ((row - box_y) / box_height - places[part, 1]) ** 2
                    for column in range(limit[0], limit[1]):
                        merit = scores[np.uint64((row - top) * columns + column - left)] - penalty
                        if merit > best:
                            merit -= place_weight * ((column - box_x) / box_width - abs(side - places[part, 0])) ** 2
                            if merit > best:
                                best, best_row, best_column = merit, row, column
                if best_row >= 0:
                    merits[part, side] = best
                    hit = hits[part, side]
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
