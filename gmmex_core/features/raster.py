"""Pixels in the layout that the kernels read, and the one resampler behind every crop and pyramid level.

A packed image is uint32 (height, width), with red in the low byte, then green and blue. One word a pixel
makes it cheap to turn an image on its side, so both passes of the resampler can blend whole rows.
"""

import math

import numpy as np

from gmmex_core.boxes import Box
from gmmex_core.compiled import kernel
from gmmex_core.errors import GmmexError

_ONE = 256  # filter weights are integers that sum to this
_BAND = 64  # rows resampled together: they stay in the cache between the two passes


def check_image(image: np.ndarray) -> None:
    colour = image.ndim == 3 and image.shape[2] == 3
    if image.dtype != np.uint8 or not (colour or image.ndim == 2) or image.size == 0:
        raise GmmexError(
            "An image must be uint8, of shape (height, width) or (height, width, 3); "
            f"this one is {image.dtype}, of shape {image.shape}."
        )


def pack(image: np.ndarray) -> np.ndarray:
    """A uint8 image, (height, width) or (height, width, 3), packed."""
    check_image(image)
    if image.ndim == 2:
        return np.ascontiguousarray(image * np.uint32(0x010101))
    packed = np.empty(image.shape[:2], np.uint32)
    samples = np.ascontiguousarray(image).reshape(-1)
    samples.flags.writeable = False  # one type, so one compiled version, wherever the pixels came from
    _pack(samples, packed.reshape(-1))
    return packed


def grey(packed: np.ndarray) -> np.ndarray:
    """Luma, as float32 from 0 to 255."""
    red, green, blue = ((packed >> shift).astype(np.uint8) for shift in (0, 8, 16))
    return np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue


class Raster:
    """An image from which any box can be cut at any size."""

    def __init__(self, image: np.ndarray) -> None:
        self._halvings = [pack(image)]

    def resample(self, box: Box, width: int, height: int) -> np.ndarray:
        """`box` as a packed image of this size, antialiased. Edge pixels repeat beyond the image."""
        shrink = min((box[2] - box[0]) / width, (box[3] - box[1]) / height)
        octave = max(0, math.floor(math.log2(shrink)) - 1)
        while len(self._halvings) <= octave:
            rows, columns = (last := self._halvings[-1]).shape
            whole = 0.0, 0.0, float(columns), float(rows)
            self._halvings.append(_resample(last, *whole, (columns + 1) // 2, (rows + 1) // 2))
        full, source = self._halvings[0], self._halvings[octave]
        sx, sy = source.shape[1] / full.shape[1], source.shape[0] / full.shape[0]
        return _resample(source, box[0] * sx, box[1] * sy, box[2] * sx, box[3] * sy, width, height)


@kernel
def _pack(samples: np.ndarray, packed: np.ndarray) -> None:
    for i in range(len(packed)):
        packed[i] = samples[3 * i] | samples[3 * i + 1] << 8 | samples[3 * i + 2] << 16


@kernel
def _taps(start: float, end: float, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """A triangle filter for each output sample: its first source pixel, and its weights.

    They sum exactly, so a flat area stays flat. HOG would amplify any noise there.
    """
    step = (end - start) / count
    radius = max(step, 1.0)
    reach = math.ceil(2 * radius)
    width = min(reach, length)
    first = np.empty(count, np.int64)
    weights = np.zeros((count, width), np.uint16)
    for i in range(count):
        middle = start + (i + 0.5) * step - 0.5
        low = math.floor(middle - radius) + 1
        first[i] = min(max(low, 0), length - width)
        total = running = 0.0
        for source in range(low, low + reach):
            total += max(0.0, radius - abs(source - middle))
        given = 0
        for source in range(low, low + reach):
            running += max(0.0, radius - abs(source - middle))
            due = int(_ONE * running / total + 0.5)
            weights[i, min(max(source, 0), length - 1) - first[i]] += due - given
            given = due
    return first, weights


@kernel
def _blend_rows(source: np.ndarray, left: int, first: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Each row of `out` from some rows of `source`, starting at column `left`. Both are bytes."""
    span = np.uint64(out.shape[1])
    sums = np.empty(span, np.uint16)
    for row in range(len(first)):
        for x in range(span):
            sums[x] = _ONE // 2
        for tap in range(weights.shape[1]):
            weight, y = weights[row, tap], np.uint64(first[row] + tap)
            for x in range(span):
                sums[x] += weight * source[y, np.uint64(left) + x]
        for x in range(span):
            out[row, x] = sums[x] >> 8


@kernel
def _turn(source: np.ndarray, out: np.ndarray, rows: int, columns: int) -> None:
    for y in range(0, rows - 3, 4):
        for x in range(columns):
            for line in range(4):
                out[x, np.uint64(y + line)] = source[np.uint64(y + line), x]
    for y in range(rows - rows % 4, rows):
        for x in range(columns):
            out[x, y] = source[y, x]


@kernel
def _resample(packed: np.ndarray, x0: float, y0: float, x1: float, y1: float, width: int, height: int) -> np.ndarray:
    first_x, weights_x = _taps(x0, x1, width, packed.shape[1])
    first_y, weights_y = _taps(y0, y1, height, packed.shape[0])
    left = first_x[0]
    span = first_x[width - 1] + weights_x.shape[1] - left
    for x in range(width):
        first_x[x] -= left
    out = np.empty((height, width), np.uint32)
    band, turned = np.empty((_BAND, span), np.uint32), np.empty((span, _BAND), np.uint32)
    done = np.empty((width, _BAND), np.uint32)
    for top in range(0, height, _BAND):
        end = min(top + _BAND, height)
        _blend_rows(packed.view(np.uint8), 4 * left, first_y[top:end], weights_y[top:end], band.view(np.uint8))
        _turn(band, turned, end - top, span)
        _blend_rows(turned.view(np.uint8), 0, first_x, weights_x, done.view(np.uint8))
        _turn(done, out[top:end], width, end - top)
    return out
