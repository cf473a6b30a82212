"""Arrays by name, as files hold them, and arrays of records."""

from collections.abc import Iterable, Mapping

import numpy as np

Arrays = Mapping[str, np.ndarray]


def checked(arrays: Arrays, name: str, shape: tuple[int, ...], low: float = -1e9, high: float = 1e9) -> np.ndarray:
    """Raises `ValueError` unless the array has this shape and range. A length of -1 stands for any but zero."""
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(a == b or (b < 0 < a) for a, b in zip(array.shape, shape, strict=True))
    if not fits or array.dtype.kind not in "fiu" or not np.all((array >= low) & (array <= high)):
        raise ValueError(f"'{name}' should hold {shape} numbers from {low:g} to {high:g}")
    return array


def prefixed(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The reverse of `prefixed`."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def joined(pieces: Iterable[np.ndarray], record: np.dtype) -> np.ndarray:
    """NumPy joins records field by field, which is slow."""
    return np.frombuffer(bytearray().join(piece.tobytes() for piece in pieces), record)
