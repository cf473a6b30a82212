"""The object detector: templates propose candidates, a second stage rescores them, and a sigmoid calibrates them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gmmex_core.arrays import Arrays, prefixed, under
from gmmex_core.detector.box_regression import apply_deltas
from gmmex_core.detector.calibration import Calibration
from gmmex_core.detector.candidates import CandidateGenerator
from gmmex_core.detector.competition import Rivalry
from gmmex_core.detector.network_stage import NetworkStage
from gmmex_core.detector.part_pooling import REGIONS
from gmmex_core.detector.rescorer import Rescorer
from gmmex_core.detector.second_stage_features import PooledParts, candidate_features, context_features
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import cell_count, plan_levels
from gmmex_core.features.tiles import ImageTile, tiles_of
from gmmex_core.geometry.nms import box_voting, nms
from gmmex_core.settings import DETECTORS

DEFAULT_TOP = 100  # detections in an image
MIN_PROBABILITY = 0.01  # a detection this likely is listed even beyond DEFAULT_TOP
PART_DETAIL = 0.65  # the smallest cell that parts are sought in, as a share of the templates' smallest
PART_LEVELS = 10  # the most pyramid levels that a part lies below its object's template
_MAX_CELLS = 8_000_000  # in one pyramid; an image with more is tiled
_TILE_CELLS = 256  # across a tile
NMS_IOU = 0.35
NMS_COVER = 0.9  # the share of a box that may lie inside a better one, or of a better one inside it
_PREFIX = "detector_"  # of its arrays in a model file


def detections_by_stage(
    photo: Photo, candidates: np.ndarray, scores: np.ndarray | None, deltas: np.ndarray | None
) -> dict[str, StageDetections]:
    """Return an image's detections after each stage, with non-maximum suppression, in the stages' order.

    "templates" is always there. "rescored" needs the second stage's `scores`. "refined" needs its box `deltas` too, and
    ends with box voting.
    """

    def suppressed(values: np.ndarray) -> StageDetections:
        kept = nms(candidates["box"], values, len(values), NMS_IOU, NMS_COVER)
        return StageDetections(candidates["box"][kept], values[kept], candidates[kept])

    stages = {"templates": suppressed(candidates["logit"])}
    if scores is not None:
        stages["rescored"] = suppressed(scores)
        if deltas is not None:
            boxes = apply_deltas(candidates["box"], deltas, photo)
            kept = nms(boxes, scores, len(scores), NMS_IOU, NMS_COVER)
            boxes, scores = box_voting(boxes, scores, kept)
            order = nms(boxes, scores, len(scores), 0.5)  # votes can bring two boxes together
            stages["refined"] = StageDetections(boxes[order], scores[order], candidates[kept[order]])
    return stages


def usual_top(probabilities: np.ndarray) -> int:
    """Return how many of an image's detections are listed when the user sets no limit."""
    return max(DEFAULT_TOP, int((probabilities >= MIN_PROBABILITY).sum()))


def tiles_for(generator: CandidateGenerator, method: str, photo: Photo) -> list[ImageTile]:
    """Return the tiles in which a detector scans an image.

    A tile's own levels are the templates', and its pyramid goes on to finer levels if parts are pooled. Tiles
    therefore repeat some work, so an image is kept whole unless it is very large.
    """
    finest = int(generator.scale_indices(photo).min())
    pools_parts = DETECTORS[method].second_stage == "parts"
    depth = int(generator.scale_indices(photo, PART_DETAIL).min()) if pools_parts else finest
    fits_whole = cell_count(plan_levels(photo.box, depth)) <= _MAX_CELLS
    tiles = [ImageTile(photo.box, finest)] if fits_whole else tiles_of(photo.width, photo.height, finest, _TILE_CELLS)
    max_extra_levels = PART_LEVELS if pools_parts else 0
    return [replace(tile, extra_levels=min(tile.finest - depth, max_extra_levels)) for tile in tiles]


@dataclass(frozen=True, eq=False)
class Detector:
    """A trained detector of one category's objects. `Model.detect` applies it.

    Attributes
    ----------
    method : str
        The name of the method that it was trained by, such as "parts".
    candidate_generator : CandidateGenerator
        The first stage: whole-object templates.
    rescorer : Rescorer or None
        The second stage, if the method has one.
    calibration : Calibration
        Turns the last stage's scores into probabilities, and forecasts precision and recall.
    network_stage : NetworkStage or None
        The last stage, if it was trained with the pretrained network.
    rivalry : Rivalry
        The categories that it competes with in a `ModelSet`, so that one object gets one name.

    Examples
    --------
    >>> detector = gm.load_model("cups.npz").detector  # doctest: +SKIP
    >>> precision, recall = detector.expected(detector.threshold_for(0.9))  # doctest: +SKIP
    """

    method: str
    candidate_generator: CandidateGenerator
    rescorer: Rescorer | None
    calibration: Calibration
    network_stage: NetworkStage | None = None
    rivalry: Rivalry = field(default_factory=Rivalry)

    @classmethod
    def of(cls, arrays: Arrays, category: str = "") -> "Detector | None":
        """Return the detector in a model's arrays, if any. Raises `ValueError` or `KeyError` if they are faulty."""
        own = under(_PREFIX, arrays)
        if not own:
            return None
        method = str(own["method"])
        generator = CandidateGenerator.read(own)
        kind = DETECTORS[method].second_stage
        rescorer = Rescorer.read(own, kind, generator.templates) if kind else None
        network = under("network_", own)
        network_stage = NetworkStage.read(network) if network else None
        return cls(method, generator, rescorer, Calibration.read(own), network_stage, Rivalry.read(own, category))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the detector as the arrays of a model file."""
        own = {"method": np.array(self.method)} | self.candidate_generator.arrays() | self.calibration.arrays()
        own |= prefixed("network_", self.network_stage.arrays()) if self.network_stage else {}
        own |= self.rivalry.arrays()
        return prefixed(_PREFIX, own | (self.rescorer.arrays() if self.rescorer else {}))

    @property
    def feature_map(self) -> FeatureMap:
        return self.candidate_generator.templates.feature_map

    @property
    def threshold(self) -> float:
        """The default threshold on a detection's probability, chosen on held-out training boxes."""
        return self.calibration.threshold

    def threshold_for(self, precision: float) -> float:
        """Return the lowest threshold that gave a precision on held-out training boxes.

        Parameters
        ----------
        precision : float
            Above 0 and at most 1, such as 0.9.

        Returns
        -------
        float
            A probability, to pass as `min_score` to `Model.detect`.

        Raises
        ------
        GmmexError
            If no threshold gave that precision, or too few images were finished to forecast from.
        """
        return self.calibration.threshold_for(precision)

    def expected(self, threshold: float | None = None) -> tuple[float, float]:
        """Return the precision and the recall that a threshold gave on held-out training boxes.

        Parameters
        ----------
        threshold : float, optional
            A probability. The default is the detector's own `threshold`.

        Returns
        -------
        precision, recall : float
            From 0 to 1.

        Raises
        ------
        GmmexError
            If too few images were finished to forecast from.
        """
        return self.calibration.expected(self.threshold if threshold is None else threshold)

    def renumbered(self, kept: Sequence[int]) -> "Detector":
        """Return the detector for a model that keeps only the parts with these indices.

        It has its own copy of the parts' filters, so its detections do not change: only the indices that explain them.
        """
        if not (self.rescorer and isinstance(extractor := self.rescorer.extractor, PooledParts)):
            return self
        new_indices = {old: new for new, old in enumerate(kept)}
        numbers = np.array([new_indices.get(old, -1) for old in extractor.numbers.tolist()])
        return replace(self, rescorer=replace(self.rescorer, extractor=replace(extractor, numbers=numbers)))

    def run(self, photo: Photo) -> tuple[np.ndarray, dict[str, StageDetections]]:
        """Return an image's candidates, and its detections after each stage. The last stage's are probabilities."""
        tile_candidates, predictions = [], []
        for number, (tile, pyramid) in enumerate(photo.tile_pyramids(self.feature_map, self.tiles(photo))):
            hits, candidates = self.candidate_generator.propose(photo, tile, pyramid)
            candidates["tile"] = number
            tile_candidates.append(candidates)
            if self.rescorer:
                predictions.append(self.rescorer.rescore(photo, pyramid, hits, candidates))
        candidates = np.concatenate(tile_candidates)
        scores = deltas = None
        if self.rescorer:
            scores = np.concatenate([tile_scores for tile_scores, _ in predictions])
            if self.rescorer.box_regressor:
                deltas = np.concatenate([tile_deltas for _, tile_deltas in predictions])
        stages = detections_by_stage(photo, candidates, scores, deltas)
        if self.network_stage:
            stages["network"] = self.network_stage.detect(photo, list(stages.values())[-1])
        name, last = stages.popitem()
        stages[name] = replace(last, scores=self.calibration.probabilities(last.scores))
        return candidates, stages

    def detect(self, photo: Photo) -> StageDetections:
        """Return all of an image's final detections, with probabilities as their scores."""
        _, stages = self.run(photo)
        return list(stages.values())[-1]

    def tiles(self, photo: Photo) -> list[ImageTile]:
        """Return the tiles in which this detector scans an image."""
        return tiles_for(self.candidate_generator, self.method, photo)

    def contributions(self, photo: Photo, candidate: np.ndarray) -> dict[int, float]:
        """Return, by part, what it adds to a candidate's log-odds beyond what it adds to an average wrong one's.

        `candidate` is an array of one CANDIDATE. The result is empty if the detector pools no parts, or
        if only the network found the object.
        """
        if candidate["filter"][0] < 0:
            return {}
        if not (self.rescorer and isinstance(extractor := self.rescorer.extractor, PooledParts)):
            return {}
        tile = self.tiles(photo)[candidate["tile"][0]]
        ((_, pyramid),) = photo.tile_pyramids(self.feature_map, [tile])
        records = extractor.gather(pyramid, candidate, candidate)
        excess = candidate_features(extractor, records, context_features(photo, candidate))[0] - self.rescorer.mean
        svm_terms = (excess * self.rescorer.weights[:-1])[: extractor.length].reshape(REGIONS, -1).sum(axis=0)
        log_odds = svm_terms * self.calibration.sigmoid[0]
        by_part = zip(extractor.numbers.tolist(), log_odds.tolist(), strict=True)
        return {number: share for number, share in by_part if number >= 0}
