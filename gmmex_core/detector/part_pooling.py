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
REGIONS = GRID * GRID + 4 + 1
SPREAD = 1.5  # scale_indices on each side of a part's expected size
_STEPS = 24  # in a standard deviation: pooled scores are bytes, so those below zero count as zero
_TILE = 20  # windows each way
_LENGTH, _FAINT = 21.0, 10 * _STEPS  # features are scaled to this length, or less if they are fainter than this


@dataclass(frozen=True, eq=False)
class Pooler:
    parts: FilterBank
    cells: np.ndarray  # each part's cell, as a share of its object's size

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, Filters, np.ndarray]]:
        """Sorted by size, the parts that suit a box on a level are one slice of a group."""
        scale_indices, groups = LEVELS_PER_OCTAVE * np.log2(self.cells), []
        for indices, filters in self.parts.groups:
            order = np.argsort(scale_indices[indices], kind="stable")
            groups.append((np.array(indices)[order], filters[order], scale_indices[indices][order]))
        return groups

    def pool(self, pyramid: Pyramid, boxes: np.ndarray) -> np.ndarray:
        """Each part's best score in each cell of the fine grid: uint8 (boxes, GRID, GRID, side, parts)."""
        out = np.empty((len(boxes), GRID, GRID, 2, len(self.parts)), np.uint8)
        for indices, filters, scale_indices in self._groups if len(boxes) else ():
            # A box too small for the pyramid is searched on its finest levels.
            own = np.maximum(
                LEVELS_PER_OCTAVE * np.log2(box_sizes(boxes) / BASE_CELL),
                pyramid.levels["scale_index"][-1] - scale_indices[0] - SPREAD,
            )
            best = np.zeros((*out.shape[:-1], len(indices)), np.uint8)
            group = filters.packed, filters.offsets.astype(np.float32), scale_indices
            _pool(pyramid.cells, pyramid.levels, group, np.ascontiguousarray(boxes), own, SPREAD, best)
            out[..., indices] = best
        return out


@kernel
def pooled_features(pooled: np.ndarray, sign: float, out: np.ndarray) -> None:
    """Fill the start of each row of `out` with (REGIONS, parts): a box's grids, plus `sign` times its mirror image's.

    The sum says whether the box holds an object, facing either way, and the difference says which way.
    """
    count = pooled.shape[-1]
    grids = np.empty((2, REGIONS, count), np.float32)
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
                    for part in range(count):
                        fine[part] = score = np.float32(scores[part])
                        coarse[part] = score if score > coarse[part] else coarse[part]
                        whole[part] = score if score > whole[part] else whole[part]
        squares = np.float32(0)
        for i in range(flat.shape[1]):
            squares += flat[0, i] * flat[0, i] + flat[1, i] * flat[1, i]
        scale, other = np.float32(_LENGTH / (math.sqrt(squares / 2) + _FAINT)), np.float32(sign)
        for i in range(flat.shape[1]):
            out[box, i] = scale * (flat[0, i] + other * flat[1, i])


@kernel
def _pool(
    cells: np.ndarray,
    levels: np.ndarray,
    filters: tuple[PackedFilters, np.ndarray, np.ndarray],
    boxes: np.ndarray,
    own: np.ndarray,
    spread: float,
    out: np.ndarray,
) -> None:
    bank, offsets, scale_indices = filters
    height, width, count = bank.height, bank.width, len(scale_indices)
    # For each box on the level in hand: its parts, and the windows at which its grid's lines fall.
    chosen, lines = np.empty((len(boxes), 2), np.int64), np.empty((len(boxes), 2, GRID + 1), np.int64)
    turned, steps = np.empty((_TILE * _TILE, 2, count), np.uint8), np.empty(_TILE * _TILE, np.uint8)
    for level in levels:
        limits = level.columns - width + 1, level.rows - height + 1
        corner = level.x + width * level.cell / 2, level.y + height * level.cell / 2
        for box in range(len(boxes)):
            chosen[box, 0] = np.searchsorted(scale_indices, level.scale_index - own[box] - spread - 1e-6)
            chosen[box, 1] = np.searchsorted(scale_indices, level.scale_index - own[box] + spread)
            for axis in range(2):
                for line in range(GRID + 1):
                    at = boxes[box, axis] + (boxes[box, axis + 2] - boxes[box, axis]) * line / GRID
                    lines[box, axis, line] = min(max(math.ceil((at - corner[axis]) / level.cell), 0), limits[axis])
        active = np.flatnonzero(chosen[:, 0] < chosen[:, 1])
        grid = cells[level.start : level.start + level.rows * level.columns].reshape(level.rows, level.columns, -1)
        for tile_top in range(0, limits[1], _TILE):
            band = active[(lines[active, 1, 0] < tile_top + _TILE) & (lines[active, 1, GRID] > tile_top)]
            for tile_left in range(0, limits[0], _TILE):
                here = band[(lines[band, 0, 0] < tile_left + _TILE) & (lines[band, 0, GRID] > tile_left)]
                if not len(here):
                    continue
                left, right = (
                    max(tile_left, lines[here, 0, 0].min()),
                    min(tile_left + _TILE, lines[here, 0, GRID].max()),
                )
                top, bottom = max(tile_top, lines[here, 1, 0].min()), min(tile_top + _TILE, lines[here, 1, GRID].max())
                first, last, columns = chosen[here, 0].min(), chosen[here, 1].max(), right - left
                if left >= right or top >= bottom:
                    continue
                responses = np.empty((last - first, 2, (bottom - top) * columns), np.float32)
                correlate(grid, (top, left, bottom - top, columns), bank, first, responses, 0)
                for part in range(first, last):
                    for side in range(2):
                        scores, offset = responses[part - first, side], offsets[part]
                        for window in range(len(scores)):
                            step = int(np.int32((scores[window] - offset) * np.float32(_STEPS) + np.float32(0.5)))
                            steps[window] = min(max(step, 0), 255)
                        for window in range(len(scores)):
                            turned[window, side, np.uint64(part)] = steps[window]
                for box in here:
                    _gather(turned, (left, top, right, bottom), lines[box], chosen[box], out[box])


@kernel
def _gather(
    tile: np.ndarray, area: tuple[int, int, int, int], lines: np.ndarray, parts: np.ndarray, out: np.ndarray
) -> None:
    """Raise one box's grid to the scores (window, side, part) of a tile."""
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
