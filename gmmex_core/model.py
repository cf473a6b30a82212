"""A model: parts, and perhaps an object detector, that can be applied to any image."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gmmex_core.detector.detector import DEFAULT_TOP, Detector, usual_top
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.nms import nms
from gmmex_core.keypoints.locator import SCOPE, KeypointLocator, PlacedKeypoint
from gmmex_core.labels import Instance
from gmmex_core.parts.matcher import Matcher
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import PartSearch
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction, Reconstructor
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filters import NMS_IOU
from gmmex_core.settings import Settings

_MOST_COUNTED = 100_000  # matches in an image. A minimum score that lets more through counts nothing


@dataclass(frozen=True)
class Detection:
    """An object, or a match of one part."""

    box: Box  # cut to the image
    score: float  # an object's is a probability, and a match's is in background standard deviations
    part: int | None  # a match's, by its index in the model
    mirrored: bool
    category: str
    keypoints: Mapping[str, PlacedKeypoint] = field(default_factory=dict)  # an object's, if the model places them
    candidate: np.ndarray | None = field(default=None, repr=False, compare=False)  # that an object came from


@dataclass(frozen=True)
class CountedDetections:
    """One image's detections, and how many objects reach the threshold, whether they are all listed or not."""

    detections: list[Detection]
    counts: dict[str, int] | None  # by category; None for parts' matches, unless a minimum score was given
    cut: bool  # more reached the threshold than are listed


@dataclass(frozen=True)
class Contribution:
    """What one part gave to an object's score."""

    part: int
    share: float  # in log-odds, beyond what it gives to a usual wrong hypothesis
    box: Box  # its best window in the object
    mirrored: bool


def _check_limits(top: int | None, min_score: float) -> None:
    if (top is not None and top < 1) or math.isnan(min_score):
        raise GmmexError("top must be at least 1, and min_score must be a number.")


def _photo(image: np.ndarray | Photo) -> Photo:
    return image if isinstance(image, Photo) else Photo.of(image)


@dataclass(frozen=True)
class Model:
    parts: tuple[Part, ...]
    category: str = "object"
    settings: Settings = field(default_factory=Settings)
    locator: KeypointLocator | None = None  # if it was trained on objects with keypoints
    detector: Detector | None = None
    trained_on: tuple[str, ...] | None = None  # the first 16 digits of each image file's SHA-256, if known

    @property
    def models(self) -> "tuple[Model, ...]":
        """Itself, so that it can stand for a `ModelSet`."""
        return (self,)

    def arrays(self) -> dict[str, np.ndarray]:
        """Those that belong to no one part."""
        return (self.locator.arrays() if self.locator else {}) | (self.detector.arrays() if self.detector else {})

    def keeping(self, indices: Sequence[int]) -> "Model":
        """The model with only these parts."""
        if not len(indices):
            raise GmmexError("Every part of the model is disabled or left out.")
        locator = replace(self.locator, votes=self.locator.votes[list(indices)]) if self.locator else None
        detector = self.detector and self.detector.renumbered(indices)
        return replace(self, parts=tuple(self.parts[index] for index in indices), locator=locator, detector=detector)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.parts)

    @cached_property
    def _voters(self) -> PartSearch:
        return PartSearch(self.parts, SCOPE)

    @cached_property
    def reconstructor(self) -> Reconstructor:
        return Reconstructor(self.parts)

    def detect(
        self,
        image: np.ndarray | Photo,
        top: int | None = None,
        min_score: float | None = None,
        *,
        precision: float | None = None,
    ) -> list[Detection]:
        """The objects in a uint8 image, best first; or with no detector, the parts' matches.

        Objects must score `min_score`, or the threshold for `precision`, or else the detector's own. With no `top`,
        there are at most 100, except that none with a probability of 0.01 or more is left out.
        """
        return self.detect_and_count(image, top, min_score, precision=precision).detections

    def detect_and_count(
        self,
        image: np.ndarray | Photo,
        top: int | None = None,
        min_score: float | None = None,
        *,
        precision: float | None = None,
    ) -> CountedDetections:
        """What `detect` gives, with a count that `top` does not limit."""
        if precision is not None and (self.detector is None or min_score is not None):
            raise GmmexError("A precision takes the place of a minimum score, and needs a model with a detector.")
        if self.detector is None:
            return self._counted_matches(image, DEFAULT_TOP if top is None else top, min_score)
        if min_score is None:
            min_score = (
                self.detector.threshold
                if precision is None
                else self.detector.calibration.threshold_for(precision, self.category)
            )
        _check_limits(top, min_score)
        if min_score > 1:
            raise GmmexError(f"A detector's scores run from 0 to 1, so none reaches {min_score:g}.")
        photo = _photo(image)
        found = self.detector.detect(photo)
        total = int((found.scores >= min_score).sum())
        count = min(top or usual_top(found.scores), total)
        objects = [Instance(0, tuple(box)) for box in found.boxes[:count].tolist()]
        placed = dict(self.keypoints_of([photo], objects, Progress())) if self.locator and objects else {}
        detections = [
            Detection(
                each.box,
                float(found.scores[i]),
                None,
                bool(found.candidates["mirrored"][i]),
                self.category,
                placed.get(i, {}),
                found.candidates[i : i + 1],
            )
            for i, each in enumerate(objects)
        ]
        return CountedDetections(detections, {self.category: total}, total > count)

    def _counted_matches(self, image: np.ndarray | Photo, top: int, min_score: float | None) -> CountedDetections:
        """The parts' matches. A place that several parts match counts once."""
        _check_limits(top, min_score or 0)
        if min_score is None:
            found = self.matches(image, top + 1)
            return CountedDetections(found[:top], None, len(found) > top)
        found = self.matches(image, max(top + 1, _MOST_COUNTED), min_score)
        found_boxes, scores = np.array([match.box for match in found]), np.array([match.score for match in found])
        places = len(nms(found_boxes.reshape(-1, 4), scores, len(found), NMS_IOU))
        counts = {self.category: places} if len(found) < _MOST_COUNTED else None
        return CountedDetections(found[:top], counts, len(found) > top)

    def explain(self, image: np.ndarray | Photo, detection: Detection) -> list[Contribution]:
        """Each pooled part's contribution to an object that `detect` found in this image, the greatest first."""
        photo = _photo(image)
        if self.detector is None or detection.candidate is None:
            raise GmmexError("Only an object that this model's detector found can be explained.")
        shares = self.detector.contributions(photo, detection.candidate)
        if not shares:
            return []
        ((_, hits),) = self._voters.in_objects([photo], [Instance(0, detection.box)], Progress(), "")
        best = hits[np.arange(len(hits)), hits["score"].argmax(axis=1)]
        found = [
            Contribution(part, share, tuple(best["box"][part].tolist()), bool(best["mirrored"][part]))
            for part, share in shares.items()
            if part < len(best) and np.isfinite(best["score"][part])
        ]
        return sorted(found, key=lambda each: -each.share)

    def matches(
        self, image: np.ndarray | Photo, top: int = DEFAULT_TOP, min_score: float = -math.inf
    ) -> list[Detection]:
        """The best matches of all the parts, best first.

        Each part is sought at many sizes and mirrored, and its overlapping matches are suppressed.
        """
        _check_limits(top, min_score)
        photo = _photo(image)
        hits = self._matcher.best(photo, top, min_score)
        columns = np.clip(hits["box"], 0, photo.box[2:] * 2), hits["score"], hits["filter"], hits["mirrored"]
        return [
            Detection(tuple(box), score, part, mirrored, self.category)
            for box, score, part, mirrored in zip(*(each.tolist() for each in columns), strict=True)
        ]

    def keypoints(self, image: np.ndarray | Photo, box: Box) -> dict[str, PlacedKeypoint]:
        """Every named keypoint of the object in this box."""
        return dict(self.keypoints_of([_photo(image)], [Instance(0, boxes.checked(box))], Progress()))[0]

    def keypoints_of(
        self, photos: Sequence[Photo], instances: Sequence[Instance], progress: Progress
    ) -> Iterator[tuple[int, dict[str, PlacedKeypoint]]]:
        """Each object's index, with its keypoints."""
        if self.locator is None:
            raise GmmexError("This model places no keypoints: it needs parts in object boxes that have keypoints.")
        for index, hits in self._voters.in_objects(photos, instances, progress, "Placing keypoints"):
            yield index, self.locator.place(hits, instances[index].box)

    def reconstruct(self, image: np.ndarray | Photo, box: Box) -> Reconstruction:
        """The object in this box, rebuilt from the parts' pictures."""
        return dict(
            self.reconstructor.reconstruct_objects([_photo(image)], [Instance(0, boxes.checked(box))], Progress())
        )[0]


@dataclass(frozen=True)
class ModelSet:
    """Detectors for several categories, applied together."""

    models: tuple[Model, ...]

    def detect(
        self,
        image: np.ndarray | Photo,
        top: int | None = None,
        min_score: float | None = None,
        *,
        precision: float | None = None,
    ) -> list[Detection]:
        """As `Model.detect`, where each category has its own threshold."""
        return self.detect_and_count(image, top, min_score, precision=precision).detections

    def detect_and_count(
        self,
        image: np.ndarray | Photo,
        top: int | None = None,
        min_score: float | None = None,
        *,
        precision: float | None = None,
    ) -> CountedDetections:
        """What `detect` gives, with counts that `top` does not limit."""
        photo = _photo(image)
        tiles = [tile for each in self.models if each.detector for tile in each.detector.tiles(photo)]
        if len(tiles) == len(self.models):
            detector = self.models[0].detector
            assert detector is not None
            deepest = min(tile.depth for tile in tiles)
            next(photo.pyramids(detector.feature_map, [(photo.box, deepest)]))  # once, for them all
        results = [model.detect_and_count(photo, top, min_score, precision=precision) for model in self.models]
        found = sorted((one for result in results for one in result.detections), key=lambda one: -one.score)
        listed = found[: top or usual_top(np.array([detection.score for detection in found]))]
        counts = {category: count for result in results for category, count in (result.counts or {}).items()}
        return CountedDetections(listed, counts, sum(counts.values()) > len(listed))


def detect_each(model: Model | ModelSet, images: Iterable[np.ndarray], **limits: Any) -> Iterator[list[Detection]]:
    """`detect` on every core, in order. Only a few images are taken ahead."""
    return thread_map(partial(model.detect, **limits), images)
