"""Gathering a patch map's candidate boxes from the network and the template, and fitting them to their objects."""

from dataclasses import dataclass

import numpy as np

from gmmex_core.finding import box_head
from gmmex_core.finding.box_head import ResponseMap
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.finding.seed_boxes import seed_boxes
from gmmex_core.geometry.nms import nms_of_sorted
from gmmex_core.runtime.compiled import kernel

STEPS = 2  # of the box head, before it judges a box
SAME_BOX_IOU = 0.75
LARGEST_DELTA = 0.7
SMALLEST_SIDE = 0.15  # patches


@dataclass(frozen=True)
class Candidates:
    """Boxes in a map's patches, with the box head's outputs for each."""

    boxes: np.ndarray
    head_outputs: np.ndarray
    is_window: np.ndarray  # it is a template's window as that was found


def gather_candidates(head: Perceptron, responses: ResponseMap, windows: np.ndarray) -> Candidates:
    """Return the template's windows, and the boxes that the head makes from those and from the response's peaks."""
    seeds, _ = seed_boxes(responses.plane_sums, *responses.usual_sides)
    boxes = np.concatenate([windows, seeds])
    outputs = head(responses.head_inputs(boxes))
    at_windows = outputs[: len(windows)]
    for _ in range(STEPS):
        boxes = _moved_and_thinned(boxes, outputs, responses.rows, responses.columns)
        outputs = head(responses.head_inputs(boxes))
    is_window = np.arange(len(windows) + len(boxes)) < len(windows)
    return Candidates(np.concatenate([windows, boxes]), np.concatenate([at_windows, outputs]), is_window)


def judge_boxes(head: Perceptron, responses: ResponseMap, boxes: np.ndarray) -> Candidates:
    """Return boxes as candidates, without moving them."""
    outputs = head(responses.head_inputs(boxes))
    return Candidates(boxes, outputs, np.zeros(len(boxes), bool))


@kernel
def _moved_and_thinned(boxes: np.ndarray, outputs: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Apply the head's deltas, and keep one of the boxes that then coincide."""
    moved = np.empty_like(boxes)
    for place, index in enumerate(np.argsort(-outputs[:, box_head.IOU_LOGIT])):
        for axis, length in enumerate((columns, rows)):
            side = boxes[index, axis + 2] - boxes[index, axis]
            shift = min(max(outputs[index, axis] * box_head.DELTA_SCALE, -LARGEST_DELTA), LARGEST_DELTA)
            growth = min(max(outputs[index, axis + 2] * box_head.DELTA_SCALE, -LARGEST_DELTA), LARGEST_DELTA)
            centre = min(max(boxes[index, axis] + (0.5 + shift) * side, 0), length)
            half = max(side * np.exp(growth) / 2, SMALLEST_SIDE)
            moved[place, axis], moved[place, axis + 2] = max(centre - half, 0), min(centre + half, length)
    return moved[nms_of_sorted(moved, len(moved), SAME_BOX_IOU, 1.0)]
