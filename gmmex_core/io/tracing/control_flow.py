"""Loops and branches of an ONNX graph. Each body is a Python function that is called once, with symbols."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx

from gmmex_core.io.tracing.graph import GraphWriter
from gmmex_core.io.tracing.symbol import Symbol, Tensor, node, symbol


def repeat(count: Tensor, body: Callable[..., Sequence[Tensor]], *state: Tensor) -> list[Tensor]:
    """Run `state = body(index, *state)` for each index below a count, and return the last state."""
    return _loop(count, True, lambda *inputs: (True, *body(*inputs)), state)


def repeat_while(
    condition: Callable[..., Tensor], body: Callable[..., Sequence[Tensor]], *state: Tensor
) -> list[Tensor]:
    """Run `state = body(*state)` while `condition(*state)` holds, and return the last state."""

    def step(_: Tensor, *old: Tensor) -> Sequence[Tensor]:
        new = body(*old)
        return condition(*new), *new

    return _loop(None, condition(*map(symbol, state)), step, state)


def concatenated(count: Tensor, body: Callable[[Tensor], Tensor], axis: int = 0) -> Tensor:
    """Return `body(index)` for each index below a count, joined along an axis. It runs at least once."""
    writer = GraphWriter.current()
    with writer.subgraph():
        index, go_on, pieces = Symbol(writer.new_name(), int, 0), Symbol(writer.new_name(), bool, 0), writer.new_name()
        piece = body(index)
        (more,) = writer.add("SequenceInsert", [pieces, piece.name])
        before, after = (onnx.helper.make_tensor_sequence_value_info(n, piece.onnx_type, None) for n in (pieces, more))
        graph = writer.graph([_declared(index), _declared(go_on), before], [*_outputs([go_on]), after])
    (empty,) = writer.add("SequenceEmpty", [], dtype=piece.onnx_type)
    sequence = writer.add("Loop", [symbol(np.maximum(count, 1)).name, symbol(True).name, empty], body=graph)
    (name,) = writer.add("ConcatFromSequence", sequence, axis=axis)
    return Symbol(name, piece.dtype, piece.ndim)


def in_chunks(count: Tensor, size: Tensor, body: Callable[[slice], Tensor], axis: int = 0) -> Tensor:
    """Return `body(rows)` for each slice of `size` among `count` rows, joined. This bounds the memory that it takes."""
    return concatenated((count + size - 1) // size, lambda index: body(slice(index * size, (index + 1) * size)), axis)


def either(condition: Tensor, if_true: Callable[[], Tensor], if_false: Callable[[], Tensor]) -> Tensor:
    """Return the result of one of two functions. The graph computes only that one."""
    writer, branches = GraphWriter.current(), {}
    for name, branch in (("then_branch", if_true), ("else_branch", if_false)):
        with writer.subgraph():
            result = symbol(branch())
            branches[name] = writer.graph([], _outputs([result]))
    return node("If", condition, dtype=result.dtype, ndim=result.ndim, **branches)


def _loop(count: Tensor, start: Tensor, body: Callable[..., Sequence[Tensor]], state: Sequence[Tensor]) -> list[Tensor]:
    """Add a Loop, whose body takes the index and the state, and returns whether to go on and the new state."""
    writer, state = GraphWriter.current(), [symbol(value) for value in state]
    with writer.subgraph():
        index, go_on, *old = (
            Symbol(writer.new_name(), like.dtype, like.ndim) for like in (symbol(0), symbol(True), *state)
        )
        graph = writer.graph([_declared(value) for value in (index, go_on, *old)], _outputs(body(index, *old)))
    inputs = ["" if count is None else symbol(count).name, symbol(start).name, *(value.name for value in state)]
    names = writer.add("Loop", inputs, len(state), body=graph)
    return [Symbol(name, value.dtype, value.ndim) for name, value in zip(names, state, strict=True)]


def _declared(value: Symbol) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(value.name, value.onnx_type, [None] * value.ndim)


def _outputs(values: Sequence[Tensor]) -> list[onnx.ValueInfoProto]:
    """Declare a subgraph's outputs. They are copies, since a subgraph must make them itself."""
    return [_declared(node("Identity", value)) for value in values]
