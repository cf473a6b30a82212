"""Applying trained parts, of any shapes, to whole photographs."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core.detection.bank import filter_groups
from gmmex_core.detection.scan import finest_rung
from gmmex_core.features.photo import Photo
from gmmex_core.parts import Part


class Matcher:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._groups = filter_groups(parts)

    def best(self, photo: Photo, top: int, floor: float = -math.inf) -> list[tuple[int, np.void]]:
        """The `top` (part, hit) pairs that score at least `floor`, best first."""
        finest = np.array([finest_rung(part.smallest_cell, part.image_size, photo.size) for part in self._parts])
        (pyramid,) = photo.pyramids([(photo.box, int(finest.min()))])
        found = [
            (index, hit)
            for indices, filters in self._groups
            for index, hits in zip(indices, filters.scan(pyramid, finest[indices], top, floor, joint=True), strict=True)
            for hit in hits
        ]
        return sorted(found, key=lambda pair: -pair[1]["score"])[:top]
