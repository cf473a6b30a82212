"""The object detector: templates propose, a second stage decides, and a sigmoid makes probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex_core.arrays import Arrays, prefixed, under
from gmmex_core.detector.calibration import Calibration
from gmmex_core.detector.candidates import CandidateGenerator
from gmmex_core.detector.part_pooling import REGIONS
from gmmex_core.detector.rescorer import Rescorer, apply_deltas
from gmmex_core.detector.second_stage_features import PooledParts, context_of, features_of
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import cell_count, plan_levels
from gmmex_core.features.tiles import ImageTile, tiles_of
from gmmex_core.geometry.nms import box_voting, nms
from gmmex_core.settings import DETECTORS

DEFAULT_TOP, MIN_PROBABILITY = 100, 0.01  # detections in an image, unless more have at least this probability
PART_DETAIL = 0.65  # parts are sought in cells this much smaller than the templates'
_PART_LEVELS = 10  # the furthest that they lie below their object's template
_MOST_CELLS, _TILE_CELLS = 8_000_000, 256  # in one pyramid, and across a tile
_OVERLAP, _COVER = 0.35, 0.9
_PREFIX = "detector_"


@dataclass(frozen=True)
class Stage:
    """One image's detections after a stage, best first."""

    boxes: np.ndarray
    scores: np.ndarray
    candidates: np.ndarray  # that each came from


def stages_of(
    photo: Photo, candidates: np.ndarray, scores: np.ndarray | None, moves: np.ndarray | None
) -> dict[str, Stage]:
    """From the second stage's scores and moves, if there are any."""

    def suppressed(values: np.ndarray) -> Stage:
        kept = nms(candidates["box"], values, len(values), _OVERLAP, _COVER)
        return Stage(candidates["box"][kept], values[kept], candidates[kept])

    stages = {"templates": suppressed(candidates["logit"])}
    if scores is not None:
        stages["rescored"] = suppressed(scores)
        if moves is not None:
            boxes = apply_deltas(candidates["box"], moves, photo)
            kept = nms(boxes, scores, len(scores), _OVERLAP, _COVER)
            boxes, scores = box_voting(boxes, scores, kept)
            order = nms(boxes, scores, len(scores), 0.5)  # votes can bring two boxes together
            stages["refined"] = Stage(boxes[order], scores[order], candidates[kept[order]])
    return stages


def usual_top(probabilities: np.ndarray) -> int:
    return max(DEFAULT_TOP, int((probabilities >= MIN_PROBABILITY).sum()))


def tiles_for(candidate_generator: CandidateGenerator, method: str, photo: Photo) -> list[ImageTile]:
    """Their scale_indices are the templates', and their pyramids go on down for the parts.

    Tiles therefore repeat some work, so an image is kept whole unless it is very large.
    """
    finest, pools = int(candidate_generator.scale_indices(photo).min()), DETECTORS[method].second_stage == "parts"
    depth = int(candidate_generator.scale_indices(photo, PART_DETAIL).min()) if pools else finest
    whole = cell_count(plan_levels(photo.box, depth)) <= _MOST_CELLS
    tiles = [ImageTile(photo.box, finest)] if whole else tiles_of(photo.width, photo.height, finest, _TILE_CELLS)
    return [replace(tile, beneath=min(tile.finest - depth, _PART_LEVELS * pools)) for tile in tiles]


@dataclass(frozen=True, eq=False)
class Detector:
    method: str
    candidate_generator: CandidateGenerator
    rescorer: Rescorer | None
    calibration: Calibration

    @classmethod
    def of(cls, arrays: Arrays) -> "Detector | None":
        """From a model's arrays, if they hold one. Raises `ValueError` or `KeyError` if they are faulty."""
        if not (own := under(_PREFIX, arrays)):
            return None
        method, candidate_generator = str(own["method"]), CandidateGenerator.read(own)
        kind = DETECTORS[method].second_stage
        return cls(
            method,
            candidate_generator,
            Rescorer.read(own, kind, candidate_generator.templates) if kind else None,
            Calibration.read(own),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"method": np.array(self.method)} | self.candidate_generator.arrays() | self.calibration.arrays()
        return prefixed(_PREFIX, own | (self.rescorer.arrays() if self.rescorer else {}))

    @property
    def feature_map(self) -> FeatureMap:
        return self.candidate_generator.templates.feature_map

    @property
    def threshold(self) -> float:
        return self.calibration.threshold

    def threshold_for(self, precision: float) -> float:
        return self.calibration.threshold_for(precision)

    def expected(self, threshold: float | None = None) -> tuple[float, float]:
        """The precision and the recall that a threshold, or the default one, gave on held-out training boxes."""
        return self.calibration.expected(self.threshold if threshold is None else threshold)

    def renumbered(self, kept: Sequence[int]) -> "Detector":
        """For the model with only these parts. The detector has its own copy of their filters, so it loses none."""
        if not (self.rescorer and isinstance(extractor := self.rescorer.extractor, PooledParts)):
            return self
        places = {old: new for new, old in enumerate(kept)}
        extractor = replace(extractor, numbers=np.array([places.get(old, -1) for old in extractor.numbers.tolist()]))
        return replace(self, rescorer=replace(self.rescorer, extractor=extractor))

    def run(self, photo: Photo) -> tuple[np.ndarray, dict[str, Stage]]:
        """The hypotheses, and each stage. The last stage is the answer, and its scores are probabilities."""
        found, judged = [], []
        for number, (tile, pyramid) in enumerate(photo.tile_pyramids(self.feature_map, self.tiles(photo))):
            hits, some = self.candidate_generator.propose(photo, tile, pyramid)
            some["tile"] = number
            found.append(some)
            judged += [self.rescorer.rescore(photo, pyramid, hits, some)] if self.rescorer else []
        candidates, scores, moves = np.concatenate(found), None, None
        if self.rescorer:
            scores, moves = map(np.concatenate, zip(*judged, strict=True))
            moves = None if self.rescorer.moves is None else moves
        stages = stages_of(photo, candidates, scores, moves)
        name, last = stages.popitem()
        return candidates, stages | {name: replace(last, scores=self.calibration.probabilities(last.scores))}

    def detect(self, photo: Photo) -> Stage:
        return self.run(photo)[1].popitem()[1]

    def tiles(self, photo: Photo) -> list[ImageTile]:
        return tiles_for(self.candidate_generator, self.method, photo)

    def contributions(self, photo: Photo, one: np.ndarray) -> dict[int, float]:
        """What each part adds to the log-odds of one hypothesis, beyond what it adds to a usual wrong one."""
        if not (self.rescorer and isinstance(extractor := self.rescorer.extractor, PooledParts)):
            return {}
        ((_, pyramid),) = photo.tile_pyramids(self.feature_map, [self.tiles(photo)[one["tile"][0]]])
        records = extractor.gather(pyramid, one, one)
        excess = features_of(extractor, records, context_of(photo, one))[0] - self.rescorer.mean
        shares = (excess * self.rescorer.weights[:-1])[: extractor.length].reshape(REGIONS, -1).sum(axis=0)
        pairs = zip(extractor.numbers.tolist(), (shares * self.calibration.sigmoid[0]).tolist(), strict=True)
        return {number: share for number, share in pairs if number >= 0}
