"""Averaging a map over boxes whose edges fall anywhere, not only between its cells."""

import numpy as np

from gmmex_core.runtime.compiled import kernel


@kernel
def integral_image(cells: np.ndarray) -> np.ndarray:
    """Return the sums of a map (rows, columns, channels) above and left of each corner of its cells."""
    rows, columns, channels = cells.shape
    sums, line = np.zeros((rows + 1, columns + 1, channels), np.float32), np.empty(channels, np.float32)
    for y in range(rows):
        line[:] = 0
        for x in range(columns):
            cell, above, out = cells[y, x], sums[y, x + 1], sums[y + 1, x + 1]
            for channel in range(channels):
                line[channel] += cell[channel]
                out[channel] = above[channel] + line[channel]
    return sums


@kernel
def add_corner(sums: np.ndarray, x: float, y: float, weight: float, out: np.ndarray) -> None:
    """Add the integral image's value at any point, times a weight, to `out`. Beyond its edge the map is zero."""
    x, y = min(max(x, 0.0), sums.shape[1] - 1.0), min(max(y, 0.0), sums.shape[0] - 1.0)
    left, top = min(int(x), sums.shape[1] - 2), min(int(y), sums.shape[0] - 2)
    across, down = x - left, y - top
    w00, w01 = np.float32(weight * (1 - down) * (1 - across)), np.float32(weight * (1 - down) * across)
    w10, w11 = np.float32(weight * down * (1 - across)), np.float32(weight * down * across)
    for channel in range(len(out)):
        upper = w00 * sums[top, left, channel] + w01 * sums[top, left + 1, channel]
        out[channel] += upper + w10 * sums[top + 1, left, channel] + w11 * sums[top + 1, left + 1, channel]


@kernel
def box_means(sums: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return the mean of each channel over the part of each box that lies on the map: (boxes, channels).

    `sums` is an integral image, and the boxes are in its cells. A side shorter than a cell is widened to one, which
    makes this a bilinear interpolation.
    """
    means = np.zeros((len(boxes), sums.shape[2]), np.float32)
    for index in range(len(boxes)):
        x0, x1 = _on_the_map(boxes[index, 0], boxes[index, 2], sums.shape[1] - 1)
        y0, y1 = _on_the_map(boxes[index, 1], boxes[index, 3], sums.shape[0] - 1)
        weight, out = 1 / ((x1 - x0) * (y1 - y0)), means[index]
        add_corner(sums, x0, y0, weight, out)
        add_corner(sums, x1, y0, -weight, out)
        add_corner(sums, x0, y1, -weight, out)
        add_corner(sums, x1, y1, weight, out)
    return means


@kernel
def _on_the_map(low: float, high: float, length: int) -> tuple[float, float]:
    low, high = max(low, 0.0), min(high, float(length))
    if high - low < 1:
        low = min(max((low + high - 1) / 2, 0.0), length - 1.0)
        high = low + 1
    return low, high


def scaled(boxes: np.ndarray, factor: float) -> np.ndarray:
    """Return boxes (n, 4) grown or shrunk about their centres."""
    margins = (boxes[:, 2:] - boxes[:, :2]) * ((factor - 1) / 2)
    return np.concatenate([boxes[:, :2] - margins, boxes[:, 2:] + margins], axis=1)


def coverage(low: float, high: float, count: int) -> np.ndarray:
    """Return the share of each of `count` cells in a line that lies between two coordinates."""
    edges = np.arange(count)
    return np.clip(np.minimum(edges + 1, high) - np.maximum(edges, low), 0, 1)
