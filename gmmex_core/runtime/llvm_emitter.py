"""Writing a Numba intrinsic as LLVM vectors, for the few loops in which Numba does not find them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

BYTE, SHORT, WORD = ir.IntType(8), ir.IntType(16), ir.IntType(32)


class Emitter:
    """Shorthands for an intrinsic's code generator. In `arguments`, each array is a pointer to its data."""

    def __init__(self, context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def at(self, data: ir.Value, *terms: ir.Value | int) -> ir.Value:
        """Return a pointer advanced by the sum of the terms, in elements."""
        for term in terms:
            data = self.builder.gep(data, [cgutils.intp_t(term) if isinstance(term, int) else term])
        return data

    def times(self, value: ir.Value, factor: int) -> ir.Value:
        """Return an index multiplied by a constant."""
        return self.builder.mul(value, cgutils.intp_t(factor))

    def load(self, pointer: ir.Value, kind: ir.Type) -> ir.Value:
        """Load a value of any type from a pointer that need not be aligned."""
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, value: ir.Value, pointer: ir.Value) -> None:
        """Store a value of any type at a pointer that need not be aligned."""
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def pick(self, a: ir.Value, lanes: Any, b: ir.Value | None = None) -> ir.Value:
        """Return a vector of these lanes of `a`. The lanes of `b` are numbered after those of `a`."""
        lanes = list(map(int, lanes))
        return self.builder.shuffle_vector(a, a if b is None else b, ir.VectorType(WORD, len(lanes))(lanes))

    def broadcast(self, value: ir.Value, lanes: int) -> ir.Value:
        """Return a vector that has a scalar in every lane."""
        in_first_lane = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, WORD(0))
        return self.pick(in_first_lane, [0] * lanes)

    def transposed(self, rows: list[ir.Value]) -> list[ir.Value]:
        """Return the transpose of 16 vectors of 16 lanes, made by four perfect shuffles."""
        halves = [[lane for i in range(start, start + 8) for lane in (i, i + 16)] for start in (0, 8)]
        for _ in range(4):
            rows = [self.pick(rows[i], half, rows[i + 8]) for i in range(8) for half in halves]
        return rows
