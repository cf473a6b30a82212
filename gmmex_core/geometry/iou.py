"""Areas and intersection over union (IoU) for arrays of boxes (..., 4). `boxes.py` handles single boxes."""

import numpy as np

from gmmex_core.runtime.compiled import kernel


def intersection_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the area that each box of `a` shares with its counterpart in `b`. The arrays broadcast."""
    return np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=-1)


def box_sizes(boxes: np.ndarray) -> np.ndarray:
    """Return √(width · height) of each box."""
    return np.sqrt((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1))


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the IoU of each box of `a` with its counterpart in `b`. Pass `a[:, None]` to get every pair."""
    intersection = intersection_areas(a, b)
    return intersection / (
        (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1) - intersection
    )


def best_ious(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each box, the index of the one in `others` that it overlaps most, and their IoU.

    With no overlap, both are zero.
    """
    order = np.argsort(others[:, 0], kind="stable")
    return _best_ious_of_sorted(np.ascontiguousarray(boxes, float), np.ascontiguousarray(others[order], float), order)


@kernel
def _best_ious_of_sorted(boxes: np.ndarray, others: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute `best_ious` for `others` that are sorted by their left edge, and had these `indices` before.

    Each box is then compared only with those in its own columns.
    """
    nearest, best = np.zeros(len(boxes), np.int64), np.zeros(len(boxes))
    rightmost = others[:, 2].copy()  # among the others up to each
    for other in range(1, len(others)):
        rightmost[other] = max(rightmost[other], rightmost[other - 1])
    for index in range(len(boxes)):
        x0, y0, x1, y1 = boxes[index]
        for other in range(np.searchsorted(rightmost, x0), len(others)):
            u0, v0, u1, v1 = others[other, 0], others[other, 1], others[other, 2], others[other, 3]
            if u0 >= x1:
                break
            intersection = max(0.0, min(x1, u1) - max(x0, u0)) * max(0.0, min(y1, v1) - max(y0, v0))
            if intersection > 0:
                iou = intersection / ((x1 - x0) * (y1 - y0) + (u1 - u0) * (v1 - v0) - intersection)
                if iou > best[index] or (iou == best[index] and indices[other] < nearest[index]):
                    nearest[index], best[index] = indices[other], iou
    return nearest, best
