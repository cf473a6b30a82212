"""Arrays by name, as files hold them, and arrays of records."""

from collections.abc import Iterable, Mapping

import numpy as np

Arrays = Mapping[str, np.ndarray]


def checked(arrays: Arrays, name: str, shape: tuple[int, ...], low: float = -1e9, high: float = 1e9) -> np.ndarray:
    """As native float32 or float64. Raises `ValueError` unless it has this shape and range; -1 is any length but 0."""
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(a == b or (b < 0 < a) for a, b in zip(array.shape, shape, strict=True))
    if fits and array.dtype.kind in "fiu" and array.dtype.itemsize <= 8:
        array = np.asarray(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
        if np.all((array >= low) & (array <= high)):
            return array
    raise ValueError(f"'{name}' should hold {shape} numbers from {low:g} to {high:g}")


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The reverse of `prefixed`."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def joined(pieces: Iterable[np.ndarray], record: np.dtype) -> np.ndarray:
    """NumPy joins records field by field, which is slow."""
    return np.frombuffer(bytearray().join(piece.tobytes() for piece in pieces), record)
