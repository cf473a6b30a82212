"""An array of an ONNX graph, with as much of NumPy's interface as the detector's graph needs.

Floating-point values are always float32. Arithmetic on integers is in int64, and `//` needs them not to be negative.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from gmmex_core.io.tracing.graph import GraphWriter

Tensor: TypeAlias = Any  # a Symbol, or else an array or a number, which becomes a constant of the graph

_END = np.iinfo(np.int64).max


class Symbol(NDArrayOperatorsMixin):
    """A named value of the graph. Its type and its number of axes are known, and its shape is itself symbols."""

    def __init__(self, name: str, dtype: DTypeLike, ndim: int) -> None:
        self.name, self.dtype, self.ndim = name, _narrowed(dtype), ndim

    @property
    def onnx_type(self) -> int:
        return onnx.helper.np_dtype_to_tensor_dtype(self.dtype)

    @property
    def shape(self) -> tuple[Tensor, ...]:
        sides = node("Shape", self, dtype=int, ndim=1)
        return tuple(sides[axis] for axis in range(self.ndim))

    @property
    def T(self) -> Tensor:
        return self.transpose(*reversed(range(self.ndim)))

    def astype(self, dtype: DTypeLike) -> Tensor:
        if _narrowed(dtype) == self.dtype:
            return self
        return node("Cast", self, dtype=dtype, to=onnx.helper.np_dtype_to_tensor_dtype(_narrowed(dtype)))

    def reshape(self, *sides: Tensor) -> Tensor:
        return node("Reshape", self, sides, ndim=len(sides), allowzero=1)

    def transpose(self, *axes: int) -> Tensor:
        return node("Transpose", self, perm=axes)

    def clip(self: Tensor, low: Tensor, high: Tensor = None) -> Tensor:
        return np.maximum(self, low) if high is None else np.minimum(np.maximum(self, low), high)

    def _reduce(self, operator: str, axis: int | tuple[int, ...] | None, keepdims: bool) -> Tensor:
        axes = np.arange(self.ndim) if axis is None else np.atleast_1d(axis) % self.ndim
        ndim = self.ndim if keepdims else self.ndim - len(axes)
        return node(operator, *_promoted(self), axes, ndim=ndim, keepdims=keepdims)

    def sum(self, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Tensor:
        return self._reduce("ReduceSum", axis, keepdims)

    def mean(self, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Tensor:
        return self.astype(float)._reduce("ReduceMean", axis, keepdims)

    def prod(self, axis: int) -> Tensor:
        return self._reduce("ReduceProd", axis, False)

    def max(self, axis: int | tuple[int, ...] | None = None) -> Tensor:
        return self._reduce("ReduceMax", axis, False)

    def min(self, axis: int | tuple[int, ...] | None = None) -> Tensor:
        return self._reduce("ReduceMin", axis, False)

    def any(self, axis: int | None = None) -> Tensor:
        return self.sum(axis) > 0

    def argmax(self, axis: int) -> Tensor:
        return node("ArgMax", self.astype(float), dtype=int, ndim=self.ndim - 1, axis=axis % self.ndim, keepdims=0)

    def __getitem__(self, key: Any) -> Tensor:
        """Index as NumPy does, with at most one array of indices or one mask of one axis."""
        keys = list(key) if isinstance(key, tuple) else [key]
        result: Symbol = self
        axis = 0
        for place, part in enumerate(keys):
            if part is Ellipsis:
                axis = result.ndim - sum(later is not None for later in keys[place + 1 :])
            elif part is None:
                result = node("Unsqueeze", result, [axis], ndim=result.ndim + 1)
                axis += 1
            elif isinstance(part, slice):
                result = result._sliced(part, axis)
                axis += 1
            else:
                index = symbol(part)
                index = _flatnonzero(index) if index.dtype == bool else index
                result = node("Gather", result, index, ndim=result.ndim + index.ndim - 1, axis=axis)
                axis += index.ndim
        return result

    def _sliced(self, part: slice, axis: int) -> Tensor:
        if part.start is None and part.stop is None and part.step is None:
            return self
        step = part.step or 1
        start = (0 if step > 0 else -1) if part.start is None else part.start
        stop = (_END if step > 0 else -_END) if part.stop is None else part.stop
        return node("Slice", self, [start], [stop], [axis], [step])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Tensor, out: object = None) -> Tensor:
        """Add a ufunc's nodes. A symbol never changes, so `out` is ignored and `+=` gives a new one."""
        return _UFUNCS[ufunc.__name__](*inputs) if method == "__call__" else NotImplemented

    def __array_function__(self, function: Callable, types: object, arguments: Any, options: Any) -> Tensor:
        return _FUNCTIONS[function](*arguments, **options) if function in _FUNCTIONS else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("A symbol has no value until the graph runs.")

    def __iter__(self) -> Any:
        raise TypeError("A symbol has no length until the graph runs.")


def symbol(value: Tensor) -> Tensor:
    """Return a symbol for an array, a number, or a sequence of numbers and symbols."""
    if isinstance(value, Symbol):
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, Symbol) for item in value):
        return _stack(value)
    array = np.asarray(value)
    array = array.astype(_narrowed(array.dtype))
    return Symbol(GraphWriter.current().constant(array), array.dtype, array.ndim)


def node(
    operator: str, *inputs: Tensor, dtype: DTypeLike | None = None, ndim: int | None = None, **attributes: Any
) -> Tensor:
    """Apply an ONNX operator. The result has the first input's type and number of axes, unless others are given."""
    first = symbol(inputs[0])
    names = [first.name, *("" if value is None else symbol(value).name for value in inputs[1:])]
    (name,) = GraphWriter.current().add(operator, names, **attributes)
    return Symbol(name, first.dtype if dtype is None else dtype, first.ndim if ndim is None else ndim)


def inlined(graph: onnx.GraphProto, **inputs: Symbol) -> Tensor:
    """Apply a graph that gives one array of floats."""
    name = GraphWriter.current().inline(graph, {key: value.name for key, value in inputs.items()})
    return Symbol(name, float, len(graph.output[0].type.tensor_type.shape.dim))


def arange(count: Tensor) -> Tensor:
    """Return the integers from zero up to a count that may be a symbol."""
    return node("Range", 0, symbol(count).astype(int), 1, ndim=1)


def top_indices(scores: Tensor, count: Tensor = None) -> Tensor:
    """Return the indices of the `count` highest scores along the last axis, or of all, best first. Ties keep order."""
    count = symbol([scores.shape[-1] if count is None else np.minimum(count, scores.shape[-1])])
    _, indices = GraphWriter.current().add("TopK", [scores.name, count.name], 2)
    return Symbol(indices, int, scores.ndim)


def distinct(values: Tensor) -> Tensor:
    """Return the different values in a vector, in the order in which they first occur."""
    return node("Unique", values, sorted=0)


def _narrowed(dtype: DTypeLike) -> np.dtype:
    """Return the type that the graph uses for one of NumPy's."""
    dtype = np.dtype(dtype)
    return np.dtype({"f": np.float32, "i": np.int64}.get(dtype.kind, dtype))


def _promoted(*values: Tensor, to_float: bool = False) -> list[Symbol]:
    """Return values as symbols of one type: floats if any is, and otherwise integers."""
    values = tuple(symbol(value) if isinstance(value, list | tuple) else value for value in values)
    arrays = [value if isinstance(value, Symbol) else np.asarray(value) for value in values]
    dtype = float if to_float or any(array.dtype.kind == "f" for array in arrays) else int
    return [symbol(array.astype(dtype)) for array in arrays]


def _elementwise(operator: str, *, to_float: bool = False, dtype: DTypeLike | None = None) -> Callable[..., Tensor]:
    def apply(*values: Tensor) -> Tensor:
        inputs = _promoted(*values, to_float=to_float)
        return node(operator, *inputs, dtype=dtype, ndim=max(value.ndim for value in inputs))

    return apply


def _logical(operator: str) -> Callable[..., Tensor]:
    return lambda *masks: node(operator, *masks, ndim=max(symbol(mask).ndim for mask in masks))


def _power(base: Tensor, exponent: Tensor) -> Tensor:
    return _elementwise("Pow", to_float=True)(base, exponent).astype(_promoted(base, exponent)[0].dtype)


def _matmul(left: Tensor, right: Tensor) -> Tensor:
    left, right = _promoted(left, right, to_float=True)
    return node("MatMul", left, right, ndim=max(left.ndim, right.ndim) - (min(left.ndim, right.ndim) == 1))


def _where(mask: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    chosen, other = _promoted(chosen, other)
    return node("Where", mask, chosen, other, dtype=chosen.dtype, ndim=max(symbol(mask).ndim, chosen.ndim, other.ndim))


def _concatenate(arrays: Sequence[Tensor], axis: int = 0) -> Tensor:
    symbols = [symbol(array) for array in arrays]
    is_mixed = len({array.dtype for array in symbols}) > 1
    return node("Concat", *(_promoted(*symbols) if is_mixed else symbols), axis=axis)


def _stack(arrays: Sequence[Tensor], axis: int = 0) -> Tensor:
    def with_new_axis(array: Tensor) -> Tensor:
        if isinstance(array, Symbol):
            return node("Unsqueeze", array, [axis], ndim=array.ndim + 1)
        return np.expand_dims(array, axis)

    return _concatenate([with_new_axis(array) for array in arrays], axis)


def _pad(array: Symbol, widths: Any, mode: str = "constant", constant_values: float = 0) -> Tensor:
    before, after = zip(*([(widths, widths)] * array.ndim if isinstance(widths, int) else widths), strict=True)
    return node("Pad", array, [*before, *after], np.array(constant_values, array.dtype), mode=mode)


def _flatnonzero(mask: Symbol) -> Tensor:
    return node("NonZero", mask.reshape(-1), dtype=int, ndim=2).reshape(-1)


def _interp(places: Symbol, known: np.ndarray, values: np.ndarray) -> Tensor:
    """Interpolate a table, as a sum of one ramp for each of its intervals."""
    return values[0] + ((places[..., None] - known[:-1]) / np.diff(known)).clip(0, 1) @ np.diff(values)


_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "floor_divide": "Div", "remainder": "Mod"}
_ARITHMETIC |= {"negative": "Neg", "absolute": "Abs", "maximum": "Max", "minimum": "Min"}
_ON_FLOATS = {"divide": "Div", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "cos": "Cos", "arcsinh": "Asinh"}
_ON_FLOATS |= {"floor": "Floor", "ceil": "Ceil", "rint": "Round"}
_COMPARISONS = {"less": "Less", "less_equal": "LessOrEqual", "equal": "Equal"}
_COMPARISONS |= {"greater": "Greater", "greater_equal": "GreaterOrEqual"}
_UFUNCS: dict[str, Callable[..., Tensor]] = {
    **{name: _elementwise(operator) for name, operator in _ARITHMETIC.items()},
    **{name: _elementwise(operator, to_float=True) for name, operator in _ON_FLOATS.items()},
    **{name: _elementwise(operator, dtype=bool) for name, operator in _COMPARISONS.items()},
    "bitwise_and": _logical("And"),
    "bitwise_or": _logical("Or"),
    "invert": _logical("Not"),
    "power": _power,
    "matmul": _matmul,
    "vecdot": lambda left, right: (left * right).sum(axis=-1),
    "log2": lambda values: np.log(values) / math.log(2),
    "log1p": lambda values: np.log(1 + values),
    "logit": lambda values: np.log(values / (1 - values)),
    "expit": lambda values: 1 / (1 + np.exp(-values)),  # onnxruntime's Sigmoid is coarse near zero
}
_FUNCTIONS: dict[Callable, Callable[..., Tensor]] = {
    np.where: _where,
    np.clip: lambda values, low, high: symbol(values).clip(low, high),
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.hstack: lambda arrays: _concatenate(arrays, -1),
    np.column_stack: lambda arrays: _concatenate([part[:, None] if part.ndim == 1 else part for part in arrays], 1),
    np.pad: _pad,
    np.flatnonzero: _flatnonzero,
    np.interp: _interp,
    np.cumsum: lambda values, axis: node("CumSum", values, axis),
    np.take_along_axis: lambda values, indices, axis: node("GatherElements", values, indices, axis=axis),
    np.broadcast_to: lambda values, shape: node("Expand", values, shape, ndim=len(shape)),
}
