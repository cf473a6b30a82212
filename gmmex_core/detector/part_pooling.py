"""The parts' responses in a box, max-pooled on 4×4, 2×2 and 1×1 grids (Sect. 3.5).

A part is sought near the size that its exemplar has in its own object, and a window belongs to the grid
cell that holds its centre. Responses are made a tile at a time, and only where some box needs them.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmex_core.features.pyramid import BASE_CELL, LEVELS_PER_OCTAVE, Pyramid
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.runtime.compiled import kernel
from gmmex_core.scan.correlate import PackedFilters, correlate
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import Filters

GRID = 4
REGIONS = GRID * GRID + 4 + 1  # the cells of all three grids
LEVEL_RADIUS = 1.5  # pyramid levels on each side of a part's expected size
STEPS = 24  # in a standard deviation: pooled scores are bytes, so those below zero count as zero
_TILE = 20  # windows each way
LENGTH = 21.0  # that a box's features are scaled to
DAMPING = 10 * STEPS  # added to their own length first, so that faint responses stay faint


@dataclass(frozen=True, eq=False)
class Pooler:
    """Max-pools the responses of a bank of parts inside boxes."""

    parts: FilterBank
    cells: np.ndarray  # (parts,): the side of each part's cell, as a share of its object's size

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, Filters, np.ndarray]]:
        """For each shape: the parts' indices, their filters, and their scale indices relative to the object's.

        They are sorted by size, so that the parts that suit a box on a pyramid level are one slice.
        """
        part_scales = LEVELS_PER_OCTAVE * np.log2(self.cells)
        groups = []
        for indices, filters in self.parts.groups:
            order = np.argsort(part_scales[indices], kind="stable")
            groups.append((np.array(indices)[order], filters[order], part_scales[indices][order]))
        return groups

    def pool(self, pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        """Return each part's best score in each cell of the fine grid, as uint8 (boxes, GRID, GRID, side, parts).

        Side 1 is the mirrored filter's.
        """
        pooled = np.empty((len(boxes), GRID, GRID, 2, len(self.parts)), np.uint8)
        if not len(boxes):
            return pooled
        boxes = np.ascontiguousarray(boxes)
        for indices, filters, part_scales in self._groups:
            # A box too small for the pyramid is searched on its finest levels.
            box_scales = np.maximum(
                LEVELS_PER_OCTAVE * np.log2(box_sizes(boxes) / BASE_CELL),
                pyramid.levels["scale_index"][-1] - part_scales[0] - LEVEL_RADIUS,
            )
            best = np.zeros((*pooled.shape[:-1], len(indices)), np.uint8)
            group = filters.packed, filters.offsets.astype(np.float32), part_scales
            _pool(pyramid.cells, pyramid.levels, group, boxes, box_scales, LEVEL_RADIUS, best)
            pooled[..., indices] = best
        return pooled


@kernel
def pooled_features(pooled: np.ndarray, sign: float, out: np.ndarray) -> None:
    """Fill the start of each row of `out` with (REGIONS, parts): a box's grids, plus `sign` times its mirror image's.

    The sum says whether the box holds an object, facing either way, and the difference says which way.
    """
    part_count = pooled.shape[-1]
    grids = np.empty((2, REGIONS, part_count), np.float32)
    flat = grids.reshape(2, -1)
    for box in range(len(pooled)):
        grids[:, GRID * GRID :] = 0
        for side in range(2):
            for j in range(GRID):
                for i in range(GRID):
                    scores = pooled[box, j, GRID - 1 - i if side else i, side]
                    fine, coarse, whole = (
                        grids[side, j * GRID + i],
                        grids[side, GRID * GRID + j // 2 * 2 + i // 2],
                        grids[side, -1],
                    )
                    for part in range(part_count):
                        fine[part] = score = np.float32(scores[part])
                        coarse[part] = score if score > coarse[part] else coarse[part]
                        whole[part] = score if score > whole[part] else whole[part]
        squares = np.float32(0)
        for i in range(flat.shape[1]):
            squares += flat[0, i] * flat[0, i] + flat[1, i] * flat[1, i]
        scale, mirrored_weight = np.float32(LENGTH / (math.sqrt(squares / 2) + DAMPING)), np.float32(sign)
        for i in range(flat.shape[1]):
            out[box, i] = scale * (flat[0, i] + mirrored_weight * flat[1, i])


@kernel
def _pool(
    cells: np.ndarray,
    levels: np.ndarray,
    filters: tuple[PackedFilters, np.ndarray, np.ndarray],
    boxes: np.ndarray,
    box_scales: np.ndarray,
    level_radius: float,
    out: np.ndarray,
) -> None:
    """Raise `out` (boxes, GRID, GRID, side, parts) to each part's best score in each cell of each box's grid.

    `filters` holds the packed filters, their offsets, and their scale indices relative to an object's, ascending. A
    part is sought within `level_radius` pyramid levels of that index plus the box's own, from `box_scales`.
    """
    packed, offsets, part_scales = filters
    height, width = packed.height, packed.width
    count = len(part_scales)
    # For each box on the level in hand: its parts, and the windows at which its grid's lines fall.
    part_ranges = np.empty((len(boxes), 2), np.int64)
    grid_lines = np.empty((len(boxes), 2, GRID + 1), np.int64)
    # One tile's scores as bytes, with the parts last so that pooling vectorises over them.
    by_window = np.empty((_TILE * _TILE, 2, count), np.uint8)
    steps = np.empty(_TILE * _TILE, np.uint8)
    for level in levels:
        window_counts = level.columns - width + 1, level.rows - height + 1
        first_centre = level.x + width * level.cell / 2, level.y + height * level.cell / 2
        for box in range(len(boxes)):
            part_ranges[box, 0] = np.searchsorted(
                part_scales, level.scale_index - box_scales[box] - level_radius - 1e-6
            )
            part_ranges[box, 1] = np.searchsorted(part_scales, level.scale_index - box_scales[box] + level_radius)
            for axis in range(2):
                for line in range(GRID + 1):
                    position = boxes[box, axis] + (boxes[box, axis + 2] - boxes[box, axis]) * line / GRID
                    grid_lines[box, axis, line] = min(
                        max(math.ceil((position - first_centre[axis]) / level.cell), 0), window_counts[axis]
                    )
        active = np.flatnonzero(part_ranges[:, 0] < part_ranges[:, 1])
        grid = cells[level.start : level.start + level.rows * level.columns].reshape(level.rows, level.columns, -1)
        for tile_top in range(0, window_counts[1], _TILE):
            band_boxes = active[
                (grid_lines[active, 1, 0] < tile_top + _TILE) & (grid_lines[active, 1, GRID] > tile_top)
            ]
            for tile_left in range(0, window_counts[0], _TILE):
                tile_boxes = band_boxes[
                    (grid_lines[band_boxes, 0, 0] < tile_left + _TILE) & (grid_lines[band_boxes, 0, GRID] > tile_left)
                ]
                if not len(tile_boxes):
                    continue
                left = max(tile_left, grid_lines[tile_boxes, 0, 0].min())
                right = min(tile_left + _TILE, grid_lines[tile_boxes, 0, GRID].max())
                top = max(tile_top, grid_lines[tile_boxes, 1, 0].min())
                bottom = min(tile_top + _TILE, grid_lines[tile_boxes, 1, GRID].max())
                first, last = part_ranges[tile_boxes, 0].min(), part_ranges[tile_boxes, 1].max()
                columns = right - left
                if left >= right or top >= bottom:
                    continue
                responses = np.empty((last - first, 2, (bottom - top) * columns), np.float32)
                correlate(grid, (top, left, bottom - top, columns), packed, first, responses, 0)
                for part in range(first, last):
                    for side in range(2):
                        scores, offset = responses[part - first, side], offsets[part]
                        for window in range(len(scores)):
                            step = int(np.int32((scores[window] - offset) * np.float32(STEPS) + np.float32(0.5)))
                            steps[window] = min(max(step, 0), 255)
                        for window in range(len(scores)):
                            by_window[window, side, np.uint64(part)] = steps[window]
                for box in tile_boxes:
                    _max_into_grid(by_window, (left, top, right, bottom), grid_lines[box], part_ranges[box], out[box])


@kernel
def _max_into_grid(
    tile: np.ndarray, area: tuple[int, int, int, int], lines: np.ndarray, parts: np.ndarray, out: np.ndarray
) -> None:
    """Raise one box's grid `out` to a tile's scores (window, side, part), for the parts in the range `parts`."""
    left, top, right, bottom = area
    low, high = np.uint64(parts[0]), np.uint64(parts[1])
    for j in range(GRID):
        for y in range(max(top, lines[1, j]), min(bottom, lines[1, j + 1])):
            for i in range(GRID):
                for x in range(max(left, lines[0, i]), min(right, lines[0, i + 1])):
                    window = np.uint64((y - top) * (right - left) + x - left)
                    for side in range(2):
                        for part in range(low, high):
                            out[j, i, side, part] = max(tile[window, side, part], out[j, i, side, part])
