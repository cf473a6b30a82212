"""In-box mining: a part's candidate positives are its best window in each object's box."""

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
    """Mines positives in `instances`, for parts of one shape whose exemplars lie in objects."""

    photos: Sequence[Photo]
    instances: Sequence[Instance]
    exemplars: Sequence[PreparedExemplar]
    scope: RegionScope
    smallest_cell: float | None = None  # the least `Anchor.cell` of all the parts, so that groups share pyramids

    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Return each part's `count` best windows: at most one from an object, and none from the exemplar's own."""
        instances = self.instances
        parts = np.arange(len(self.exemplars))
        anchors = [exemplar.anchor for exemplar in self.exemplars if exemplar.anchor]
        search = RegionSearch(filters, anchors, self.scope, self.smallest_cell)
        hits = np.zeros((len(instances), len(parts)), HIT)
        merits = np.zeros((len(instances), len(parts)))
        for index, (found,) in search_objects([search], self.photos, instances, progress, "Finding positives"):
            hits[index] = found.hits[parts, found.merits.argmax(axis=1)]
            merits[index] = found.merits.max(axis=1)
        index_of = {id(instance): index for index, instance in enumerate(instances)}
        for part, exemplar in enumerate(self.exemplars):
            if id(exemplar.instance) in index_of:
                merits[index_of[id(exemplar.instance)], part] = -np.inf

        # These are indexed [part, rank].
        best_objects = np.argsort(-merits.T, axis=1, kind="stable")[:, :count]
        valid = merits[best_objects, parts[:, None]] > -np.inf
        chosen = hits[best_objects, parts[:, None]]
        features = np.empty((*best_objects.shape, filters.weights[0].size), np.float32)

        def read_features(object_indices: np.ndarray) -> None:
            for index in object_indices.tolist():
                instance = instances[index]
                in_object = np.nonzero(valid & (best_objects == index))
                (pyramid,) = self.photos[instance.image].pyramids(filters.feature_map, [search.request(instance.box)])
                features[in_object] = features_at(pyramid, chosen[in_object], filters.shape)

        list(thread_map(read_features, np.array_split(np.unique(best_objects[valid]), 8)))
        matches = matches_of(np.array([instance.image for instance in instances])[best_objects], chosen)
        return [Windows(matches[part, :kept], features[part, :kept]) for part, kept in enumerate(valid.sum(axis=1))]
