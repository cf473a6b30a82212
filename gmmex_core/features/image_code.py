"""The image code r: the level-1 Daubechies approximation of a grey patch."""

import numpy as np
import pywt

PICTURE_CELL = 8  # pixels across a cell, in the patches that are coded and in a filter's picture

_WAVELET = {"wavelet": "db2", "mode": "periodization"}


def centred_code(patches: np.ndarray) -> np.ndarray:
    """Return the wavelet approximation (..., height / 2, width / 2) of patches (..., height, width), less its mean.

    This is the linear part of the code.
    """
    rows, _ = pywt.dwt(patches, axis=-2, **_WAVELET)
    code, _ = pywt.dwt(rows, axis=-1, **_WAVELET)
    return code - code.mean(axis=(-2, -1), keepdims=True)


def image_code(patch: np.ndarray) -> np.ndarray:
    """Return a grey patch's code, centred and at unit RMS, since features ignore brightness and contrast."""
    code = centred_code(patch.astype(np.float64))
    return code / max(np.sqrt(np.mean(code**2)), 1e-6)


def decode(code: np.ndarray) -> np.ndarray:
    """Return the patch that has this code and no finer detail, at the code's own RMS."""
    return 2 * pywt.idwt2((code, (None, None, None)), **_WAVELET)
