"""The two innermost loops of scanning HOG, written as LLVM vectors because Numba does not find them.

They name no instruction, so they compile on any processor. On x86, LLVM makes the product of 16-bit pairs one
instruction, which is why scanning is in integers.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from gmmex_core.features.hog.descriptor import CHANNELS
from gmmex_core.runtime.llvm_emitter import BYTE, SHORT, WORD, Emitter
from gmmex_core.scan.hog_folding import FIRST, PLANES, SECOND

_WIDE = "+avx512bw" in (config.CPU_FEATURES or binding.get_host_cpu_features().flatten())
LANES = 16 if _WIDE else 8
WINDOWS = 2 * LANES  # that `multiply` takes at once
MAX_FILTERS = 6 if _WIDE else 2  # whose sums stay in registers
CELLS = 16  # that `fold` takes at once


@intrinsic
def fold(typing, cells, planes, first, stride):  # type: ignore[no-untyped-def]
    """Fold CELLS cells of flat bytes, from cell `first` on, into flat int32 planes. One byte more is read."""

    def generate(*arguments: Any) -> None:
        emit = Emitter(*arguments)
        builder = emit.builder
        cells, planes, first, stride = emit.arguments
        rows = []
        for cell in range(CELLS):
            raw = emit.load(
                emit.at(cells, emit.times(first, CHANNELS), cell * CHANNELS), ir.VectorType(BYTE, CHANNELS + 1)
            )
            a, b = (
                builder.zext(emit.pick(raw, channels), ir.VectorType(SHORT, len(channels)))
                for channels in (FIRST, SECOND)
            )
            even_and_odd = emit.pick(builder.add(a, b), range(2 * PLANES), builder.sub(a, b))
            rows.append(builder.bitcast(even_and_odd, ir.VectorType(WORD, PLANES)))
        for plane, row in enumerate(emit.transposed(rows)):
            emit.store(row, emit.at(planes, first, emit.times(stride, plane)))

    return types.void(cells, planes, types.intp, types.intp), generate


@intrinsic(prefer_literal=True)
def multiply(typing, count, planes, offsets, paired, weights, scales, out, window, stride):  # type: ignore[no-untyped-def]
    """Compute WINDOWS responses, from `window` on, of the first `count` filters and their mirror images.

    `count` is a constant. `offsets` is (steps, 2), and its first 2 · `paired` steps are pairs of columns. `out` is
    flat, with `stride` between one side of a filter and the next.
    """
    if not isinstance(count, types.IntegerLiteral):
        return None
    filters = count.literal_value

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        emit = Emitter(context, builder, signature, values)
        _, planes, offsets, paired, weights, scales, out, window, stride = emit.arguments
        steps = builder.extract_value(context.make_array(signature.args[2])(context, builder, values[2]).shape, 0)
        shorts, words, wide = (
            ir.VectorType(SHORT, 2 * LANES),
            ir.VectorType(WORD, LANES),
            ir.VectorType(WORD, 2 * LANES),
        )
        # Term 0 is S and term 1 is A, as in hog_folding.py. Each takes two vectors of windows.
        sums = {
            (filter_index, term, vector): cgutils.alloca_once_value(builder, words(None))
            for filter_index in range(filters)
            for term in range(2)
            for vector in range(2)
        }
        ends = cgutils.intp_t(0), paired, emit.times(paired, 2), steps
        for kind in range(3):
            with cgutils.for_range(builder, ends[kind + 1], ends[kind]) as loop:
                sources = [
                    emit.at(planes, window, builder.load(emit.at(offsets, emit.times(loop.index, 2), side)))
                    for side in range(2)
                ]
                terms = []
                for vector in range(2):
                    a, b = (emit.load(emit.at(source, vector * LANES), shorts) for source in sources)
                    added, subtracted = builder.add(a, b), builder.sub(a, b)
                    by_kind = (added, subtracted), (subtracted, added), (a, b)  # even planes, odd planes, middle column
                    terms.append([builder.sext(operand, wide) for operand in by_kind[kind]])
                for (filter_index, term, vector), total in sums.items():
                    word = builder.load(
                        emit.at(weights, emit.times(steps, 2 * filter_index), emit.times(loop.index, 2), term)
                    )
                    products = builder.mul(
                        terms[vector][term], builder.sext(builder.bitcast(emit.broadcast(word, LANES), shorts), wide)
                    )
                    pairs = builder.add(*(emit.pick(products, range(start, 2 * LANES, 2)) for start in range(2)))
                    builder.store(builder.add(builder.load(total), pairs), total)
        for filter_index in range(filters):
            scale = emit.broadcast(builder.load(emit.at(scales, filter_index)), LANES)
            for vector in range(2):
                symmetric, antisymmetric = (
                    builder.sitofp(builder.load(sums[filter_index, term, vector]), scale.type) for term in range(2)
                )
                by_side = builder.fadd(symmetric, antisymmetric), builder.fsub(symmetric, antisymmetric)
                for side, response in enumerate(by_side):
                    emit.store(
                        builder.fmul(response, scale),
                        emit.at(out, window, emit.times(stride, 2 * filter_index + side), vector * LANES),
                    )

    return types.void(count, planes, offsets, types.intp, weights, scales, out, types.intp, types.intp), generate
