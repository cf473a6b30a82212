"""What each stage of a detector gives."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class StageDetections:
    """One image's detections after one stage of the detector, best first."""

    boxes: np.ndarray  # (detections, 4)
    scores: np.ndarray
    candidates: np.ndarray  # of CANDIDATE: the one that each detection came from
