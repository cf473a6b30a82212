"""How far the numbers of detections in images are from the numbers of objects."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.metrics.detection_matching import GroundTruth


def count_error_and_bias(found: Sequence[np.ndarray], ground_truth: Sequence[GroundTruth]) -> tuple[float, float]:
    """Return the sum of the images' absolute errors, and of their signed errors, in percent of all the objects.

    `found` has each image's boxes that reach the threshold. A positive bias means too many. Difficult objects and the
    boxes inside a crowd may be counted or not, so an image's count is right anywhere between those two numbers.
    """
    errors = []
    for boxes, truth in zip(found, ground_truth, strict=True):
        fewest = len(truth.objects)
        most = fewest + len(truth.difficult) + int(truth.in_crowd(boxes).sum())
        errors.append(len(boxes) - min(max(len(boxes), fewest), most))
    objects = max(1, sum(len(truth.objects) for truth in ground_truth))
    return 100 * sum(map(abs, errors)) / objects, 100 * sum(errors) / objects
