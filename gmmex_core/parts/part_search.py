"""Applying trained parts inside objects' boxes."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.features.registry import feature_map_named
from gmmex_core.labels import Instance
from gmmex_core.limits import FEWEST_OBJECTS
from gmmex_core.parts.part import Part
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import HIT
from gmmex_core.scan.region_search import RegionScope, RegionSearch, search_objects


def bank_of(parts: Sequence[Part]) -> FilterBank:
    """Return the parts' filters, scaled to score in background standard deviations. They share a feature map."""
    return FilterBank(
        feature_map_named(parts[0].features),
        [part.weights / np.float32(part.deviation) for part in parts],
        np.array([part.mean_response / part.deviation for part in parts]),
        np.array([part.extent for part in parts]),
    )


class PartSearch:
    """Finds trained parts of any shapes inside objects' boxes. Parts with no anchor are never found."""

    def __init__(self, parts: Sequence[Part], scope: RegionScope) -> None:
        anchored = [index for index, part in enumerate(parts) if part.anchor]
        if not anchored:
            raise GmmexError(
                f"This needs parts that were trained inside object boxes, of which there were {FEWEST_OBJECTS} or more."
            )
        self._count = len(parts)
        self._indices: list[list[int]] = []  # of the parts of each shape
        self._searches: list[RegionSearch] = []
        for rows, filters in bank_of([parts[index] for index in anchored]).groups:
            self._indices.append([anchored[index] for index in rows])
            anchors = [anchor for index in self._indices[-1] if (anchor := parts[index].anchor)]
            self._searches.append(RegionSearch(filters, anchors, scope))

    def in_objects(
        self, photos: Sequence[Photo], instances: Sequence[Instance], progress: Progress, stage: str
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each object's index, with the best HITs in it, indexed [part, side], where side 1 is mirrored.

        A hit's score includes the scope's penalties, and is -inf for a part that was not found. `stage` names the work
        in reports of progress.
        """
        for index, results in search_objects(self._searches, photos, instances, progress, stage):
            hits = np.zeros((self._count, 2), HIT)
            hits["score"] = -np.inf
            for indices, found in zip(self._indices, results, strict=True):
                hits[indices] = found.hits
                hits["score"][indices] = found.merits
            yield index, hits
