"""Helpers for the named arrays of a model file, and for arrays of records."""

from collections.abc import Iterable, Mapping

import numpy as np

Arrays = Mapping[str, np.ndarray]


def checked(arrays: Arrays, name: str, shape: tuple[int, ...], low: float = -1e9, high: float = 1e9) -> np.ndarray:
    """Return a named array as native float32 or float64, or raise `ValueError` unless it has this shape and range.

    In `shape`, -1 stands for any length but 0.
    """
    array = np.asarray(arrays[name])
    has_shape = array.ndim == len(shape) and all(
        length == wanted or wanted < 0 < length for length, wanted in zip(array.shape, shape, strict=True)
    )
    if has_shape and array.dtype.kind in "fiu" and array.dtype.itemsize <= 8:
        array = np.asarray(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
        if np.all((array >= low) & (array <= high)):
            return array
    raise ValueError(f"'{name}' should hold {shape} numbers from {low:g} to {high:g}")


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Return the arrays with a prefix before each name."""
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Return the arrays whose names start with a prefix, without it. This undoes `prefixed`."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def joined(pieces: Iterable[np.ndarray], record: np.dtype) -> np.ndarray:
    """Concatenate arrays of one record type as bytes. `np.concatenate` copies field by field, which is slow."""
    return np.frombuffer(bytearray().join(piece.tobytes() for piece in pieces), record)
