"""Candidate positives in whole images, for exemplars that lie in no object box.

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

_CELLS = 4_000_000  # searched for a part: some hundreds of photographs
_REPEAT = 0.5  # of the exemplar's own score


class WholeImageMiner:
    """Looks for parts of one shape, each in its exemplar's image and a seeded sample of the others."""

    def __init__(
        self, feature_map: FeatureMap, photos: Sequence[Photo], exemplars: Sequence[PreparedExemplar], seed: int
    ) -> None:
        self._photos, self._exemplars = photos, exemplars
        self._scale_indices: dict[int, dict[int, int]] = {}  # image → part → finest scale_index
        shuffled = np.random.default_rng(seed).permutation(len(photos)).tolist()
        for part, each in enumerate(exemplars):
            own, cells = each.exemplar.image, 0
            for image in dict.fromkeys([own, *shuffled]):
                scale_index = int(
                    finest_scale_index(feature_map, each.template.cell, photos[own].size, photos[image].size)
                )
                self._scale_indices.setdefault(image, {})[part] = scale_index
                cells += cell_count(plan_levels(photos[image].box, scale_index))
                if cells > _CELLS:
                    break

    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Each part's best candidates, up to `count`, none of which overlaps the exemplar."""
        own = np.vecdot(filters.weights.reshape(len(self._exemplars), -1), [seed.features for seed in self._exemplars])
        floors = _REPEAT * (own - filters.offsets)

        def search(image: int) -> list[tuple[int, Windows]]:
            parts, scale_indices = list(self._scale_indices[image]), np.array(list(self._scale_indices[image].values()))
            scan, found = TiledScan(FilterBank.of(filters[parts]), scale_indices, count + 1, floors[parts].min()), []
            for pyramid, every in scan.tiles(self._photos[image]):
                for index, hits in hits_by_filter(every):
                    part, exemplar = parts[index], self._exemplars[parts[index]].exemplar
                    apart = image != exemplar.image or box_iou(hits["box"], np.array(exemplar.box)) <= NMS_IOU / 3
                    hits = hits[(hits["score"] >= floors[part]) & apart]
                    if len(hits):
                        found.append(
                            (part, Windows(matches_of(image, hits), features_at(pyramid, hits, filters.shape)))
                        )
            return found

        best = [Windows(np.empty(0, MATCH), seed.features[None][:0]) for seed in self._exemplars]
        for done, found in enumerate(thread_map(search, self._scale_indices)):
            progress.report("Finding positives", done / len(self._scale_indices))
            for part, windows in found:
                best[part] = (best[part] + windows).best(count)
        return best
