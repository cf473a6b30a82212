"""Matching by COCO's rule: each detection, best first, takes the best label that is still free."""

from collections.abc import Container

import numpy as np

from gmmex_core.geometry.iou import box_iou


def overlapping_pairs(boxes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the box's index, the label's index and the IoU of every pair whose IoU is a half or more.

    Such a box holds its label's centre. So it is compared only with the labels whose centres lie in its own columns,
    and an image may have thousands of each.
    """
    centres = (labels[:, 0] + labels[:, 2]) / 2
    order = np.argsort(centres)
    first, last = np.searchsorted(centres[order], boxes[:, 0]), np.searchsorted(centres[order], boxes[:, 2], "right")
    counts = last - first
    box_indices = np.repeat(np.arange(len(boxes)), counts)
    label_indices = order[np.arange(counts.sum()) + np.repeat(last - np.cumsum(counts), counts)]
    with np.errstate(invalid="ignore"):  # two boxes with no area
        ious = box_iou(boxes[box_indices], labels[label_indices])
    enough = ious >= 0.5
    return box_indices[enough], label_indices[enough], ious[enough]


def match_greedily(box_indices: np.ndarray, label_indices: np.ndarray, reusable: Container[int] = ()) -> dict[int, int]:
    """Go through pairs in order, and return the label that each box takes. Only `reusable` labels are taken twice.

    >>> match_greedily(np.array([0, 0, 1, 1, 2]), np.array([7, 8, 7, 8, 8]))
    {0: 7, 1: 8}
    """
    matches: dict[int, int] = {}
    taken = set()
    for box, label in zip(box_indices.tolist(), label_indices.tolist(), strict=True):
        if box not in matches and (label not in taken or label in reusable):
            matches[box] = label
            taken.add(label)
    return matches
