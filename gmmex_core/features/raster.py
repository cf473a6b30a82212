"""Pixels in the layout that the kernels read, and the one resampler behind every crop and pyramid level.

A packed image is uint32 (height, width), with red in the low byte, then green and blue.
"""

import math

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.resampling import resampled
from gmmex_core.geometry.boxes import Box
from gmmex_core.runtime.compiled import kernel


def check_image(image: np.ndarray) -> None:
    """Raise `GmmexError` unless an array is a uint8 image, grey or RGB."""
    colour = image.ndim == 3 and image.shape[2] == 3
    if image.dtype != np.uint8 or not (colour or image.ndim == 2) or image.size == 0:
        raise GmmexError(
            "An image must be uint8, of shape (height, width) or (height, width, 3); "
            f"this one is {image.dtype}, of shape {image.shape}."
        )


def pack(image: np.ndarray) -> np.ndarray:
    """Return a uint8 image, (height, width) or (height, width, 3), as a packed image."""
    check_image(image)
    if image.ndim == 2:
        return np.ascontiguousarray(image * np.uint32(0x010101))
    packed = np.empty(image.shape[:2], np.uint32)
    samples = np.ascontiguousarray(image).reshape(-1)
    samples.flags.writeable = False  # one type, so one compiled version, wherever the pixels came from
    _pack(samples, packed.reshape(-1))
    return packed


def grey(packed: np.ndarray) -> np.ndarray:
    """Return the luma of a packed image, as float32 from 0 to 255."""
    red, green, blue = ((packed >> shift).astype(np.uint8) for shift in (0, 8, 16))
    return np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue


class Raster:
    """An image from which any box can be cut at any size. It keeps the halved copies that shrinking has needed."""

    def __init__(self, image: np.ndarray) -> None:
        self._halvings = [pack(image)]

    def resample(self, box: Box, width: int, height: int) -> np.ndarray:
        """Return a box as a packed image of this size, antialiased. Edge pixels repeat beyond the image."""
        shrink = min((box[2] - box[0]) / width, (box[3] - box[1]) / height)
        octave = max(0, math.floor(math.log2(shrink)) - 1)
        while len(self._halvings) <= octave:
            last = self._halvings[-1]
            rows, columns = last.shape
            whole = 0.0, 0.0, float(columns), float(rows)
            self._halvings.append(resampled(last, *whole, (columns + 1) // 2, (rows + 1) // 2))
        full, source = self._halvings[0], self._halvings[octave]
        sx, sy = source.shape[1] / full.shape[1], source.shape[0] / full.shape[0]
        return resampled(source, box[0] * sx, box[1] * sy, box[2] * sx, box[3] * sy, width, height)


@kernel
def _pack(samples: np.ndarray, packed: np.ndarray) -> None:
    for i in range(len(packed)):
        packed[i] = samples[3 * i] | samples[3 * i + 1] << 8 | samples[3 * i + 2] << 16
