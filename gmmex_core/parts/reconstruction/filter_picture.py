"""A filter's picture: the grey patch that it responds to (Eq. 3)."""

import numpy as np

from gmmex_core.features.image_code import PICTURE_CELL, decode
from gmmex_core.features.template import Shape


def filter_picture(code_covariance: np.ndarray, weights: np.ndarray, distance: float, shape: Shape) -> np.ndarray:
    """Return the decoded image code r̂ = D Σʳˣw, for flattened weights w and the exemplar's Mahalanobis distance D.

    It is float32 (8 rows, 8 columns), in grey levels about zero on a scale where a patch has an RMS of one.
    """
    code = (distance * (code_covariance @ weights)).reshape(shape[0] * PICTURE_CELL // 2, shape[1] * PICTURE_CELL // 2)
    return decode(code).astype(np.float32)
