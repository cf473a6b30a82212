"""Which categories' objects are detected under which names."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.metrics.detection_matching import GroundTruth, Outcome
from gmmex_core.metrics.greedy_matching import match_greedily, overlapping_pairs


def confusion_counts(found: Sequence[tuple[np.ndarray, np.ndarray]], ground_truth: Sequence[GroundTruth]) -> np.ndarray:
    """Return one image's confusion matrix, given each category's (boxes, scores), best first, and its ground truth.

    Row i, column j counts the objects of category i that were detected as j. One more column has the objects that were
    missed, and one more row the detections that have no object, duplicates among them.

    Each category's detections are first matched with its own objects, so the diagonal holds the true positives. Each
    false positive, best first, may then take an object of another category that is still free, at an IoU of a half.
    """
    count = len(found)
    matrix = np.zeros((count + 1, count + 1), int)
    false_positives, misses = [], []
    for category, ((boxes, scores), truth) in enumerate(zip(found, ground_truth, strict=True)):
        outcomes, nearest = truth.match(boxes)
        taken, wrong = nearest[outcomes == Outcome.TRUE_POSITIVE], outcomes > Outcome.IGNORED
        false_positives.append((boxes[wrong], scores[wrong]))
        misses.append(np.delete(truth.objects, taken, axis=0))
        matrix[category, category] = len(taken)
        matrix[count, category], matrix[category, count] = wrong.sum(), len(misses[-1])
    boxes, scores = map(np.concatenate, zip(*false_positives, strict=True))
    detected_as = np.repeat(np.arange(count), matrix[count, :count])
    labelled_as = np.repeat(np.arange(count), matrix[:count, count])
    box_indices, labels, ious = overlapping_pairs(boxes, np.concatenate(misses))
    order = np.lexsort((-ious, box_indices, -scores[box_indices]))
    order = order[detected_as[box_indices[order]] != labelled_as[labels[order]]]
    for box, label in match_greedily(box_indices[order], labels[order]).items():
        matrix[labelled_as[label], detected_as[box]] += 1
        matrix[labelled_as[label], count] -= 1
        matrix[count, detected_as[box]] -= 1
    return matrix
