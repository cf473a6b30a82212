"""The windows that Find is given and those that it returns, as plain data."""

from dataclasses import dataclass

import numpy as np

from gmmex_core.geometry.boxes import Box
from gmmex_core.scan.matches import MATCH

# A MATCH, with the angle in degrees of the filter that found it.
FOUND = np.dtype([*MATCH.descr, ("angle", "<f8")])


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
