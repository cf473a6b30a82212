"""The responses of many filters, and of their mirror images, to every window of one feature map."""

from typing import NamedTuple

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.hog.descriptor import CHANNELS
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.runtime.compiled import kernel
from gmmex_core.scan.hog_folding import LARGEST, PLANES, fold_filters
from gmmex_core.scan.hog_vector_loops import CELLS, MAX_FILTERS, WINDOWS, fold, multiply

_BAND = 4096  # cells folded at once: their planes stay in a core's own cache
_WINDOWS_AT_ONCE = 128


class PackedFilters(NamedTuple):
    """Filters of one shape, as `correlate` takes them. Either `words` or `plain` is empty."""

    words: np.ndarray  # for HOG: int32 (filters, steps, 2), folded 16-bit weights, as fine as 32-bit sums allow
    scales: np.ndarray  # (filters,): what the sums of `words` are multiplied by
    plain: np.ndarray  # for any other features: float32 (filters, side, rows · columns · channels)
    height: int
    width: int
    channels: int


def pack_filters(feature_map: FeatureMap, filters: np.ndarray) -> PackedFilters:
    """Prepare filters (P, rows, columns, channels) for features that are stored as bytes."""
    count, height, width, channels = filters.shape
    if channels != feature_map.channels:
        raise ValueError(f"filters of {channels} channels cannot scan '{feature_map.key}' features")
    per_step = filters * np.float64(np.float32(feature_map.quantum))
    if feature_map != HOG:
        plain = np.stack([per_step, feature_map.mirror(per_step)], axis=1).reshape(count, 2, -1).astype(np.float32)
        return PackedFilters(np.empty((0, 0, 2), np.int32), np.empty(0, np.float32), plain, height, width, channels)
    folded = fold_filters(per_step)
    # A filter's step is the finest at which its weights fit 16 bits and its sums 32.
    magnitudes = np.abs(folded)
    limits = magnitudes.max(axis=(1, 2, 3)) / 32767, magnitudes.sum(axis=(1, 3)).max(axis=1) * LARGEST / 2.14e9
    scales = np.maximum(np.maximum(*limits), 1e-30)
    shorts = np.ascontiguousarray(np.rint(folded / scales[:, None, None, None]), np.int16)
    words = shorts.view(np.int32).reshape(shorts.shape[:3])
    return PackedFilters(words, scales.astype(np.float32), np.empty((0, 2, 0), np.float32), height, width, channels)


@kernel
def correlate(
    cells: np.ndarray, area: tuple[int, int, int, int], packed: PackedFilters, start: int, out: np.ndarray, at: int
) -> None:
    """Fill `out[filter, side, at:]` with responses, for the packed filters from `start` on. Side 1 is mirrored.

    `cells` is uint8 (rows, columns, channels), and `area` is (top, left, rows, columns) of the windows' first cells.
    """
    if cells.shape[2] != packed.channels:
        raise ValueError("the features and the filters have different numbers of channels")
    if len(packed.plain):
        _correlate_by_matrix_product(cells, area, packed, start, out, at)
    else:
        _correlate_hog(cells, area, packed, start, out, at)


@kernel
def _correlate_by_matrix_product(
    cells: np.ndarray, area: tuple[int, int, int, int], packed: PackedFilters, start: int, out: np.ndarray, at: int
) -> None:
    """Correlate any features, by copying a batch of windows into the rows of a matrix."""
    top, left, rows, columns = area
    line = packed.width * packed.channels
    weights = packed.plain[start : start + len(out)].reshape(2 * len(out), -1)
    source, target = cells.reshape(-1), out.reshape(-1)
    windows = np.empty((_WINDOWS_AT_ONCE, packed.height * line), np.float32)
    for first in range(0, rows * columns, _WINDOWS_AT_ONCE):
        count = min(_WINDOWS_AT_ONCE, rows * columns - first)
        for window in range(count):
            row, column = divmod(first + window, columns)
            for y in range(packed.height):
                corner = ((top + row + y) * cells.shape[1] + left + column) * packed.channels
                _copy(source, corner, windows[window], y * line, line)
        responses = np.dot(weights, windows[:count].T)
        for side in range(len(responses)):
            _copy(responses[side], 0, target, side * out.shape[2] + at + first, count)


@kernel
def _step_offsets(height: int, width: int, columns: int, stride: int) -> np.ndarray:
    """Return (steps, 2): where the two words that each step of `multiply` reads lie, counted from a window's first.

    The steps are in the order of `fold_filters`. Kind 0 is a pair of columns in the even planes, kind 1 the same in the
    odd planes, and kind 2 the middle column's even and odd plane.
    """
    offsets = np.empty((height * width * PLANES // 2, 2), np.int64)
    half = PLANES // 2
    step = 0
    for kind in range(3):
        for y in range(height):
            for x in range(width // 2 if kind < 2 else width % 2):
                for plane in range(half):
                    start = y * columns + (plane + half if kind == 1 else plane) * stride
                    offsets[step, 0] = start + (x if kind < 2 else width // 2)
                    offsets[step, 1] = start + (width - 1 - x if kind < 2 else width // 2 + half * stride)
                    step += 1
    return offsets


@kernel
def _correlate_hog(
    cells: np.ndarray, area: tuple[int, int, int, int], packed: PackedFilters, start: int, out: np.ndarray, at: int
) -> None:
    """Correlate HOG in 16-bit integers, with both sides at the cost of one.

    The area's cells are taken as one long row, so that a vector holds neighbouring windows. Those that wrap round the
    edge are dropped afterwards.
    """
    top, left, rows, columns = area
    height = packed.height
    span = columns + packed.width - 1  # cells in a row of the area
    band = min(rows, max(_BAND // span, 2 * height))
    stride = ((band + height - 1) * span + WINDOWS + CELLS) // CELLS * CELLS | CELLS  # odd, so planes do not alias
    flat = np.empty(stride * CHANNELS + 1, np.uint8)
    planes = np.empty(PLANES * stride, np.int32)
    responses = np.empty(2 * MAX_FILTERS * stride, np.float32)
    offsets = _step_offsets(height, packed.width, span, stride)
    paired = height * (packed.width // 2) * PLANES // 2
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
            count = MAX_FILTERS if len(out) - done >= MAX_FILTERS else min(2, len(out) - done)
            words, scales = packed.words[start + done :], packed.scales[start + done :]
            for window in range(0, (lines - 1) * span + columns, WINDOWS):
                if count == MAX_FILTERS:
                    multiply(MAX_FILTERS, planes, offsets, paired, words, scales, responses, window, stride)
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
    """Copy `count` elements between flat arrays. Numba's own slice assignment is not vectorised."""
    for i in range(np.uint64(count)):
        target[np.uint64(at) + i] = source[np.uint64(begin) + i]
