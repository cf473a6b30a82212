"""A filter's picture (Eq. 3)."""

import numpy as np

from gmmex_core.features.image_code import PICTURE_CELL, decode
from gmmex_core.features.template import Shape


def filter_picture(code_covariance: np.ndarray, weights: np.ndarray, distance: float, shape: Shape) -> np.ndarray:
    """r̂ = D Σʳˣw, decoded: grey levels (8 rows, 8 columns) about zero, where a patch has an RMS of one."""
    code = (distance * (code_covariance @ weights)).reshape(shape[0] * PICTURE_CELL // 2, shape[1] * PICTURE_CELL // 2)
    return decode(code).astype(np.float32)
