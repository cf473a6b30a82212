"""The mean colour in the middle of boxes, from a small copy of the image that is cached beside its pyramids."""

import math

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.runtime.compiled import kernel

SAMPLES = 5  # pixels that are averaged, each way
MIDDLE = 0.6  # the share of the box's width and height that they span


def shrink_factor(size: float) -> int:
    """Return how many times smaller a copy of an image can be, and still show the colour of boxes of this size."""
    return int(2 ** max(1, math.floor(math.log2(size / 8))))


def colours_in(photo: Photo, boxes: np.ndarray, size: float) -> np.ndarray:
    """Return the mean colour of each box as (boxes, 3): half the luma, red less green, and blue less yellow.

    `size` is that of a usual box, in pixels. It sets how small a copy of the image is enough.
    """
    step = shrink_factor(size)
    width, height = math.ceil(photo.width / step), math.ceil(photo.height / step)
    key = ("colour", step)
    data = photo.cache.read(key, 4 * width * height)
    if data is None:
        data = photo.raster().resample((0, 0, width * step, height * step), width, height).view(np.uint8).reshape(-1)
        photo.cache.write(key, data)
    return _mean_colours(data.reshape(height, width, 4), np.ascontiguousarray(boxes) / step)


@kernel
def _mean_colours(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Average the opponent colours of uint8 pixels (height, width, 4) over a grid of points in each box."""
    out = np.zeros((len(boxes), 3))
    for index, (x0, y0, x1, y1) in enumerate(boxes):
        for j in range(SAMPLES):
            y = y0 + (y1 - y0) * (0.5 + MIDDLE * (j / (SAMPLES - 1) - 0.5))
            for i in range(SAMPLES):
                x = x0 + (x1 - x0) * (0.5 + MIDDLE * (i / (SAMPLES - 1) - 0.5))
                pixel = pixels[min(max(int(y), 0), len(pixels) - 1), min(max(int(x), 0), pixels.shape[1] - 1)]
                red, green, blue = float(pixel[0]), float(pixel[1]), float(pixel[2])
                out[index, 0] += (red + green + blue) / 6
                out[index, 1] += red - green
                out[index, 2] += blue - (red + green) / 2
    return out / SAMPLES**2
