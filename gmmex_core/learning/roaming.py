"""Candidate positives in whole images, for exemplars that lie in no object box.

Nothing says that an image holds the part at all, and training on the best windows regardless drifts to
clutter. So a window is taken only if it is plainly a repeat of the exemplar.
"""

from collections.abc import Sequence

import numpy as np

from gmmex_core import boxes
from gmmex_core.detection.scan import OVERLAP, Filters, features_at, finest_rung
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import cell_count, plan
from gmmex_core.learning.seeds import Candidate, Seed
from gmmex_core.parallel import thread_map
from gmmex_core.parts import Match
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
                rung = finest_rung(each.template.cell, photos[own].size, photos[image].size)
                self._rungs.setdefault(image, {})[part] = rung
                cells += cell_count(plan(photos[image].box, rung))
                if cells > _CELLS:
                    break

    def find(self, filters: np.ndarray, offsets: np.ndarray, count: int, progress: Progress) -> list[list[Candidate]]:
        """Each part's best candidates, up to `count`, none of which overlaps the exemplar."""
        shape = self._seeds[0].template.shape
        weights = filters.reshape(len(filters), *shape, -1)
        extents = np.array([seed.template.extent for seed in self._seeds])
        floors = _REPEAT * (np.vecdot(filters, [seed.features for seed in self._seeds]) - offsets)

        def search(image: int) -> list[tuple[int, Candidate]]:
            parts, rungs = list(self._rungs[image]), np.array(list(self._rungs[image].values()))
            photo, found = self._photos[image], []
            (pyramid,) = photo.pyramids([(photo.box, int(rungs.min()))])
            some = Filters(weights[parts], offsets[parts], extents[parts])
            for part, hits in zip(parts, some.scan(pyramid, rungs, count + 1, floors[parts].min()), strict=True):
                exemplar = self._seeds[part].exemplar
                for hit in hits[hits["score"] >= floors[part]]:
                    match = Match(image, tuple(hit["box"].tolist()), float(hit["score"]), bool(hit["mirrored"]))
                    if image != exemplar.image or boxes.iou(match.box, exemplar.box) <= OVERLAP / 3:
                        found.append((part, (match, features_at(pyramid, hit, shape).reshape(-1))))
            return found

        best: list[list[Candidate]] = [[] for _ in filters]
        for done, found in enumerate(thread_map(search, self._rungs)):
            progress.report("Finding positives", done / len(self._rungs))
            for part, candidate in found:
                best[part].append(candidate)
            for part in {part for part, _ in found}:
                best[part] = sorted(best[part], key=lambda candidate: -candidate[0].score)[:count]
        return best
