"""Suppression, voting, overlaps and peaks, in the graph."""

import numpy as np

from gmmex_core.geometry.iou import box_iou
from gmmex_core.geometry.nms import SHARPNESS
from gmmex_core.io.tracing.control_flow import in_chunks, repeat_while
from gmmex_core.io.tracing.symbol import Tensor, arange, node, symbol, top_indices

_PAIRS = 1 << 20  # of boxes, that are compared at once
_LOWEST = -1e30  # score that takes part in suppression


def nms_of_each(boxes: Tensor, scores: Tensor, top: Tensor, iou_threshold: float) -> tuple[Tensor, Tensor]:
    """Suppress within each of several lists, given as boxes (lists, n, 4) and scores (lists, n).

    Returns the list and the index of each box that is kept, best first within a list. A score of −∞ is never kept.
    """
    kept = node("NonMaxSuppression", boxes, scores[:, None], [top], [iou_threshold], [_LOWEST], dtype=int, ndim=2)
    return kept[:, 0], kept[:, 2]


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, top: Tensor = None) -> Tensor:
    """Return the indices of the best boxes after greedy non-maximum suppression, best first."""
    return nms_of_each(boxes[None], scores[None], scores.shape[0] if top is None else top, iou_threshold)[1]


def nms_with_cover(boxes: Tensor, scores: Tensor, iou_threshold: float, cover_threshold: float) -> Tensor:
    """Do as `nms`, and also suppress a box if more than `cover_threshold` of the smaller of a pair is in the other."""
    corners = boxes.T
    areas = (corners[2] - corners[0]) * (corners[3] - corners[1])

    def keep_the_best(kept: Tensor, waiting: Tensor) -> tuple[Tensor, Tensor]:
        best, rest = waiting[:1], waiting[1:]
        own, others = corners[:, best], corners[:, rest]
        sides = np.maximum(np.minimum(own[2:], others[2:]) - np.maximum(own[:2], others[:2]), 0)
        shared, area, other_areas = sides[0] * sides[1], areas[best], areas[rest]
        most = np.minimum(
            iou_threshold * (area + other_areas - shared), cover_threshold * np.minimum(area, other_areas)
        )
        return np.concatenate([kept, best]), rest[shared <= most]

    kept, _ = repeat_while(
        lambda _, waiting: waiting.shape[0] > 0, keep_the_best, np.empty(0, int), top_indices(scores)
    )
    return kept


def box_voting(boxes: Tensor, scores: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """Return the kept boxes and their scores after the vote of `geometry.nms.box_voting`."""

    def vote(rows: slice) -> Tensor:
        own = kept[rows, None]
        is_voter = (box_iou(boxes[own], boxes) > 0.5) | (own == arange(scores.shape[0]))
        weights = is_voter * np.exp(SHARPNESS * np.minimum(scores - scores[own], 0))
        totals = weights.sum(axis=1, keepdims=True)
        return np.hstack([weights @ boxes / totals, scores[own] + np.log(totals) / SHARPNESS])

    voted = in_chunks(kept.shape[0], 1 + _PAIRS // (1 + scores.shape[0]), vote)
    return voted[:, :4], voted[:, 4]


def best_ious(boxes: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Return, for each box, the index of the one in `others` that it overlaps most, and their IoU.

    If there are no others, the index is zero: see `padded`.
    """
    others = np.concatenate([others, [(-2.0, -2.0, -1.0, -1.0)]])

    def nearest(rows: slice) -> Tensor:
        return box_iou(boxes[rows, None], others).argmax(axis=1)

    indices = in_chunks(boxes.shape[0], 1 + _PAIRS // others.shape[0], nearest)
    return indices, box_iou(boxes, others[indices])


def padded(values: Tensor) -> Tensor:
    """Return a vector with a zero appended, so that any index from `best_ious` lies in it."""
    return np.concatenate([values, [0]])


def neighbours(maps: Tensor) -> list[Tensor]:
    """Return the values to the left, to the right, above and below in maps (..., rows, columns), or −∞ beyond them."""
    framed = np.pad(maps, [(0, 0)] * (maps.ndim - 2) + [(1, 1)] * 2, constant_values=-np.inf)
    return [framed[..., 1:-1, :-2], framed[..., 1:-1, 2:], framed[..., :-2, 1:-1], framed[..., 2:, 1:-1]]


def grid_points(xs: Tensor, ys: Tensor) -> Tensor:
    """Return the x and y of each point of a grid, as (ys, xs, 2)."""
    return symbol(xs)[:, None] * [1, 0] + symbol(ys)[:, None, None] * [0, 1]


def interpolate(image: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Return the values (..., channels) of an image (channels, rows, columns) at points (..., 2).

    A point is x and y, from zero at the first pixel. Edge pixels repeat beyond the image.
    """
    channels, rows, columns = image.shape
    places = (2 * points / (columns - 1, rows - 1) - 1).reshape(1, 1, -1, 2)
    values = node("GridSample", image[None], places, mode=mode, padding_mode="border", align_corners=1)
    return values[0, :, 0].T.reshape(*points.shape[:-1], channels)
