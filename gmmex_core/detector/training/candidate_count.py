"""How few candidates an image can keep, judging by where the training objects ranked among theirs."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.detector.candidates import MAX_CANDIDATES
from gmmex_core.geometry.iou import best_ious
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, GroundTruth

_FEWEST_CANDIDATES = 24
_FEWEST_IMAGES = 10  # with objects. Fewer cannot show how many candidates are enough


def candidates_needed(candidates: Sequence[np.ndarray], truths: Sequence[GroundTruth], template_count: int) -> int:
    """Return how many candidates an image needs, with room to spare. Each image's are given best first."""
    deepest = []  # in each image, the worst rank at which an object is first found
    for best_first, truth in zip(candidates, truths, strict=True):
        if len(truth.objects):
            nearest, ious = best_ious(best_first["box"], truth.objects)
            ranks = np.flatnonzero(ious >= IOU_THRESHOLD)
            _, firsts = np.unique(nearest[ranks], return_index=True)
            deepest.append(ranks[firsts].max() + 1 if len(firsts) else MAX_CANDIDATES)
    if len(deepest) < _FEWEST_IMAGES:
        return MAX_CANDIDATES
    # The templates share the hits equally, and one of them may have to find every object.
    return int(max(_FEWEST_CANDIDATES, max(deepest) * max(2, template_count / 2)))
