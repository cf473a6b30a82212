"""Applying trained parts, of any shapes, to whole photographs."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.detection.bank import filter_groups
from gmmex_core.detection.scan import HIT, OVERLAP, finest_rung
from gmmex_core.detection.suppression import survivors
from gmmex_core.features.photo import Photo
from gmmex_core.parts import Part


class Matcher:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._groups = [(np.array(indices), filters) for indices, filters in filter_groups(parts)]
        self._cells, self._sizes = np.array([(part.smallest_cell, part.image_size) for part in parts]).T

    def best(self, photo: Photo, top: int, floor: float = -math.inf) -> tuple[np.ndarray, np.ndarray]:
        """The parts and the HITs of the `top` matches that score at least `floor`, best first."""
        finest, parts, hits = finest_rung(self._cells, self._sizes, photo.size), np.empty(0, int), np.empty(0, HIT)
        for tile, pyramid in photo.tiles(int(finest.min())):
            tiled = tile.share < 1
            beyond = tile.barred(pyramid.levels["rung"]) if tiled else None
            wanted = 4 * top if tiled else top  # what lies in a tile's margin takes places in its best
            for indices, filters in self._groups:
                scanned = filters.scan(pyramid, finest[indices], wanted, floor, joint=True, bonus=beyond)
                new = joined(scanned, HIT)
                owned = tile.owns(new["box"])
                parts = np.concatenate([parts, indices.repeat(list(map(len, scanned)))[owned]])
                hits = joined([hits, new[owned]], HIT)
            kept = _apart(parts, hits) if tiled else np.arange(len(hits))
            kept = kept[np.argsort(-hits["score"][kept], kind="stable")[:top]]
            parts, hits = parts[kept], hits[kept]
        return parts, hits


def _apart(parts: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """The hits that no better one of the same part, from another tile, suppresses."""
    kept = np.zeros(len(hits), bool)
    for rows in (np.flatnonzero(parts == part) for part in np.unique(parts)):
        kept[rows[survivors(hits["box"][rows], hits["score"][rows], len(rows), OVERLAP)]] = True
    return np.flatnonzero(kept)
