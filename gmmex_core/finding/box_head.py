"""The box head: a small network that moves a rough box onto its object, and says how well a box fits one.

It never sees what the patches show, so it cannot learn a kind of thing. It sees only, on a grid in and round the box,
the exemplar filter's responses, how unlike their neighbours the patches are, and how like the box's own middle.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from gmmex_core.features.pretrained.patch_maps import PatchMap
from gmmex_core.features.pretrained.pooling import box_means, integral_image, scaled
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.finding.patch_filter import RESPONSES, TARGETS, PatchFilter, likeness_filters
from gmmex_core.runtime.compiled import kernel

# The grid's lines, as shares of the box. They are closest at its edges.
LINES = np.array([-0.45, -0.16, 0, 0.16, 0.38, 0.62, 0.84, 1, 1.16, 1.45])
SIDE = len(LINES) - 1
PLANES = RESPONSES + 4  # the responses, the differences across and down, whether it is on the image, and the likeness
GRID_INPUTS = SIDE * SIDE * PLANES
_RINGS = np.maximum.outer(*[np.abs(np.arange(SIDE) - SIDE // 2)] * 2).ravel()  # each cell's distance from the middle
_PROFILE_PLANES = [0, TARGETS, PLANES - 1]
PROFILE_LENGTH = (SIDE // 2 + 1) * len(_PROFILE_PLANES)
INPUTS = GRID_INPUTS + 9 + PROFILE_LENGTH
DELTAS, FIT_LOGIT, IOU_LOGIT = (
    slice(4),
    4,
    5,
)  # the outputs: the box deltas, then the odds of an IoU of 0.5, and the IoU
DELTA_SCALE = 0.25  # the outputs are deltas divided by this

MIDDLE = 0.5  # of a box's side


@dataclass(frozen=True)
class UsualBox:
    """The examples' usual size and proportions."""

    log_size: float  # of √area, in pixels
    log_share: float  # of that over its image's size
    log_aspect: float  # of width over height
    profile: np.ndarray = field(default_factory=lambda: np.zeros(PROFILE_LENGTH))  # their `ring_profile`


class ResponseMap:
    """One patch map, with a filter's responses to it, ready to describe boxes. Boxes are in its patches."""

    def __init__(self, patch_map: PatchMap, patch_filter: PatchFilter, usual: UsualBox, image_size: float) -> None:
        self.patch_map, self._usual = patch_map, usual
        self.rows, self.columns, _ = patch_map.stored.shape
        x0, y0, x1, y1 = patch_map.region
        self._log_patch = math.log((x1 - x0) * (y1 - y0) / (self.rows * self.columns)) / 2
        self._log_image_size = math.log(image_size)
        self._planes = _planes(patch_map.vectors, patch_filter.responses(patch_map))
        self.plane_sums = integral_image(self._planes)
        self.feature_sums = integral_image(patch_map.vectors)

    @property
    def usual_sides(self) -> tuple[float, float]:
        """The examples' usual width and height, in patches."""
        log_size, half = self._usual.log_size - self._log_patch, self._usual.log_aspect / 2
        return math.exp(log_size + half), math.exp(log_size - half)

    @property
    def usual_log_sizes(self) -> tuple[float, float]:
        """The logarithm of the examples' size in patches: for the same pixels, and for the same share of the image."""
        return self._usual.log_size - self._log_patch, self._usual.log_share + self._log_image_size - self._log_patch

    def head_inputs(self, boxes: np.ndarray) -> np.ndarray:
        """Return what the head sees of each box: float32 (boxes, INPUTS)."""
        middles = likeness_filters(box_means(self.feature_sums, scaled(boxes, MIDDLE)))
        likeness = (middles @ self.patch_map.vectors.reshape(-1, CHANNELS).T).reshape(-1, self.rows, self.columns)
        inputs = _head_inputs(self._planes, likeness, boxes, (*self.usual_log_sizes, self._usual.log_aspect))
        inputs[:, -PROFILE_LENGTH:] = self._usual.profile
        return inputs


def ring_profile(inputs: np.ndarray) -> np.ndarray:
    """Return how the responses fall off from one box's middle, given its inputs. It shows how loosely it was drawn."""
    cells = inputs[:GRID_INPUTS].reshape(SIDE * SIDE, PLANES)
    on_image = np.bincount(_RINGS, cells[:, RESPONSES + 2]) + 0.1
    return np.concatenate([np.bincount(_RINGS, cells[:, plane]) / on_image for plane in _PROFILE_PLANES])


def mirror_inputs(inputs: np.ndarray) -> np.ndarray:
    """Return the head's inputs as they would be for the image flipped left to right."""
    grids = inputs[:, :GRID_INPUTS].reshape(-1, SIDE, SIDE, PLANES)[:, :, ::-1]
    return np.concatenate([grids.reshape(len(inputs), -1), inputs[:, GRID_INPUTS:]], axis=1)


@kernel
def _planes(vectors: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Stack the responses with each patch's cosine distance from its neighbours across and down, and with ones."""
    rows, columns, channels = vectors.shape
    planes = np.zeros((rows, columns, 8), np.float32)  # eight fill a vector register
    for y in range(rows):
        for x in range(columns):
            planes[y, x, :RESPONSES], planes[y, x, RESPONSES + 2] = responses[y, x], 1
            here, right, below = vectors[y, x], vectors[y, min(x + 1, columns - 1)], vectors[min(y + 1, rows - 1), x]
            across = down = np.float32(0)
            for channel in range(channels):
                across += here[channel] * right[channel]
                down += here[channel] * below[channel]
            for step in range(2):
                planes[y, min(x + step, columns - 1), RESPONSES] += 1 - across / channels
                planes[min(y + step, rows - 1), x, RESPONSES + 1] += 1 - down / channels
    return planes


@kernel
def _head_inputs(
    planes: np.ndarray, likeness: np.ndarray, boxes: np.ndarray, usual: tuple[float, float, float]
) -> np.ndarray:
    rows, columns = likeness.shape[1:]
    inputs = np.empty((len(boxes), INPUTS), np.float32)
    spans, weights = np.empty((2, SIDE, 2), np.int64), np.empty((2, SIDE, max(rows, columns)), np.float32)
    line, cells = np.empty((columns, 8), np.float32), np.empty((SIDE, SIDE, 8), np.float32)
    for index in range(len(boxes)):
        x0, y0, x1, y1 = boxes[index]
        _cell_weights(x0, x1, columns, spans[0], weights[0])
        _cell_weights(y0, y1, rows, spans[1], weights[1])
        cells[:] = 0
        for j in range(SIDE):
            line[spans[0, 0, 0] : spans[0, -1, 1]] = 0
            for y in range(spans[1, j, 0], spans[1, j, 1]):
                weight = weights[1, j, y]
                for x in range(np.uint64(spans[0, 0, 0]), np.uint64(spans[0, -1, 1])):
                    for plane in range(8):
                        line[x, plane] += weight * planes[y, x, plane]
                    line[x, PLANES - 1] += weight * likeness[index, y, x]
            for i in range(SIDE):
                for x in range(np.uint64(spans[0, i, 0]), np.uint64(spans[0, i, 1])):
                    for plane in range(8):
                        cells[j, i, plane] += weights[0, i, x] * line[x, plane]
        # The responses are scaled to the box's own, since a faint object has the same outline as a plain one.
        squares = inside = 0.0
        for j in range(2, SIDE - 2):
            for i in range(2, SIDE - 2):
                squares, inside = squares + cells[j, i, 0] ** 2, inside + cells[j, i, 0]
        scale = math.sqrt(squares / (SIDE - 4) ** 2) + 0.5
        out, factor = inputs[index], np.float32(1 / scale)
        for j in range(SIDE):
            for i in range(SIDE):
                for plane in range(PLANES):
                    out[(j * SIDE + i) * PLANES + plane] = cells[j, i, plane] * (
                        factor if plane < TARGETS else np.float32(1)
                    )
        log_width, log_height = math.log(x1 - x0), math.log(y1 - y0)
        log_size, log_aspect = (log_width + log_height) / 2, log_width - log_height
        out[GRID_INPUTS], out[GRID_INPUTS + 1] = math.log(scale), math.asinh(inside / (SIDE - 4) ** 2)
        out[GRID_INPUTS + 2], out[GRID_INPUTS + 3] = log_size, log_aspect
        out[GRID_INPUTS + 4], out[GRID_INPUTS + 5] = log_size - usual[0], log_size - usual[1]
        out[GRID_INPUTS + 6], out[GRID_INPUTS + 7] = log_aspect - usual[2], usual[0]
        out[GRID_INPUTS + 8] = abs(usual[2])
    return inputs


@kernel
def _cell_weights(low: float, high: float, count: int, spans: np.ndarray, weights: np.ndarray) -> None:
    """For each of the grid's cells along one axis, fill in the patches that it averages, and their weights."""
    for cell in range(SIDE):
        start, end = low + (high - low) * LINES[cell], low + (high - low) * LINES[cell + 1]
        if end - start < 1:
            start, end = (start + end - 1) / 2, (start + end + 1) / 2
        spans[cell, 0], spans[cell, 1] = min(max(math.floor(start), 0), count), min(max(math.ceil(end), 0), count)
        for patch in range(spans[cell, 0], spans[cell, 1]):
            weights[cell, patch] = (min(patch + 1, end) - max(patch, start)) / (end - start)
