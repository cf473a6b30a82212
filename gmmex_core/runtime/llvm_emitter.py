"""Writing a Numba intrinsic as LLVM vectors, for the few loops in which Numba does not find them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

BYTE, SHORT, WORD = ir.IntType(8), ir.IntType(16), ir.IntType(32)


class Emitter:
    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def at(self, data: ir.Value, *terms: ir.Value | int) -> ir.Value:
        for term in terms:
            data = self.builder.gep(data, [cgutils.intp_t(term) if isinstance(term, int) else term])
        return data

    def times(self, value: ir.Value, factor: int) -> ir.Value:
        return self.builder.mul(value, cgutils.intp_t(factor))

    def load(self, pointer: ir.Value, kind: ir.Type) -> ir.Value:
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, value: ir.Value, pointer: ir.Value) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def pick(self, a: ir.Value, lanes: Any, b: ir.Value | None = None) -> ir.Value:
        lanes = list(map(int, lanes))
        return self.builder.shuffle_vector(a, a if b is None else b, ir.VectorType(WORD, len(lanes))(lanes))

    def spread(self, value: ir.Value, lanes: int) -> ir.Value:
        return self.pick(
            self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, WORD(0)), [0] * lanes
        )

    def transposed(self, rows: list[ir.Value]) -> list[ir.Value]:
        """16 vectors of 16, by four perfect shuffles."""
        halves = [[lane for i in range(start, start + 8) for lane in (i, i + 16)] for start in (0, 8)]
        for _ in range(4):
            rows = [self.pick(rows[i], half, rows[i + 8]) for i in range(8) for half in halves]
        return rows
