"""Resampling packed images with a triangle filter.

One pass blends rows and transposes the result, so two passes resample both ways.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gmmex_core.runtime.compiled import kernel
from gmmex_core.runtime.llvm_emitter import BYTE, SHORT, WORD, Emitter

ONE = 256  # filter weights are integers that sum to this
_BLOCK = 16  # pixels each way


@kernel
def _padded(count: int) -> int:
    """Return a count rounded up to whole blocks."""
    return -(-count // _BLOCK) * _BLOCK


@kernel
def _taps(start: float, end: float, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first source pixel and the filter weights of `count` samples from `start` to `end` of a line.

    A sample's weights sum exactly, so a flat area stays flat: HOG would amplify any noise there. Blank samples follow,
    up to a whole block.
    """
    step = (end - start) / count
    radius = max(step, 1.0)
    support = math.ceil(2 * radius)
    width = min(support, length)
    first = np.zeros(_padded(count), np.int64)
    weights = np.zeros((len(first), width), np.uint16)
    for i in range(count):
        middle = start + (i + 0.5) * step - 0.5
        low = math.floor(middle - radius) + 1
        first[i] = min(max(low, 0), length - width)
        total = running = 0.0
        for source in range(low, low + support):
            total += max(0.0, radius - abs(source - middle))
        assigned = 0
        for source in range(low, low + support):
            running += max(0.0, radius - abs(source - middle))
            cumulative = int(ONE * running / total + 0.5)
            weights[i, min(max(source, 0), length - 1) - first[i]] += cumulative - assigned
            assigned = cumulative
    return first, weights


@intrinsic
def _blend(typing, source, stride, column, first, weights, taps, row, out, at, out_stride):  # type: ignore[no-untyped-def]
    """Blend a block of the source's columns from `column` on into the rows from `row` on, and store it transposed.

    The strides, and the place `at` in `out`, count pixels.
    """

    def generate(*arguments: Any) -> None:
        emit = Emitter(*arguments)
        builder = emit.builder
        source, stride, column, first, weights, taps, row, out, at, out_stride = emit.arguments
        samples, sums = ir.VectorType(BYTE, 4 * _BLOCK), ir.VectorType(SHORT, 4 * _BLOCK)
        rows = []
        totals = [cgutils.alloca_once_value(builder, sums([ONE // 2] * sums.count)) for _ in range(_BLOCK)]
        for line, total in enumerate(totals):
            start = emit.at(source, column, builder.mul(builder.load(emit.at(first, row, line)), stride))
            line_weights = emit.at(weights, builder.mul(row, taps), emit.times(taps, line))
            with cgutils.for_range(builder, taps) as tap:
                pixels = builder.zext(emit.load(emit.at(start, builder.mul(tap.index, stride)), samples), sums)
                weighted = builder.mul(
                    pixels, emit.broadcast(builder.load(emit.at(line_weights, tap.index)), sums.count)
                )
                builder.store(builder.add(builder.load(total), weighted), total)
            blended = builder.trunc(builder.lshr(builder.load(total), sums([8] * sums.count)), samples)
            rows.append(builder.bitcast(blended, ir.VectorType(WORD, _BLOCK)))
        for line, transposed in enumerate(emit.transposed(rows)):
            emit.store(transposed, emit.at(out, at, emit.times(out_stride, line)))

    number = types.intp
    return types.void(source, number, number, first, weights, number, number, out, number, number), generate


@kernel
def resampled(packed: np.ndarray, x0: float, y0: float, x1: float, y1: float, width: int, height: int) -> np.ndarray:
    """Return the box (x0, y0, x1, y1) of a packed image, resampled to `width` by `height` pixels."""
    first_x, weights_x = _taps(x0, x1, width, packed.shape[1])
    first_y, weights_y = _taps(y0, y1, height, packed.shape[0])
    source, stride = packed, max(packed.shape[1], _BLOCK)
    if packed.shape[1] < _BLOCK:
        source = np.zeros((len(packed), _BLOCK), np.uint32)
        for y, x in np.ndindex(packed.shape):
            source[y, x] = packed[y, x]
    left, right = min(first_x[0], stride - _BLOCK), first_x[width - 1] + weights_x.shape[1]
    for x in range(width):
        first_x[x] -= left
    transposed = np.empty((_padded(right - left), _BLOCK), np.uint32)
    out = np.empty(len(first_y) * width + _BLOCK, np.uint32)
    for top in range(0, height, _BLOCK):
        for x in range(left, right, _BLOCK):
            column = min(x, stride - _BLOCK)
            _blend(
                source,
                stride,
                column,
                first_y,
                weights_y,
                weights_y.shape[1],
                top,
                transposed,
                (column - left) * _BLOCK,
                _BLOCK,
            )
        # From the right, since the last block spills into the start of the next row.
        for x in range(len(first_x) - _BLOCK, -1, -_BLOCK):
            _blend(transposed, _BLOCK, 0, first_x, weights_x, weights_x.shape[1], x, out, top * width + x, width)
    return out[: height * width].reshape(height, width)
