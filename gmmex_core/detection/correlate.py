"""The responses of many filters, and of their mirror images, to every window of one feature map."""

import numpy as np

from gmmex_core.compiled import kernel
from gmmex_core.features.parity import HALF, fold_cells, fold_filters, unfold
from gmmex_core.features.pyramid import QUANTUM

_FEW_FILTERS = 24
_BUFFER = 1 << 16  # floats in each half of the unfolded windows: they stay in a core's own cache


def filter_bank(filters: np.ndarray) -> np.ndarray:
    """Filters (P, rows, columns, channels) as `correlate` takes them."""
    return fold_filters(filters * QUANTUM)


@kernel
def correlate(
    cells: np.ndarray, area: tuple[int, int, int, int], bank: np.ndarray, start: int, out: np.ndarray, at: int
) -> None:
    """Fill `out[filter, side, at:]`, for filters of the bank from `start` on, where side 1 is mirrored.

    `area` is the (top, left, rows, columns) of the windows' first cells. With many filters, whole windows are
    unfolded into one matrix. With few, that would cost more than the product, so single rows of windows
    are unfolded, and the products of a filter's rows are added.
    """
    top, left, rows, columns = area
    count, height, width = len(out), bank.shape[2], bank.shape[3] // HALF
    band = 1 if count < _FEW_FILTERS else height
    bands, size = height // band, band * width * HALF
    kept = bank[0, start : start + count].reshape(count * bands, size)
    negated = bank[1, start : start + count].reshape(count * bands, size)
    folded = fold_cells(cells, top, left, rows + height - 1, columns + width - 1)
    total = (rows + bands - 1) * columns
    step = -(-total // max(1, round(total / max(128, _BUFFER // size))))
    unfolded = np.empty((2, step + 1, size), np.float32)
    for first in range(0, total, step):
        last = min(total, first + step)
        unfold(folded, first, last, band, width, unfolded)
        even, odd = np.dot(kept, unfolded[0, : last - first].T), np.dot(negated, unfolded[1, : last - first].T)
        for index in range(count):
            for line in range(bands):
                begin, end = max(first - line * columns, 0), min(last - line * columns, rows * columns)
                row, source, target = np.uint64(index * bands + line), begin + line * columns - first, at + begin
                for i in range(end - begin):
                    s, a = even[row, np.uint64(source + i)], odd[row, np.uint64(source + i)]
                    window = np.uint64(target + i)
                    out[index, 0, window] = s + a + (out[index, 0, window] if line else np.float32(0))
                    out[index, 1, window] = s - a + (out[index, 1, window] if line else np.float32(0))


@kernel
def peak_position(scores: np.ndarray, row: int, column: int, columns: int) -> tuple[float, float]:
    """(x, y) of a peak in a flattened map of scores, to a fraction of a cell, from a parabola each way."""
    at = row * columns + column
    x, y = float(column), float(row)
    if 0 < column < columns - 1:
        x += _vertex(scores[at - 1], scores[at], scores[at + 1])
    if columns <= at < len(scores) - columns:
        y += _vertex(scores[at - columns], scores[at], scores[at + columns])
    return x, y


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    bend = 2 * peak - before - after
    return min(0.5, max(-0.5, (after - before) / (2 * bend))) if bend > 0 else 0.0
