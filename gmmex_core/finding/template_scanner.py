"""Searching a photograph with Find's template, at each of its angles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, logit

from gmmex_core.arrays import joined
from gmmex_core.features.colour import colours_in
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import scale_index_of
from gmmex_core.finding.colour_prior import ColourPrior
from gmmex_core.finding.examples import FOUND
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry.nms import nms
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import HIT, NMS_IOU, finest_scale_index
from gmmex_core.scan.tiled_scan import TiledScan

MIN_SCORE = 1.0
_MAX_IN_A_TILE = 2000
_EVEN_SCORE, _LOG_ODDS_SLOPE = 11.0, 0.56  # of the logistic that gives a probability, fitted on searches of many kinds
_SLOPE, _LOGITS, _PRIOR_FLOOR = 0.4, 2.5, 1.5
_SPREAD, _SPREAD_WEIGHT = 0.7, 2  # in octaves, and in examples


@dataclass(frozen=True, eq=False)
class TemplateScanner:
    """A score is the filter's response in background standard deviations, plus priors for size and colour."""

    bank: FilterBank
    angles: np.ndarray
    search_range: SearchRange
    sizes: np.ndarray  # of the examples, the exemplar first
    image_size: float  # of the exemplar's image
    colour_prior: ColourPrior | None = None

    @cached_property
    def _sides(self) -> np.ndarray:
        """The size of each filter's box, in cells."""
        return np.sqrt(self.bank.extents.prod(axis=1))

    @cached_property
    def _usual(self) -> tuple[float, float, float]:
        """The examples' mean size and spread in octaves, and their lower quartile in pixels."""
        octaves = np.log2(self.sizes)
        variance = (len(octaves) * octaves.var() + _SPREAD_WEIGHT * _SPREAD**2) / (len(octaves) - 1 + _SPREAD_WEIGHT)
        return float(octaves.mean()), math.sqrt(variance), float(np.quantile(self.sizes, 0.25))

    def _prior(self, sizes: np.ndarray) -> np.ndarray:
        """Return what is added to the score of windows of these sizes, in pixels."""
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

    def score_at(self, probability: float) -> float:
        """Return the score of a match with this probability."""
        return float(_EVEN_SCORE + logit(probability) / _LOG_ODDS_SLOPE)

    def hits(self, photo: Photo, top: int, min_score: float) -> np.ndarray:
        """Return a photograph's best windows at each angle, as HIT."""
        scan = TiledScan(
            self.bank,
            self._finest(photo.size),
            min(top, _MAX_IN_A_TILE),
            min_score,
            mirrored=self.search_range.mirrored,
            size_prior=self._prior,
        )
        return joined([hits for _, hits in scan.tiles(photo)], HIT)

    def search(self, photo: Photo, top: int, min_score: float = MIN_SCORE) -> np.ndarray:
        """Return a photograph's best windows as FOUND, best first, with image 0."""
        hits = self.hits(photo, top, min_score)
        found = np.zeros(len(hits), FOUND)
        if not len(hits):
            return found
        found["box"] = found["window"] = hits["box"]
        found["score"] = hits["score"]
        found["mirrored"] = hits["mirrored"]
        found["angle"] = self.angles[hits["filter"]]
        if self.colour_prior:
            found["score"] -= self.colour_prior.penalties(colours_in(photo, found["box"], self.sizes[0]))
            found = found[found["score"] >= min_score]
        found["probability"] = expit(_LOG_ODDS_SLOPE * (found["score"] - _EVEN_SCORE))
        return found[nms(found["box"], found["score"], top, NMS_IOU)] if len(found) > 1 else found
