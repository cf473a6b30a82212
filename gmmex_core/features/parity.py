"""Features split into what mirroring keeps and what it negates.

A filter w scores a window S + A, and its mirror image scores it S − A, where S and A each use half of the
numbers. So both responses together cost what one would.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gmmex_core.compiled import kernel
from gmmex_core.features.hog import CHANNELS, mirror_channels

HALF = 16  # a cell's even numbers, and its odd ones with a zero
_TWIN = mirror_channels(np.arange(CHANNELS))
_FIRST = np.flatnonzero(np.arange(CHANNELS) < _TWIN)
_SECOND = _TWIN[_FIRST]
_LONE = int(np.flatnonzero(np.arange(CHANNELS) == _TWIN)[0])  # the channel that is its own mirror image


def fold_filters(filters: np.ndarray) -> np.ndarray:
    """Filters (P, rows, columns, channels) as (2, P, rows, columns · HALF), to go with `unfold`'s S and A."""
    first, second, lone = filters[..., _FIRST] / 2, filters[..., _SECOND] / 2, filters[..., _LONE, None]
    even, odd = np.concatenate([first + second, lone], -1), np.concatenate([first - second, 0 * lone], -1)
    columns = filters.shape[2]
    out = np.empty((2, *even.shape), np.float32)
    for left in range((columns + 1) // 2):
        right = columns - 1 - left
        if left == right:
            out[:, :, :, left] = even[:, :, left] / 2, odd[:, :, left] / 2
        else:
            out[:, :, :, left] = (even[:, :, left] + even[:, :, right]) / 2, (even[:, :, left] - even[:, :, right]) / 2
            out[:, :, :, right] = (odd[:, :, left] - odd[:, :, right]) / 2, (odd[:, :, left] + odd[:, :, right]) / 2
    return out.reshape(2, *filters.shape[:2], -1)


@kernel
def fold_cells(cells: np.ndarray, top: int, left: int, rows: int, columns: int) -> np.ndarray:
    """A rectangle of a feature map as float32 (rows, columns, 2 · HALF): even numbers, then odd."""
    out = np.empty((rows, columns, 2 * HALF), np.float32)
    for y in range(rows):
        for x in range(columns):
            row, column = np.uint64(top + y), np.uint64(left + x)
            for i in range(HALF - 1):
                first, second = np.float32(cells[row, column, _FIRST[i]]), np.float32(cells[row, column, _SECOND[i]])
                out[y, x, i], out[y, x, HALF + i] = first + second, first - second
            out[y, x, HALF - 1], out[y, x, 2 * HALF - 1] = cells[row, column, _LONE], 0
    return out


@intrinsic
def _butterfly(typing, source, a, b, out, sum_at, difference_at):  # type: ignore[no-untyped-def]
    """The sum and the difference of two runs of HALF floats. Numba does not vectorise so short a loop."""

    def generate(context, builder, signature, values):  # type: ignore[no-untyped-def]
        vector = ir.VectorType(ir.FloatType(), HALF)

        def at(array: int, offset: int) -> ir.Value:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [values[offset]]), vector.as_pointer())

        first, second = builder.load(at(0, 1), align=4), builder.load(at(0, 2), align=4)
        builder.store(builder.fadd(first, second), at(3, 4), align=4)
        builder.store(builder.fsub(first, second), at(3, 5), align=4)

    return types.void(source, a, b, out, sum_at, difference_at), generate


@kernel
def unfold(folded: np.ndarray, first: int, last: int, band: int, width: int, out: np.ndarray) -> None:
    """S and A for windows `first` to `last` of a folded map, counted along its rows, each band × width cells.

    `out` is (2, windows + 1, band · width · HALF). Its last row is scratch.
    """
    columns, size = folded.shape[1] - width + 1, out.shape[2]
    odd_half, scratch = out.shape[1] * size, (out.shape[1] - 1) * size
    for window in range(first, last):
        y, x = divmod(window, columns)
        for line in range(band):
            start, at = ((y + line) * folded.shape[1] + x) * 2 * HALF, (window - first) * size + line * width * HALF
            for left in range(width // 2):
                right = width - 1 - left
                a, b = start + 2 * HALF * left, start + 2 * HALF * right
                _butterfly(folded, a, b, out, at + HALF * left, odd_half + at + HALF * left)
                _butterfly(folded, a + HALF, b + HALF, out, odd_half + at + HALF * right, at + HALF * right)
            if width % 2:
                a, at = start + 2 * HALF * (width // 2), at + HALF * (width // 2)
                _butterfly(folded, a, a, out, at, scratch)
                _butterfly(folded, a + HALF, a + HALF, out, odd_half + at, scratch)
