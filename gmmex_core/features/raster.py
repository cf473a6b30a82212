"""Pixels in the layout that the kernels read, and the one resampler behind every crop and pyramid level."""

import math

import numpy as np

from gmmex_core.boxes import Box
from gmmex_core.compiled import kernel
from gmmex_core.errors import GmmexError

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def check_image(image: np.ndarray) -> None:
    colour = image.ndim == 3 and image.shape[2] == 3
    if image.dtype != np.uint8 or not (colour or image.ndim == 2) or image.size == 0:
        raise GmmexError(
            "An image must be uint8, of shape (height, width) or (height, width, 3); "
            f"this one is {image.dtype}, of shape {image.shape}."
        )


def planes_of(image: np.ndarray) -> np.ndarray:
    """A uint8 image, (height, width) or (height, width, 3), as colour planes (3, height, width)."""
    check_image(image)
    if image.ndim == 2:
        return np.stack([image] * 3)
    planes = np.empty((3, *image.shape[:2]), np.uint8)
    pixels = np.ascontiguousarray(image).reshape(-1)
    pixels.flags.writeable = False  # one type, so one compiled version, wherever the pixels came from
    _split_colours(pixels, planes.reshape(3, -1))
    return planes


def grey(planes: np.ndarray) -> np.ndarray:
    return np.einsum("c,cyx->yx", _LUMA, planes)


class Raster:
    """An image from which any box can be cut at any size."""

    def __init__(self, image: np.ndarray) -> None:
        self._halvings = [planes_of(image)]

    def resample(self, box: Box, width: int, height: int) -> np.ndarray:
        """`box` as colour planes (3, height, width), antialiased. Edge pixels repeat beyond the image.

        The result is rounded to whole grey levels: HOG would amplify the float noise of a flat area.
        """
        shrink = min((box[2] - box[0]) / width, (box[3] - box[1]) / height)
        octave = max(0, math.floor(math.log2(shrink)) - 1)
        while len(self._halvings) <= octave:
            last = self._halvings[-1]
            rows, columns = (last.shape[1] + 1) // 2, (last.shape[2] + 1) // 2
            whole = (0.0, 0.0, float(last.shape[2]), float(last.shape[1]))
            self._halvings.append(_resample(last, *whole, columns, rows))
        full, source = self._halvings[0], self._halvings[octave]
        sx, sy = source.shape[2] / full.shape[2], source.shape[1] / full.shape[1]
        return _resample(source, box[0] * sx, box[1] * sy, box[2] * sx, box[3] * sy, width, height)


@kernel
def _split_colours(pixels: np.ndarray, planes: np.ndarray) -> None:
    red, green, blue = planes[0], planes[1], planes[2]
    for i in range(len(red)):
        red[i] = pixels[3 * i]
        green[i] = pixels[3 * i + 1]
        blue[i] = pixels[3 * i + 2]


@kernel
def _taps(start: float, end: float, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """A triangle filter for each output sample: its first source pixel, and its weights."""
    step = (end - start) / count
    radius = max(step, 1.0)
    reach = math.ceil(2 * radius)
    width = min(reach, length)
    first = np.empty(count, np.uint64)
    weights = np.zeros((count, width), np.float32)
    for i in range(count):
        middle = start + (i + 0.5) * step - 0.5
        low = math.floor(middle - radius) + 1
        kept = min(max(low, 0), length - width)
        first[i] = kept
        total = 0.0
        for source in range(low, low + reach):
            weight = max(0.0, radius - abs(source - middle))
            weights[i, min(max(source, 0), length - 1) - kept] += weight
            total += weight
        for tap in range(width):
            weights[i, tap] /= total
    return first, weights


@kernel
def _resample(planes: np.ndarray, x0: float, y0: float, x1: float, y1: float, width: int, height: int) -> np.ndarray:
    first_x, weights_x = _taps(x0, x1, width, planes.shape[2])
    first_y, weights_y = _taps(y0, y1, height, planes.shape[1])
    left = np.int64(first_x[0])
    span = np.int64(first_x[width - 1]) + weights_x.shape[1] - left
    out = np.empty((3, height, width), np.uint8)
    # Rows are blended first. A band of them is then turned on its side, so that columns blend as vectors too.
    band = 32
    line = np.empty(span, np.float32)
    turned = np.zeros((span, band), np.float32)
    blend = np.empty(band, np.float32)
    done = np.empty((width, band), np.uint8)
    for colour in range(3):
        for top in range(0, height, band):
            rows = min(band, height - top)
            for row in range(rows):
                line[:] = 0
                for tap in range(weights_y.shape[1]):
                    weight = weights_y[top + row, tap]
                    source = planes[colour, np.int64(first_y[top + row]) + tap, left : left + span]
                    for x in range(span):
                        line[x] += weight * np.float32(source[x])
                for x in range(span):
                    turned[x, row] = line[x]
            for x in range(width):
                for row in range(band):
                    blend[row] = 0.5
                for tap in range(weights_x.shape[1]):
                    weight = weights_x[x, tap]
                    column = first_x[x] + np.uint64(tap) - np.uint64(left)
                    for row in range(band):
                        blend[row] += weight * turned[column, row]
                for row in range(band):
                    done[x, row] = np.uint8(np.int32(blend[row]))
            for row in range(rows):
                for x in range(width):
                    out[colour, top + row, x] = done[x, row]
    return out
