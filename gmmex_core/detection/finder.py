"""Searching whole collections with one filter, at each of its angles."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.detection.bank import Bank
from gmmex_core.detection.scan import OVERLAP, finest_rung
from gmmex_core.detection.suppression import best_overlaps, survivors
from gmmex_core.detection.tint import Tint
from gmmex_core.examples import FOUND
from gmmex_core.features.colour import colours_in
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import rung_of
from gmmex_core.parallel import spread, taking_turns
from gmmex_core.progress import Progress
from gmmex_core.reach import Reach

LEAST_SCORE = 1.0
_IN_A_TILE = 2000
_BATCH = 6  # photographs
_SLOPE, _LOGITS, _SURPRISE = 0.4, 2.5, 1.5
_SPREAD, _SPREAD_WEIGHT = 0.7, 2  # in octaves, and in examples


@dataclass(frozen=True, eq=False)
class Finder:
    """A score is the filter's response in background standard deviations, plus priors for size and colour."""

    bank: Bank
    angles: np.ndarray
    reach: Reach
    sizes: np.ndarray  # of the examples, the exemplar first
    image_size: float  # of the exemplar's image
    tint: Tint | None = None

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
        prior = _SLOPE * np.minimum(away, 1) - np.minimum((away / spread) ** 2 / 2 / _LOGITS, _SURPRISE)
        return np.where(sizes <= 1.07 * (self.reach.max_size or math.inf), prior, -np.inf)

    @cached_property
    def _finest(self) -> Callable[[float], np.ndarray]:
        """How deep each filter is sought in an image of some size."""
        if (least := self.reach.min_size) is not None:
            rungs = np.array([round(rung_of(least / side)) for side in self._sides.tolist()])
            return lambda size: rungs
        small = min(self._usual[2], self.reach.max_size or math.inf)
        return partial(finest_rung, small / self._sides, self.image_size)

    def search(self, photo: Photo, top: int, floor: float = LEAST_SCORE) -> np.ndarray:
        """One photograph's best windows as FOUND, best first, with image 0."""
        finest, found = self._finest(photo.size), []
        for tile, pyramid in photo.tiles(int(finest.min())):
            beyond = tile.barred(pyramid.levels["rung"])
            for indices, filters in self.bank.groups:
                prior = self._prior(pyramid.levels["cell"] * self._sides[indices[0]]) + beyond
                scanned = filters.scan(
                    pyramid, finest[indices], min(top, _IN_A_TILE), floor, bonus=prior, mirrored=self.reach.mirrored
                )
                for index, hits in zip(indices, scanned, strict=True):
                    if len(hits):
                        some = np.zeros(len(hits), FOUND)
                        some["box"], some["score"], some["mirrored"], some["angle"] = (
                            hits["box"],
                            hits["score"],
                            hits["mirrored"],
                            self.angles[index],
                        )
                        found.append(some[tile.owns(hits["box"])])
        every = joined(found, FOUND)
        if self.tint and len(every):
            every["score"] -= self.tint.penalties(colours_in(photo, every["box"], self.sizes[0]))
            every = every[every["score"] >= floor]
        return every[survivors(every["box"], every["score"], top, OVERLAP)] if len(every) > 1 else every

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
                    found.append(some if known is None else some[best_overlaps(some["box"], known)[1] <= OVERLAP])
            return joined(found, FOUND)

        for done, found in enumerate(spread(taking_turns(search, _BATCH), range(0, len(order), _BATCH)), 1):
            if len(found):
                best = joined([best, found], FOUND)
                best = best.take(np.argsort(-best["score"], kind="stable")[:top])
                floor = max(floor, best["score"][-1] - 1e-4) if len(best) == top else floor
            progress.report("Searching", min(1, done * _BATCH / len(order)))
            yield min(len(order), done * _BATCH), best
