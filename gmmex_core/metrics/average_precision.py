"""Average precision."""

import numpy as np


def precision_and_recall(scores: np.ndarray, right: np.ndarray, relevant: int) -> tuple[np.ndarray, np.ndarray]:
    """After each detection, best first."""
    found = np.cumsum(right[np.argsort(-scores, kind="stable")])
    return found / np.arange(1, len(found) + 1), found / max(relevant, 1)


def average_precision(precision: np.ndarray, recall: np.ndarray) -> float:
    """VOC's all-point rule: the area under the curve, with each precision raised to the best that follows it.

    >>> average_precision(*precision_and_recall(np.array([3, 2, 1]), np.array([False, True, True]), 4))
    0.3333333333333333
    """
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ np.diff(recall, prepend=0))


def eleven_point_precision(precision: np.ndarray, recall: np.ndarray) -> float:
    """VOC 2007's rule: the mean of the best precision at a recall of at least 0, 0.1, … 1."""
    return float(np.mean([precision[recall >= tenths / 10].max(initial=0) for tenths in range(11)]))
