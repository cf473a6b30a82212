"""Overlaps between arrays of boxes (..., 4), and non-maximum suppression."""

import numpy as np

from gmmex_core.compiled import kernel

_SHARPNESS = 4.0  # of a vote, for scores on an SVM's scale


def common_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=-1)


def sizes(boxes: np.ndarray) -> np.ndarray:
    """The side of the square with each box's area."""
    return np.sqrt((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1))


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoU, pair by pair."""
    common = common_areas(a, b)
    return common / ((a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1) - common)


def survivors(boxes: np.ndarray, scores: np.ndarray, top: int, overlap: float, cover: float = 1.0) -> np.ndarray:
    """The indices of the `top` best boxes, best first, leaving out those that a better one hides.

    It hides a box if their IoU is above `overlap`, or if more than `cover` of the smaller lies in the other.
    """
    order = np.argsort(-scores, kind="stable")
    return order[_greedy(np.ascontiguousarray(boxes[order]), top, overlap, cover)]


@kernel
def _greedy(boxes: np.ndarray, top: int, overlap: float, cover: float) -> np.ndarray:
    kept, count = np.empty(min(top, len(boxes)), np.int64), 0
    corners = np.empty((4, len(kept)))
    for index in range(len(boxes)):
        if count == len(kept):
            break
        x0, y0, x1, y1 = boxes[index]
        area, hidden = (x1 - x0) * (y1 - y0), False
        for i in range(count):
            across = max(0.0, min(x1, corners[2, i]) - max(x0, corners[0, i]))
            common = across * max(0.0, min(y1, corners[3, i]) - max(y0, corners[1, i]))
            other = (corners[2, i] - corners[0, i]) * (corners[3, i] - corners[1, i])
            hidden |= (common > overlap * (area + other - common)) | (common > cover * min(area, other) + 1e-6)
        if not hidden:
            kept[count], corners[:, count] = index, boxes[index]
            count += 1
    return kept[:count]


@kernel
def merged(boxes: np.ndarray, scores: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kept boxes and their scores, after a vote among all that overlap each by more than a half.

    A voter's weight falls exponentially with how much less it scores, and their sum raises the score.
    """
    out, raised = np.zeros((len(kept), 4)), np.empty(len(kept))
    for place, index in enumerate(kept):
        x0, y0, x1, y1 = boxes[index]
        total = 0.0
        for other in range(len(boxes)):
            u0, v0, u1, v1 = boxes[other, 0], boxes[other, 1], boxes[other, 2], boxes[other, 3]
            common = max(0.0, min(x1, u1) - max(x0, u0)) * max(0.0, min(y1, v1) - max(y0, v0))
            if other == index or 3 * common > (x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0):
                weight = np.exp(_SHARPNESS * min(0.0, scores[other] - scores[index]))
                out[place] += weight * boxes[other]
                total += weight
        out[place] /= total
        raised[place] = scores[index] + np.log(total) / _SHARPNESS
    return out, raised
