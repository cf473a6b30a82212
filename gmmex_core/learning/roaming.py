"""Candidate positives in whole images, for exemplars that lie in no object box.

Nothing says that an image holds the part at all, and training on the best windows regardless drifts to
clutter. So a window is taken only if it is plainly a repeat of the exemplar.
"""

from collections.abc import Sequence

import numpy as np

from gmmex_core.detection.scan import OVERLAP, Filters, features_at, finest_rung, matches_of
from gmmex_core.detection.suppression import overlaps
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import cell_count, plan
from gmmex_core.learning.seeds import Seed, Windows
from gmmex_core.parallel import thread_map
from gmmex_core.parts import MATCH
from gmmex_core.progress import Progress

_CELLS = 4_000_000  # searched for a part: some hundreds of photographs
_REPEAT = 0.5  # of the exemplar's own score


class RoamingSearch:
    """Looks for parts of one shape, each in its exemplar's image and a seeded sample of the others."""

    def __init__(self, photos: Sequence[Photo], seeds: Sequence[Seed], seed: int) -> None:
        self._photos, self._seeds = photos, seeds
        self._rungs: dict[int, dict[int, int]] = {}  # image → part → finest rung
        shuffled = np.random.default_rng(seed).permutation(len(photos)).tolist()
        for part, each in enumerate(seeds):
            own, cells = each.exemplar.image, 0
            for image in dict.fromkeys([own, *shuffled]):
                rung = int(finest_rung(each.template.cell, photos[own].size, photos[image].size))
                self._rungs.setdefault(image, {})[part] = rung
                cells += cell_count(plan(photos[image].box, rung))
                if cells > _CELLS:
                    break

    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Each part's best candidates, up to `count`, none of which overlaps the exemplar."""
        own = np.vecdot(filters.weights.reshape(len(self._seeds), -1), [seed.features for seed in self._seeds])
        floors = _REPEAT * (own - filters.offsets)

        def search(image: int) -> list[tuple[int, Windows]]:
            parts, rungs = list(self._rungs[image]), np.array(list(self._rungs[image].values()))
            photo, found = self._photos[image], []
            (pyramid,) = photo.pyramids([(photo.box, int(rungs.min()))])
            for part, hits in zip(
                parts, filters[parts].scan(pyramid, rungs, count + 1, floors[parts].min()), strict=True
            ):
                exemplar = self._seeds[part].exemplar
                apart = image != exemplar.image or overlaps(hits["box"], np.array(exemplar.box)) <= OVERLAP / 3
                hits = hits[(hits["score"] >= floors[part]) & apart]
                if len(hits):
                    found.append((part, Windows(matches_of(image, hits), features_at(pyramid, hits, filters.shape))))
            return found

        best = [Windows(np.empty(0, MATCH), seed.features[None][:0]) for seed in self._seeds]
        for done, found in enumerate(thread_map(search, self._rungs)):
            progress.report("Finding positives", done / len(self._rungs))
            for part, windows in found:
                best[part] = (best[part] + windows).best(count)
        return best
