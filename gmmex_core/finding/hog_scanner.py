"""Searching whole collections with one filter, at each of its angles."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.features.colour import colours_in
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import scale_index_of
from gmmex_core.finding.colour_prior import ColourPrior
from gmmex_core.finding.examples import FOUND
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry.iou import best_ious
from gmmex_core.geometry.nms import nms
from gmmex_core.runtime.parallel import distributed_map, serialised_while_quick
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import HIT, NMS_IOU, finest_scale_index
from gmmex_core.scan.tiled_scan import TiledScan

MIN_SCORE = 1.0
_MAX_IN_A_TILE = 2000
_BATCH = 6  # photographs
_SLOPE, _LOGITS, _PRIOR_FLOOR = 0.4, 2.5, 1.5
_SPREAD, _SPREAD_WEIGHT = 0.7, 2  # in octaves, and in examples


@dataclass(frozen=True, eq=False)
class HogScanner:
    """A score is the filter's response in background standard deviations, plus priors for size and colour."""

    bank: FilterBank
    angles: np.ndarray
    search_range: SearchRange
    sizes: np.ndarray  # of the examples, the exemplar first
    image_size: float  # of the exemplar's image
    colour_prior: ColourPrior | None = None

    @cached_property
    def _sides(self) -> np.ndarray:
        """Of each filter's box, in cells."""
        return np.sqrt(self.bank.extents.prod(axis=1))

    @cached_property
    def _usual(self) -> tuple[float, float, float]:
        """The examples' mean size and spread in octaves, and their lower quartile in pixels."""
        octaves = np.log2(self.sizes)
        variance = (len(octaves) * octaves.var() + _SPREAD_WEIGHT * _SPREAD**2) / (len(octaves) - 1 + _SPREAD_WEIGHT)
        return float(octaves.mean()), math.sqrt(variance), float(np.quantile(self.sizes, 0.25))

    def _prior(self, sizes: np.ndarray) -> np.ndarray:
        mean, spread, _ = self._usual
        away = np.log2(sizes) - mean
        prior = _SLOPE * np.minimum(away, 1) - np.minimum((away / spread) ** 2 / 2 / _LOGITS, _PRIOR_FLOOR)
        return np.where(sizes <= 1.07 * (self.search_range.max_size or math.inf), prior, -np.inf)

    @cached_property
    def _finest(self) -> Callable[[float], np.ndarray]:
        """How deep each filter is sought in an image of some size."""
        if (least := self.search_range.min_size) is not None:
            scale_indices = np.array([round(scale_index_of(least / side)) for side in self._sides.tolist()])
            return lambda size: scale_indices
        small = min(self._usual[2], self.search_range.max_size or math.inf)
        return partial(finest_scale_index, self.bank.feature_map, small / self._sides, self.image_size)

    def search(self, photo: Photo, top: int, floor: float = MIN_SCORE) -> np.ndarray:
        """One photograph's best windows as FOUND, best first, with image 0."""
        scan = TiledScan(
            self.bank,
            self._finest(photo.size),
            min(top, _MAX_IN_A_TILE),
            floor,
            mirrored=self.search_range.mirrored,
            size_prior=self._prior,
        )
        hits = joined([hits for _, hits in scan.tiles(photo)], HIT)
        every = np.zeros(len(hits), FOUND)
        every["box"], every["score"], every["mirrored"] = hits["box"], hits["score"], hits["mirrored"]
        every["angle"] = self.angles[hits["filter"]]
        if self.colour_prior and len(every):
            every["score"] -= self.colour_prior.penalties(colours_in(photo, every["box"], self.sizes[0]))
            every = every[every["score"] >= floor]
        return every[nms(every["box"], every["score"], top, NMS_IOU)] if len(every) > 1 else every

    def stream(
        self, photos: Mapping[int, Photo], hidden: Mapping[int, np.ndarray], top: int, floor: float, progress: Progress
    ) -> Iterator[tuple[int, np.ndarray]]:
        """After every few photographs, in the order given: how many are searched, and the `top` windows so far.

        `hidden` holds boxes that are settled already, by image. Windows on those are left out.
        """
        order, best = list(photos), np.empty(0, FOUND)

        def search(first: int) -> np.ndarray:
            found = []
            for image in order[first : first + _BATCH]:
                progress.check()
                known = hidden.get(image)
                some = self.search(photos[image], top + (0 if known is None else 2 * len(known)), floor)
                if len(some):
                    some["image"] = image
                    found.append(some if known is None else some[best_ious(some["box"], known)[1] <= NMS_IOU])
            return joined(found, FOUND)

        for done, found in enumerate(
            distributed_map(serialised_while_quick(search, _BATCH), range(0, len(order), _BATCH)), 1
        ):
            if len(found):
                best = joined([best, found], FOUND)
                best = best.take(np.argsort(-best["score"], kind="stable")[:top])
                floor = max(floor, best["score"][-1] - 1e-4) if len(best) == top else floor
            progress.report("Searching", min(1, done * _BATCH / len(order)))
            yield min(len(order), done * _BATCH), best
