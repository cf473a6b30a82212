"""Greedy non-maximum suppression (NMS), and box voting."""

import numpy as np

from gmmex_core.runtime.compiled import kernel

SHARPNESS = 4.0  # how fast a voter's weight falls with its score, on an SVM's scale
_BOXES_IN_A_CELL = 64


def nms(
    boxes: np.ndarray, scores: np.ndarray, top: int, iou_threshold: float, cover_threshold: float = 1.0
) -> np.ndarray:
    """Return the indices of the `top` best boxes after greedy non-maximum suppression, best first.

    A box suppresses a worse one if their IoU is above `iou_threshold`, or if more than `cover_threshold` of the smaller
    lies in the other.
    """
    order = np.argsort(-scores, kind="stable")
    return order[nms_of_sorted(np.ascontiguousarray(boxes[order]), top, iou_threshold, cover_threshold)]


@kernel
def _grid(boxes: np.ndarray, entered: int) -> tuple[np.ndarray, np.ndarray]:
    """Lay a coarse grid over the boxes, so that each need be compared only with those that share a cell with it.

    About `entered` of them will be entered in it. Returns each box's first and last column and row,
    and where each cell's list of boxes starts.
    """
    count = max(1, int(np.sqrt(entered / _BOXES_IN_A_CELL)))
    cells = np.zeros((len(boxes), 4), np.int64)
    for axis in range(2 if count > 1 else 0):
        low, high = boxes[:, axis].min(), boxes[:, axis + 2].max()
        side = max((high - low) / count, np.median(boxes[:, axis + 2] - boxes[:, axis]), 1e-9)
        for index in range(len(boxes)):
            for corner in (axis, axis + 2):
                cells[index, corner] = min(count - 1, int((boxes[index, corner] - low) / side))
    starts = np.zeros(count * count + 1, np.int64)
    for index in range(len(boxes)):
        for row in range(cells[index, 1], cells[index, 3] + 1):
            starts[row * count + cells[index, 0] + 1 : row * count + cells[index, 2] + 2] += 1
    return cells, np.cumsum(starts)[:-1].reshape(count, count)


@kernel
def _empty_lists(cells: np.ndarray) -> np.ndarray:
    """Return an array that can hold the lists of boxes of all the grid's cells, end to end."""
    return np.empty(((cells[:, 2] - cells[:, 0] + 1) * (cells[:, 3] - cells[:, 1] + 1)).sum(), np.int64)


@kernel
def _add_to_grid(index: int, cells: np.ndarray, ends: np.ndarray, lists: np.ndarray) -> None:
    """Add a box to the list of each cell that it touches."""
    for row in range(cells[index, 1], cells[index, 3] + 1):
        for column in range(cells[index, 0], cells[index, 2] + 1):
            lists[ends[row, column]] = index
            ends[row, column] += 1


@kernel
def _pair_areas(boxes: np.ndarray, first: int, second: int) -> tuple[float, float, float]:
    """Return the area that two boxes have in common, and the area of each."""
    x0, y0, x1, y1 = boxes[first, 0], boxes[first, 1], boxes[first, 2], boxes[first, 3]
    u0, v0, u1, v1 = boxes[second, 0], boxes[second, 1], boxes[second, 2], boxes[second, 3]
    intersection = max(0.0, min(x1, u1) - max(x0, u0)) * max(0.0, min(y1, v1) - max(y0, v0))
    return intersection, (x1 - x0) * (y1 - y0), (u1 - u0) * (v1 - v0)


@kernel
def nms_of_sorted(boxes: np.ndarray, top: int, iou_threshold: float, cover_threshold: float) -> np.ndarray:
    """Return the indices that `nms` keeps, for boxes that are already sorted best first."""
    cells, starts = _grid(boxes, min(top, len(boxes)))
    ends, lists = starts.copy(), _empty_lists(cells)

    def is_suppressed(index: int) -> bool:
        for row in range(cells[index, 1], cells[index, 3] + 1):
            for column in range(cells[index, 0], cells[index, 2] + 1):
                for place in range(starts[row, column], ends[row, column]):
                    intersection, area, other_area = _pair_areas(boxes, index, lists[place])
                    if (
                        intersection > iou_threshold * (area + other_area - intersection)
                        or intersection > cover_threshold * min(area, other_area) + 1e-6
                    ):
                        return True
        return False

    kept = np.empty(min(top, len(boxes)), np.int64)
    count = 0
    for index in range(len(boxes)):
        if count == len(kept):
            break
        if not is_suppressed(index):
            _add_to_grid(index, cells, ends, lists)
            kept[count] = index
            count += 1
    return kept[:count]


@kernel
def box_voting(boxes: np.ndarray, scores: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `kept` boxes and their scores, after a vote among all the boxes whose IoU with each is above 0.5.

    A kept box becomes the weighted mean of its voters. A voter's weight falls exponentially with how much less it
    scores, and the sum of the weights raises the score.
    """
    cells, starts = _grid(boxes, len(boxes))
    ends, lists = starts.copy(), _empty_lists(cells)
    for index in range(len(boxes)):
        _add_to_grid(index, cells, ends, lists)
    voted_boxes, voted_scores = np.zeros((len(kept), 4)), np.empty(len(kept))
    for place, index in enumerate(kept):
        total = 0.0
        for row in range(cells[index, 1], cells[index, 3] + 1):
            for column in range(cells[index, 0], cells[index, 2] + 1):
                for other in lists[starts[row, column] : ends[row, column]]:
                    intersection, area, other_area = _pair_areas(boxes, index, other)
                    # A pair that shares several cells is counted in the first of them.
                    first_row = max(cells[index, 1], cells[other, 1])
                    first_column = max(cells[index, 0], cells[other, 0])
                    is_voter = other == index or 3 * intersection > area + other_area  # their IoU is above 0.5
                    if row == first_row and column == first_column and is_voter:
                        weight = np.exp(SHARPNESS * min(0.0, scores[other] - scores[index]))
                        voted_boxes[place] += weight * boxes[other]
                        total += weight
        voted_boxes[place] /= total
        voted_scores[place] = scores[index] + np.log(total) / SHARPNESS
    return voted_boxes, voted_scores
