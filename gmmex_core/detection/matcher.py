"""Applying trained parts, of any shapes, to whole photographs."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core.detection.bank import filter_groups
from gmmex_core.detection.scan import OVERLAP, finest_rung
from gmmex_core.detection.suppression import survivors
from gmmex_core.features.photo import Photo
from gmmex_core.parts import Part


class Matcher:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._groups = filter_groups(parts)

    def best(self, photo: Photo, top: int, floor: float = -math.inf) -> list[tuple[int, np.void]]:
        """The `top` (part, hit) pairs that score at least `floor`, best first."""
        finest = np.array([finest_rung(part.smallest_cell, part.image_size, photo.size) for part in self._parts])
        found: list[tuple[int, np.void]] = []
        for tile, pyramid in photo.tiles(int(finest.min())):
            beyond = None if tile.coarsest == math.inf else tile.barred(pyramid.levels["rung"])
            for indices, filters in self._groups:
                # What lies in a tile's margin takes places in its best, so more are asked for.
                scanned = filters.scan(
                    pyramid, finest[indices], top * (1 if beyond is None else 4), floor, joint=True, bonus=beyond
                )
                for index, hits in zip(indices, scanned, strict=True):
                    found += [
                        (index, hit)
                        for hit in (hits if beyond is None or not len(hits) else hits[tile.owns(hits["box"])])
                    ]
            found = sorted(found, key=lambda pair: -pair[1]["score"])
            found = (found if tile.finest == finest.min() and beyond is None else _apart(found))[:top]
        return found


def _apart(found: list[tuple[int, np.void]]) -> list[tuple[int, np.void]]:
    """Without the hits that a better one of the same part, from another tile, suppresses."""
    if not found:
        return found
    parts, hits = np.array([part for part, _ in found]), np.array([hit for _, hit in found])
    kept = []
    for rows in (np.flatnonzero(parts == part) for part in np.unique(parts)):
        kept += rows[survivors(hits["box"][rows], hits["score"][rows], len(rows), OVERLAP)].tolist()
    return [found[row] for row in sorted(kept)]
