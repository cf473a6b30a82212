"""Windows that a scan has found, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmex_core.geometry.boxes import Box


@dataclass(frozen=True)
class WindowMatch:
    """A window of an image. Its score is in background standard deviations."""

    image: int
    box: Box
    score: float
    mirrored: bool


MATCH = np.dtype([("image", "<i8"), ("box", "<f8", 4), ("score", "<f8"), ("mirrored", "?")])


class Matches(Sequence[WindowMatch]):
    """A sequence of matches, kept as one array of MATCH because a large model has hundreds of thousands."""

    def __init__(self, array: np.ndarray | None = None) -> None:
        self.array = np.empty(0, MATCH) if array is None else array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Matches(self.array[index])
        image, box, score, mirrored = self.array[index].tolist()
        return WindowMatch(image, tuple(box.tolist()), score, mirrored)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Matches) and np.array_equal(self.array, other.array)

    def renumbered(self, images: np.ndarray) -> "Matches":
        """Return the same windows, where image i is now called images[i]."""
        array = self.array.copy()
        array["image"] = images[array["image"]]
        return Matches(array)
