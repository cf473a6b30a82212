"""The windows that Find is given and those that it returns, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.geometry.boxes import Box
from gmmex_core.scan.matches import MATCH

# A MATCH of a search. Its `box` fits its object. `window` is where the template matched at `angle` degrees, with
# `window_score`; it is NaN if only the network found the object.
FOUND = np.dtype(
    [*MATCH.descr, ("angle", "<f8"), ("probability", "<f8"), ("window", "<f8", 4), ("window_score", "<f8")]
)


@dataclass(frozen=True)
class Example:
    """A window, which shows the exemplar turned anticlockwise by `angle` degrees, and then perhaps mirrored."""

    image: int
    box: Box
    mirrored: bool = False
    angle: float = 0.0

    @classmethod
    def of(cls, found: np.void) -> "Example":
        """Return the example for one record of FOUND."""
        return cls(int(found["image"]), tuple(found["box"].tolist()), bool(found["mirrored"]), float(found["angle"]))


def as_found(examples: Sequence[Example]) -> np.ndarray:
    """Return examples as FOUND, with a probability of one and no score."""
    rows = [(example.image, example.box, 0, example.mirrored, example.angle, 1, example.box, 0) for example in examples]
    return np.array(rows, FOUND)
