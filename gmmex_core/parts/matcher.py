"""Applying trained parts, of any shapes, to whole photographs."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.nms import nms
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import bank_of
from gmmex_core.scan.filters import HIT, NMS_IOU, finest_scale_index
from gmmex_core.scan.tiled_scan import TiledScan


class Matcher:
    """Finds the best windows of some parts anywhere in a photograph."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._bank = bank_of(parts)
        self._cells, self._image_sizes = np.array([(part.smallest_cell, part.image_size) for part in parts]).T

    def best(self, photo: Photo, top: int, min_score: float = -math.inf) -> np.ndarray:
        """Return the HITs of the `top` matches that score at least `min_score`, best first."""
        finest = finest_scale_index(self._bank.feature_map, self._cells, self._image_sizes, photo.size)
        best = np.empty(0, HIT)
        for _, hits in TiledScan(self._bank, finest, top, min_score, joint=True).tiles(photo):
            hits = _suppress_across_tiles(joined([best, hits], HIT)) if len(best) else hits
            best = hits[np.argsort(-hits["score"], kind="stable")[:top]]
        return best


def _suppress_across_tiles(hits: np.ndarray) -> np.ndarray:
    """Return the hits that no better one of the same part suppresses."""
    kept = np.zeros(len(hits), bool)
    for part in np.unique(hits["filter"]):
        rows = np.flatnonzero(hits["filter"] == part)
        kept[rows[nms(hits["box"][rows], hits["score"][rows], len(rows), NMS_IOU)]] = True
    return hits[kept]
