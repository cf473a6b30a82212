"""Whole-image mining: candidate positives for exemplars that lie in no object box.

Nothing says that an image holds the part at all, and training on the best windows regardless drifts to
clutter. So a window is taken only if it is plainly a repeat of the exemplar.
"""

from collections.abc import Sequence

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import cell_count, plan_levels
from gmmex_core.geometry.iou import box_iou
from gmmex_core.parts.prepared_exemplars import PreparedExemplar, Windows
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import NMS_IOU, Filters, features_at, finest_scale_index, matches_of
from gmmex_core.scan.matches import MATCH
from gmmex_core.scan.tiled_scan import TiledScan, hits_by_filter

_MAX_CELLS = 4_000_000  # searched for a part: some hundreds of photographs
_MIN_SCORE_SHARE = 0.5  # of the exemplar's own score, that a repeat must reach


class WholeImageMiner:
    """Mines positives for parts of one shape, each in its exemplar's image and a seeded sample of the others."""

    def __init__(
        self, feature_map: FeatureMap, photos: Sequence[Photo], exemplars: Sequence[PreparedExemplar], seed: int
    ) -> None:
        self._photos = photos
        self._exemplars = exemplars
        self._finest: dict[int, dict[int, int]] = {}  # image → each part that is sought in it → finest scale index
        shuffled = np.random.default_rng(seed).permutation(len(photos)).tolist()
        for part, exemplar in enumerate(exemplars):
            own_image, cell = exemplar.source.image, exemplar.template.cell
            cells_searched = 0
            for image in dict.fromkeys([own_image, *shuffled]):
                finest = int(finest_scale_index(feature_map, cell, photos[own_image].size, photos[image].size))
                self._finest.setdefault(image, {})[part] = finest
                cells_searched += cell_count(plan_levels(photos[image].box, finest))
                if cells_searched > _MAX_CELLS:
                    break

    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Return up to `count` repeats of each part's exemplar, best first, none of which overlaps it."""
        weights = filters.weights.reshape(len(self._exemplars), -1)
        own_scores = np.vecdot(weights, [exemplar.features for exemplar in self._exemplars]) - filters.offsets
        min_scores = _MIN_SCORE_SHARE * own_scores

        def search(image: int) -> list[tuple[int, Windows]]:
            parts = list(self._finest[image])
            finest = np.array(list(self._finest[image].values()))
            scan = TiledScan(FilterBank.of(filters[parts]), finest, count + 1, min_scores[parts].min())
            found = []
            for pyramid, tile_hits in scan.tiles(self._photos[image]):
                for index, hits in hits_by_filter(tile_hits):
                    part = parts[index]
                    source = self._exemplars[part].source
                    hits = hits[hits["score"] >= min_scores[part]]
                    if image == source.image:
                        hits = hits[box_iou(hits["box"], np.array(source.box)) <= NMS_IOU / 3]
                    if len(hits):
                        windows = Windows(matches_of(image, hits), features_at(pyramid, hits, filters.shape))
                        found.append((part, windows))
            return found

        best = [Windows(np.empty(0, MATCH), exemplar.features[None][:0]) for exemplar in self._exemplars]
        for done, found in enumerate(thread_map(search, self._finest)):
            progress.report("Finding positives", done / len(self._finest))
            for part, windows in found:
                best[part] = (best[part] + windows).best(count)
        return best
