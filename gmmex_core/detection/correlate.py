"""The responses of many filters to every window of one feature map, by matrix products."""

import numpy as np

from gmmex_core.compiled import kernel
from gmmex_core.features.hog import mirror
from gmmex_core.features.pyramid import QUANTUM

_FEW_FILTERS = 16
_BUFFER = 1 << 17  # floats of unfolded windows: this stays in a core's own cache


def filter_bank(filters: np.ndarray) -> np.ndarray:
    """Filters (P, rows, columns, channels) as `correlate` takes them: each is followed by its mirror image."""
    both = np.stack([filters, mirror(filters)], axis=1) * QUANTUM
    return np.ascontiguousarray(both.reshape(-1, *filters.shape[1:]), np.float32)


@kernel
def correlate(
    cells: np.ndarray,
    top: int,
    left: int,
    rows: int,
    columns: int,
    bank: np.ndarray,
    out: np.ndarray,
    at: int,
) -> None:
    """Fill `out[filter, at:]` for the rows × columns windows of `cells` that start at (top, left).

    With many filters, whole windows are unfolded into one matrix. With few, the unfolding would cost more
    than the product, so single rows of windows are unfolded, and the products of a filter's rows are added.
    """
    count, height, width, channels = bank.shape
    band = 1 if count < _FEW_FILTERS else height
    bands, run = height // band, width * channels
    matrix = bank.reshape(count * bands, band * run)
    flat = cells.reshape(-1)
    total = (rows + bands - 1) * columns
    step = min(total, max(128, _BUFFER // (band * run)))
    unfolded = np.empty((step, band * run), np.float32)
    if bands > 1:
        out[:, at : at + rows * columns] = 0
    for first in range(0, total, step):
        last = min(total, first + step)
        for window in range(first, last):
            y, x = top + window // columns, left + window % columns
            for line in range(band):
                source = flat[((y + line) * cells.shape[1] + x) * channels :]
                target = unfolded[window - first, line * run :]
                for i in range(run):
                    target[i] = source[i]
        products = np.dot(matrix, unfolded[: last - first].T)
        for index in range(count):
            for line in range(bands):
                shift = line * columns
                start, end = max(first - shift, 0), min(last - shift, rows * columns)
                source_row = products[index * bands + line, start + shift - first :]
                target_row = out[index, at + start :]
                if bands > 1:
                    for i in range(end - start):
                        target_row[i] += source_row[i]
                else:
                    for i in range(end - start):
                        target_row[i] = source_row[i]
