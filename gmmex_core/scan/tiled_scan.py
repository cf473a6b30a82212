"""Scanning a whole photograph with a bank of filters, a tile at a time so that memory does not grow with its size."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid
from gmmex_core.features.tiles import ImageTile, tiles_of
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import HIT, NMS_IOU


@dataclass(frozen=True)
class TiledScan:
    """A bank of filters, and which of their windows are wanted."""

    bank: FilterBank
    finest: np.ndarray  # for each filter, the finest scale index at which it is sought
    top: int  # hits of each filter in a tile
    min_score: float = -math.inf
    joint: bool = False  # hits that cannot be among the `top` of all the filters together may be left out
    nms_iou: float = NMS_IOU
    mirrored: bool = True
    size_prior: Callable[[np.ndarray], np.ndarray] | None = None  # added to scores, given windows' sizes in pixels

    def tiles(self, photo: Photo) -> Iterator[tuple[Pyramid, np.ndarray]]:
        """Yield each tile's pyramid and HITs. Hits of neighbouring tiles do not suppress each other."""
        tiles = list(tiles_of(photo.width, photo.height, int(self.finest.min())))
        for tile, pyramid in photo.tile_pyramids(self.bank.feature_map, tiles):
            yield pyramid, self.hits(tile, pyramid)

    def hits(self, tile: ImageTile, pyramid: Pyramid) -> np.ndarray:
        """Return the HITs that belong to one tile, by filter and then best first."""
        is_whole = tile.is_whole
        found = []
        top = 4 * self.top if self.joint and not is_whole else self.top  # hits in a tile's margin take places too
        for indices, filters in self.bank.groups:
            bonus = None if is_whole else tile.level_mask(pyramid.levels["scale_index"])
            if self.size_prior:
                prior = self.size_prior(pyramid.levels["cell"] * math.sqrt(filters.extents[0].prod()))
                bonus = prior if bonus is None else prior + bonus
            finest = np.maximum(self.finest[indices], tile.finest)
            scanned = filters.scan(
                pyramid,
                finest,
                top,
                self.min_score,
                joint=self.joint,
                nms_iou=self.nms_iou,
                bonus=bonus,
                mirrored=self.mirrored,
            )
            hits = joined(scanned, HIT)
            hits["filter"] = np.repeat(indices, list(map(len, scanned)))
            found.append(hits)
        hits = joined(found, HIT)
        return hits if is_whole else hits[tile.owns(hits["box"])]


def hits_by_filter(hits: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the index and the hits of each filter that has any, from the hits of one tile."""
    if not len(hits):
        return
    for filter_hits in np.split(hits, np.flatnonzero(np.diff(hits["filter"])) + 1):
        yield int(filter_hits["filter"][0]), filter_hits
