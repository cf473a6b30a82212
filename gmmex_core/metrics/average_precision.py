"""Precision-recall curves, and average precision by the two rules of PASCAL VOC."""

import numpy as np


def precision_and_recall(scores: np.ndarray, correct: np.ndarray, relevant: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the precision and the recall after each detection, best first, when there are `relevant` objects."""
    true_positives = np.cumsum(correct[np.argsort(-scores, kind="stable")])
    return true_positives / np.arange(1, len(true_positives) + 1), true_positives / max(relevant, 1)


def average_precision(precision: np.ndarray, recall: np.ndarray) -> float:
    """Return VOC's all-point AP: the area under the curve, with each precision raised to the best that follows it.

    >>> average_precision(*precision_and_recall(np.array([3, 2, 1]), np.array([False, True, True]), 4))
    0.3333333333333333
    """
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ np.diff(recall, prepend=0))


def eleven_point_precision(precision: np.ndarray, recall: np.ndarray) -> float:
    """Return VOC 2007's AP: the mean of the best precision at a recall of at least 0, 0.1, … 1."""
    return float(np.mean([precision[recall >= tenths / 10].max(initial=0) for tenths in range(11)]))
