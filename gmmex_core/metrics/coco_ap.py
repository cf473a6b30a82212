"""COCO's average precision, as pycocotools computes it for one category's boxes of every size.

pycocotools scores only the best 100 detections of a category in an image, which would count the rest of a thousand
cells as missed. Here every detection is scored, as if its `maxDets` were unlimited.
"""

from collections.abc import Sequence

import numpy as np

from gmmex_core.geometry.iou import intersection_areas
from gmmex_core.metrics.average_precision import precision_and_recall
from gmmex_core.metrics.detection_matching import GroundTruth
from gmmex_core.metrics.greedy_matching import match_greedily, overlapping_pairs

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_WRONG, _RIGHT, _IGNORED = range(3)


def coco_ap(found: Sequence[tuple[np.ndarray, np.ndarray]], ground_truth: Sequence[GroundTruth]) -> np.ndarray:
    """Return the 101-point AP in percent at each of `IOU_THRESHOLDS`, for each image's (boxes, scores).

    The mean of these is COCO's AP.
    """
    image_scores, image_verdicts = [], []
    for (boxes, scores), truth in zip(found, ground_truth, strict=True):
        order = np.argsort(-scores, kind="stable")
        image_scores.append(scores[order])
        image_verdicts.append(_verdicts(boxes[order], truth))
    scores, objects = np.concatenate(image_scores), sum(len(truth.objects) for truth in ground_truth)
    values = []
    for verdicts in np.hstack(image_verdicts):
        counted = verdicts != _IGNORED
        precision, recall = precision_and_recall(scores[counted], verdicts[counted] == _RIGHT, objects)
        best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        values.append(best_from_here[np.searchsorted(recall, _RECALLS)].mean())
    return 100 * np.array(values)


def _verdicts(boxes: np.ndarray, truth: GroundTruth) -> np.ndarray:
    """Return (thresholds, boxes): whether each of an image's boxes, given best first, is right, wrong or ignored.

    A box takes an ordinary object if it can. If it takes a difficult object or a crowd, it is ignored. Its overlap with
    a crowd is the share of its own area that lies inside, and any number of boxes may take one crowd.
    """
    singles = np.concatenate([truth.objects, truth.difficult])
    crowds = range(len(singles), len(singles) + len(truth.crowds))
    areas = np.maximum(intersection_areas(boxes, boxes), np.finfo(float).tiny)
    inside = intersection_areas(boxes[:, None], truth.crowds) / areas[:, None]
    rows, columns = np.nonzero(inside >= IOU_THRESHOLDS[0])
    with_crowds = rows, columns + crowds.start, inside[rows, columns]
    box_indices, labels, overlaps = map(
        np.concatenate, zip(overlapping_pairs(boxes, singles), with_crowds, strict=True)
    )
    order = np.lexsort((-labels, -overlaps, labels >= len(truth.objects), box_indices))  # a tie goes to the later label
    verdicts = np.full((len(IOU_THRESHOLDS), len(boxes)), _WRONG, np.uint8)
    for row, threshold in zip(verdicts, IOU_THRESHOLDS, strict=True):
        pairs = order[overlaps[order] >= threshold]
        for box, label in match_greedily(box_indices[pairs], labels[pairs], crowds).items():
            row[box] = _RIGHT if label < len(truth.objects) else _IGNORED
    return verdicts
