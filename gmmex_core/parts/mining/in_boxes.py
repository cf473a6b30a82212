"""Candidate positives inside object boxes: each object's best window."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.labels import Instance
from gmmex_core.parts.prepared_exemplars import PreparedExemplar, Windows
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filters import HIT, Filters, features_at, matches_of
from gmmex_core.scan.region_search import RegionScope, RegionSearch, search_objects

GUIDED = RegionScope(level_radius=1.5, guided=True, max_shift=0.3, centred=True)
UNGUIDED = RegionScope(centred=True)


@dataclass(frozen=True)
class InBoxMiner:
    """Looks in `instances` for parts of one shape whose exemplars lie in objects."""

    photos: Sequence[Photo]
    instances: Sequence[Instance]
    exemplars: Sequence[PreparedExemplar]
    scope: RegionScope
    finest: float | None = None  # see ObjectSearch

    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Each part's `count` best candidates, one an object, and none from the exemplar's own."""
        instances, parts = self.instances, np.arange(len(self.exemplars))
        search = RegionSearch(filters, [seed.anchor for seed in self.exemplars if seed.anchor], self.scope, self.finest)
        hits, merits = np.zeros((len(instances), len(parts)), HIT), np.zeros((len(instances), len(parts)))
        for index, (found,) in search_objects([search], self.photos, instances, progress, "Finding positives"):
            hits[index], merits[index] = found.hits[parts, found.merits.argmax(axis=1)], found.merits.max(axis=1)
        position = {id(instance): index for index, instance in enumerate(instances)}
        for part, seed in enumerate(self.exemplars):
            if id(seed.instance) in position:
                merits[position[id(seed.instance)], part] = -np.inf

        ranked = np.argsort(-merits.T, axis=1, kind="stable")[:, :count]
        valid = merits[ranked, parts[:, None]] > -np.inf
        chosen = hits[ranked, parts[:, None]]
        features = np.empty((*ranked.shape, filters.weights[0].size), np.float32)

        def collect(some: np.ndarray) -> None:
            for index in some.tolist():
                instance, mine = instances[index], np.nonzero(valid & (ranked == index))
                (pyramid,) = self.photos[instance.image].pyramids(filters.feature_map, [search.request(instance.box)])
                features[mine] = features_at(pyramid, chosen[mine], filters.shape)

        list(thread_map(collect, np.array_split(np.unique(ranked[valid]), 8)))
        matches = matches_of(np.array([instance.image for instance in instances])[ranked], chosen)
        return [Windows(matches[part, :kept], features[part, :kept]) for part, kept in enumerate(valid.sum(axis=1))]
