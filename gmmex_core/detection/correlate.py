"""The responses of many filters, and of their mirror images, to every window of one feature map."""

from typing import NamedTuple

import numpy as np

from gmmex_core.compiled import kernel
from gmmex_core.detection.vectors import CELLS, MOST_FILTERS, WINDOWS, fold, multiply
from gmmex_core.features.hog import CHANNELS
from gmmex_core.features.parity import LARGEST, PLANES, fold_filters
from gmmex_core.features.pyramid import QUANTUM

_BAND = 4096  # cells folded at once: their planes stay in a core's own cache


class Packed(NamedTuple):
    """Filters as `correlate` takes them: 16-bit weights, as fine as 32-bit sums allow."""

    words: np.ndarray  # int32 (P, steps, 2)
    scales: np.ndarray
    height: int
    width: int


def filter_bank(filters: np.ndarray) -> Packed:
    """From filters (P, rows, columns, channels)."""
    folded = fold_filters(filters * np.float64(QUANTUM))
    sizes = np.abs(folded)
    limits = sizes.max(axis=(1, 2, 3)) / 32767, sizes.sum(axis=(1, 3)).max(axis=1) * LARGEST / 2.14e9
    scales = np.maximum(np.maximum(*limits), 1e-30)
    shorts = np.ascontiguousarray(np.rint(folded / scales[:, None, None, None]), np.int16)
    return Packed(shorts.view(np.int32).reshape(shorts.shape[:3]), scales.astype(np.float32), *filters.shape[1:3])


@kernel
def _step_offsets(height: int, width: int, columns: int, stride: int) -> np.ndarray:
    """The two words that each step reads, counted from a window's first."""
    offsets, half, step = np.empty((height * width * PLANES // 2, 2), np.int64), PLANES // 2, 0
    for kind in range(3):
        for y in range(height):
            for x in range(width // 2 if kind < 2 else width % 2):
                for plane in range(half):
                    start = y * columns + (plane + half * (kind == 1)) * stride
                    offsets[step, 0] = start + (x if kind < 2 else width // 2)
                    offsets[step, 1] = start + (width - 1 - x if kind < 2 else width // 2 + half * stride)
                    step += 1
    return offsets


@kernel
def correlate(
    cells: np.ndarray, area: tuple[int, int, int, int], bank: Packed, start: int, out: np.ndarray, at: int
) -> None:
    """Fill `out[filter, side, at:]`, for filters of the bank from `start` on, where side 1 is mirrored.

    `area` is the (top, left, rows, columns) of the windows' first cells. Its cells are taken as one long row, so
    that a vector holds neighbouring windows. Those that wrap round the edge are dropped afterwards.
    """
    top, left, rows, columns = area
    height, span = bank.height, columns + bank.width - 1
    band = min(rows, max(_BAND // span, 2 * height))
    stride = ((band + height - 1) * span + WINDOWS + CELLS) // CELLS * CELLS | CELLS  # odd, so planes do not alias
    flat, planes = np.empty(stride * CHANNELS + 1, np.uint8), np.empty(PLANES * stride, np.int32)
    responses = np.empty(2 * MOST_FILTERS * stride, np.float32)
    offsets, paired = _step_offsets(height, bank.width, span, stride), height * (bank.width // 2) * PLANES // 2
    source = cells.reshape(-1)
    for first_row in range(0, rows, band):
        lines = min(band, rows - first_row)
        for y in range(lines + height - 1):
            _copy(
                source,
                ((top + first_row + y) * cells.shape[1] + left) * CHANNELS,
                flat,
                y * span * CHANNELS,
                span * CHANNELS,
            )
        for cell in range(0, (lines + height - 1) * span, CELLS):
            fold(flat, planes, cell, stride)
        done = 0
        while done < len(out):
            count = MOST_FILTERS if len(out) - done >= MOST_FILTERS else min(2, len(out) - done)
            words, scales = bank.words[start + done :], bank.scales[start + done :]
            for window in range(0, (lines - 1) * span + columns, WINDOWS):
                if count == MOST_FILTERS:
                    multiply(MOST_FILTERS, planes, offsets, paired, words, scales, responses, window, stride)
                elif count == 2:
                    multiply(2, planes, offsets, paired, words, scales, responses, window, stride)
                else:
                    multiply(1, planes, offsets, paired, words, scales, responses, window, stride)
            target = out[done:].reshape(-1)
            for side in range(2 * count):
                for y in range(lines):
                    _copy(
                        responses,
                        side * stride + y * span,
                        target,
                        side * out.shape[2] + at + (first_row + y) * columns,
                        columns,
                    )
            done += count


@kernel
def _copy(source: np.ndarray, begin: int, target: np.ndarray, at: int, count: int) -> None:
    """Numba's own slice assignment is not vectorised."""
    for i in range(np.uint64(count)):
        target[np.uint64(at) + i] = source[np.uint64(begin) + i]
