"""The HOG pyramid of the whole image in the graph, and correlating filters with it."""

import numpy as np

from gmmex_core.features.hog import onnx_graph
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.pyramid import BASE_CELL, LEVELS_PER_OCTAVE, MARGIN
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.tracing.control_flow import concatenated, in_chunks
from gmmex_core.io.tracing.symbol import Tensor, arange, inlined, node, symbol
from gmmex_core.scan.filters import Filters

_BAND_CELLS, _BAND_ROWS = 1 << 13, 16  # cells that are made at once, and the fewest rows


class GraphPyramid:
    """The levels of `plan_levels`, coarsest first, with their cells. Each attribute has a row for each level."""

    def __init__(self, photo: GraphPhoto, finest: Tensor) -> None:
        extent = photo.box[2:]
        coarsest = np.floor(LEVELS_PER_OCTAVE * np.log2(extent.max() / 2 / BASE_CELL)).astype(int).clip(finest)
        self.scale_indices = coarsest - arange(coarsest - finest + 1)
        self.cell_sizes = BASE_CELL * 2.0 ** (self.scale_indices / LEVELS_PER_OCTAVE)
        self.sides = np.rint(extent / self.cell_sizes[:, None]).astype(int) + 2 * MARGIN  # columns and rows
        self.corners = (extent - self.sides * self.cell_sizes[:, None]) / 2
        self._ends = np.cumsum(self.sides.prod(axis=1), axis=0)
        self._cells = concatenated(self.scale_indices.shape[0], lambda level: self._describe(photo, level))

    def _describe(self, photo: GraphPhoto, level: Tensor) -> Tensor:
        """Return a level's features as bytes (cells, channels). Bands overlap by a row, as in `Pyramid.build`."""
        columns, rows, cell = self.sides[level, 0], self.sides[level, 1], self.cell_sizes[level]

        def describe_band(band: slice) -> Tensor:
            top, bottom = np.maximum(band.start - 1, 0), np.minimum(band.stop + 1, rows)
            start, end = symbol([0, top]) - HOG.border, symbol([columns, bottom]) + HOG.border
            box = np.concatenate([self.corners[level] + cell * start, self.corners[level] + cell * end])
            size = HOG.stride * (end - start)
            features = inlined(onnx_graph.graph(), colours=photo.resample(box, size[0], size[1]))
            own = features[0, :, band.start - top : band.stop - top]
            return (own / HOG.quantum + 0.5).astype(np.uint8).reshape(HOG.channels, -1).T

        return in_chunks(rows, np.maximum(_BAND_CELLS // columns, _BAND_ROWS), describe_band)

    def cells(self, level: Tensor) -> Tensor:
        """Return a level's features as bytes (rows, columns, channels)."""
        columns, rows, end = self.sides[level, 0], self.sides[level, 1], self._ends[level]
        return self._cells[end - rows * columns : end].reshape(rows, columns, HOG.channels)

    def window_counts(self, level: Tensor, filters: Filters) -> Tensor:
        """Return at how many places across and down the filters lie whole on a level."""
        return np.maximum(self.sides[level] - filters.shape[::-1] + 1, 0)

    def first_centre(self, level: Tensor, filters: Filters) -> Tensor:
        """Return the x and y of the centre of the filters' first window on a level, in pixels."""
        return self.corners[level] + self.cell_sizes[level] * filters.shape[::-1] / 2


def correlate(cells: Tensor, filters: Filters) -> Tensor:
    """Return the scores (filters, 2, rows, columns) of each filter and its mirror image, by a window's first cell.

    Windows that overhang the last rows and columns are included, so that the result is never empty.
    """
    sides = np.stack([filters.weights, HOG.mirror(filters.weights)], axis=1).reshape(-1, *filters.weights.shape[1:])
    weights, biases = HOG.quantum * sides.transpose(0, 3, 1, 2), -np.repeat(filters.offsets, 2)
    planes = cells.transpose(2, 0, 1)[None].astype(float)
    scores = node("Conv", planes, weights, biases, pads=[0, 0, filters.shape[0] - 1, filters.shape[1] - 1])
    return scores.reshape(len(filters.weights), 2, *cells.shape[:2])
