"""Rough boxes on the peaks of a response map, for the box head to start from."""

import math

import numpy as np

from gmmex_core.geometry.nms import nms_of_sorted
from gmmex_core.runtime.compiled import kernel

SIZE_STEP = 1.6
STEPS = (-4, 4)  # smaller and larger than the examples
SURROUND = 1.5  # times a box's side
SURROUND_WEIGHT = 0.6
NMS_IOU = 0.3
FEWEST, MOST = 8, 400
PLAIN_RESPONSE = 2.0  # standard deviations: each peak of about the examples' size that reaches this gets a box


@kernel
def seed_boxes(sums: np.ndarray, width: float, height: float) -> tuple[np.ndarray, np.ndarray]:
    """Return boxes where the response stands out from its surround, best first, and by how much.

    `sums` is an integral image whose first channel is the response. `width` and `height` are the examples' usual ones.
    They and the boxes are in patches.
    """
    rows, columns = sums.shape[0] - 1, sums.shape[1] - 1
    found = [(0.0, 0.0, float(columns), float(rows), _mean(sums, 0.0, 0.0, float(columns), float(rows)), 0.0)]
    for step in range(STEPS[0], STEPS[1] + 1):
        w, h = width * SIZE_STEP**step, height * SIZE_STEP**step
        if (w * h < 1.2 and step < 0) or (w * h > rows * columns and step > STEPS[0]):
            continue
        w, h = min(w, columns), min(h, rows)
        across, down = (1 + math.ceil((columns - w) / max(1.0, w / 4)), 1 + math.ceil((rows - h) / max(1.0, h / 4)))
        xs, ys = np.linspace(0, columns - w, across), np.linspace(0, rows - h, down)
        contrasts = np.full((down + 2, across + 2), -np.inf)
        for j in range(down):
            for i in range(across):
                contrasts[j + 1, i + 1] = _contrast(sums, xs[i], ys[j], w, h)
        for j in range(down):
            for i in range(across):
                contrast = contrasts[j + 1, i + 1]
                beside = max(contrasts[j + 1, i], contrasts[j + 1, i + 2], contrasts[j, i + 1], contrasts[j + 2, i + 1])
                if contrast > 0 and contrast >= beside:
                    # Small boxes reach high contrasts by chance.
                    merit = contrast * SIZE_STEP ** (min(step, 1) / 2)
                    found.append((xs[i], ys[j], xs[i] + w, ys[j] + h, merit, 1.0 if abs(step) <= 2 else 0.0))
    table = np.array(found)
    table = table[np.argsort(-table[:, 4], kind="mergesort")]
    table = table[nms_of_sorted(np.ascontiguousarray(table[:, :4]), MOST, NMS_IOU, 1.0)]
    wanted = (np.arange(len(table)) < FEWEST) | (
        (table[:, 4] > PLAIN_RESPONSE * (1 - SURROUND_WEIGHT)) & (table[:, 5] > 0)
    )
    return np.ascontiguousarray(table[wanted, :4]), table[wanted, 4]


@kernel
def _contrast(sums: np.ndarray, x: float, y: float, width: float, height: float) -> float:
    """The mean response in a box, less a share of that round it."""
    inside = _mean(sums, x, y, x + width, y + height)
    across, down = max(1.0, width * (SURROUND - 1) / 2), max(1.0, height * (SURROUND - 1) / 2)
    area, outer_area = width * height, (width + 2 * across) * (height + 2 * down)
    outer = _mean(sums, x - across, y - down, x + width + across, y + height + down)
    return inside - SURROUND_WEIGHT * (outer * outer_area - inside * area) / (outer_area - area)


@kernel
def _mean(sums: np.ndarray, x0: float, y0: float, x1: float, y1: float) -> float:
    total = _corner(sums, x1, y1) - _corner(sums, x0, y1) - _corner(sums, x1, y0) + _corner(sums, x0, y0)
    return total / ((x1 - x0) * (y1 - y0))


@kernel
def _corner(sums: np.ndarray, x: float, y: float) -> float:
    x, y = min(max(x, 0.0), sums.shape[1] - 1.0), min(max(y, 0.0), sums.shape[0] - 1.0)
    left, top = min(int(x), sums.shape[1] - 2), min(int(y), sums.shape[0] - 2)
    upper = sums[top, left, 0] + (x - left) * (sums[top, left + 1, 0] - sums[top, left, 0])
    lower = sums[top + 1, left, 0] + (x - left) * (sums[top + 1, left + 1, 0] - sums[top + 1, left, 0])
    return upper + (y - top) * (lower - upper)
