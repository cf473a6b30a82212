"""The detector's second stage in the graph: `Pooler.pool`, `pooled_features` and `Rescorer.predict`."""

from collections.abc import Iterator

import numpy as np

from gmmex_core.detector import part_pooling
from gmmex_core.detector.part_pooling import GRID, LEVEL_RADIUS, REGIONS, Pooler
from gmmex_core.detector.rescorer import Rescorer
from gmmex_core.detector.second_stage_features import PooledParts
from gmmex_core.features.pyramid import BASE_CELL, LEVELS_PER_OCTAVE
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.io.onnx_detector.candidates import Candidates
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.onnx_detector.pyramid import GraphPyramid, correlate
from gmmex_core.io.tracing.control_flow import repeat
from gmmex_core.io.tracing.symbol import Tensor, node, symbol
from gmmex_core.scan.filters import Filters

_PARTS_AT_ONCE = 16
_TOLERANCE = 1e-4  # of a scale index, for float32's rounding


def rescore(
    rescorer: Rescorer, photo: GraphPhoto, pyramid: GraphPyramid, depth: Tensor, candidates: Candidates
) -> tuple[Tensor, Tensor]:
    """Return the candidates' scores and box deltas. `depth` is the finest scale index at which parts are sought.

    Both are linear in the pooled features once those are scaled, so their sums are taken a few parts at a time.
    """
    assert isinstance(rescorer.extractor, PooledParts) and rescorer.box_regressor
    length = rescorer.extractor.length
    weights = np.vstack([rescorer.box_regressor.weights, rescorer.weights]).T  # for dx, dy, dw, dh and the score
    by_part = weights[:length].reshape(REGIONS, -1, 5)
    mirror_signs = np.array([-1, 1, 1, 1, 1])
    sums = squares = 0
    for parts, pooled in _pool(rescorer.extractor.pooler, pyramid, depth, candidates["box"]):
        plain, mirrored = (
            _all_grids(pooled[:, :, :, :, 0], len(parts)),
            _all_grids(pooled[:, :, ::-1, :, 1], len(parts)),
        )
        own = by_part[:, parts].reshape(-1, 5)
        sums += plain @ own + mirrored @ (own * mirror_signs)
        squares += np.vecdot(plain, plain) + np.vecdot(mirrored, mirrored)
    scales = part_pooling.LENGTH / (np.sqrt(squares / 2) + part_pooling.DAMPING)
    outputs = scales[:, None] * sums + _context_features(photo, candidates) @ weights[length:-1] + weights[-1]
    return outputs[:, 4], outputs[:, :4]


def _context_features(photo: GraphPhoto, candidates: Candidates) -> Tensor:
    """Return the template's logit, the size prior, and whether the box meets a side, the top or the bottom."""
    meets = abs(candidates["box"] - photo.box) < 0.005 * photo.size
    edges = [3.0 * flags for flags in (meets[:, 0] | meets[:, 2], meets[:, 1], meets[:, 3])]
    return np.column_stack([candidates["logit"], candidates["prior"], *edges])


def _all_grids(fine: Tensor, parts: int) -> Tensor:
    """Return the rows (boxes, REGIONS · parts) of the fine, the coarse and the whole grid, given the fine one."""
    coarse = fine.reshape(-1, 2, GRID // 2, 2, GRID // 2, parts).max(axis=(2, 4))
    return np.hstack([fine.reshape(-1, GRID**2 * parts), coarse.reshape(-1, 4 * parts), coarse.max(axis=(1, 2))])


def _pool(pooler: Pooler, pyramid: GraphPyramid, depth: Tensor, boxes: Tensor) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Yield the indices of a few parts of like size, and their best scores (boxes, GRID, GRID, parts, side)."""
    part_scales = LEVELS_PER_OCTAVE * np.log2(pooler.cells)
    for indices, filters in pooler.parts.groups:
        scales = part_scales[indices]
        # A box too small for the pyramid is searched on its finest levels.
        box_scales = (LEVELS_PER_OCTAVE * np.log2(box_sizes(boxes) / BASE_CELL)).clip(
            depth - scales.min() - LEVEL_RADIUS
        )
        wanted = np.where(pyramid.scale_indices >= depth, pyramid.scale_indices, -np.inf)[:, None] - box_scales
        for first in range(0, len(indices), _PARTS_AT_ONCE):
            some = np.argsort(scales, kind="stable")[first : first + _PARTS_AT_ONCE]
            yield np.take(indices, some), _pool_some(filters[some], scales[some], pyramid, boxes, wanted)


def _pool_some(filters: Filters, scales: np.ndarray, pyramid: GraphPyramid, boxes: Tensor, wanted: Tensor) -> Tensor:
    """Pool parts of one shape. `wanted` (levels, boxes) is the scale of the parts that suit each box on each level."""
    lowest, highest = wanted - LEVEL_RADIUS - _TOLERANCE, wanted + LEVEL_RADIUS
    is_active = (lowest <= scales.max()) & (highest > scales.min())
    levels = np.flatnonzero(is_active.any(axis=1))

    def on_level(index: Tensor, pooled: Tensor) -> tuple[Tensor]:
        level = levels[index]
        rows = np.flatnonzero(is_active[level])
        suits = (lowest[level, rows, None] <= scales) & (highest[level, rows, None] > scales)
        best = _best_in_grids(filters, pyramid, level, boxes[rows]) * suits[:, None, None, :, None]
        return (node("ScatterND", pooled, rows[:, None], np.maximum(pooled[rows], best)),)

    blank = np.broadcast_to(symbol(0.0), (boxes.shape[0], GRID, GRID, len(scales), 2))
    (pooled,) = repeat(levels.shape[0], on_level, blank)
    return np.floor(part_pooling.STEPS * pooled + 0.5).clip(0, 255)


def _best_in_grids(filters: Filters, pyramid: GraphPyramid, level: Tensor, boxes: Tensor) -> Tensor:
    """Return the best score on one level among the windows whose centre is in each cell of each box's grid, or zero."""
    places = boxes[:, None, :2] + (boxes[:, None, 2:] - boxes[:, None, :2]) * np.linspace(0, 1, GRID + 1)[:, None]
    lines = np.ceil((places - pyramid.first_centre(level, filters)) / pyramid.cell_sizes[level])
    lines = lines.clip(0, pyramid.window_counts(level, filters))  # (boxes, GRID + 1, x and y)
    start, end = lines.min(axis=(0, 1)).astype(int), lines.max(axis=(0, 1)).astype(int) + filters.shape[::-1]
    maps = correlate(pyramid.cells(level)[start[1] : end[1], start[0] : end[0]], filters)
    x, y = lines[:, None, :, 0] - start[0], lines[:, :, None, 1] - start[1]
    # A region is an image's index, and its first and last column and row.
    corners = symbol(0.0), x[..., :-1], y[:, :-1], x[..., 1:] - 1, y[:, 1:] - 1
    regions = np.stack([np.broadcast_to(part, (boxes.shape[0], GRID, GRID)) for part in corners], axis=3)
    best = node("MaxRoiPool", maps.reshape(1, -1, *maps.shape[2:]), regions.reshape(-1, 5), pooled_shape=[1, 1])
    has_windows = (x[..., 1:] > x[..., :-1]) & (y[:, 1:] > y[:, :-1])
    return best.reshape(-1, GRID, GRID, len(filters.weights), 2) * has_windows[..., None, None]
