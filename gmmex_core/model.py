"""A model: parts, and perhaps an object detector, that can be applied to any image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gmmex_core.detections import Contribution, CountedDetections, Detection
from gmmex_core.detector.detector import DEFAULT_TOP, Detector, usual_top
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo, as_photo
from gmmex_core.features.registry import feature_map_named
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.nms import nms
from gmmex_core.keypoints.locator import SCOPE, KeypointLocator, PlacedKeypoint
from gmmex_core.keypoints.placing import place_in_detections, place_in_objects
from gmmex_core.labels import Instance
from gmmex_core.limits import FEWEST_OBJECTS
from gmmex_core.parts.matcher import Matcher
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import PartSearch
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction, Reconstructor
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filters import NMS_IOU
from gmmex_core.settings import Settings

_MAX_COUNTED = 100_000  # matches in an image. A minimum score that lets more through counts nothing


def _check_limits(top: int | None, min_score: float) -> None:
    if (top is not None and top < 1) or math.isnan(min_score):
        raise GmmexError("top must be at least 1, and min_score must be a number.")


@dataclass(frozen=True)
class Model:
    """One category's trained parts, and perhaps its object detector, ready to be applied to any image.

    `train` and `load_model` make one. Its methods take an image as a uint8 array, (height, width, 3) in RGB or
    (height, width), and boxes as (x0, y0, x1, y1) in pixels.

    Attributes
    ----------
    parts : tuple of Part
    category : str
        The name that its detections carry.
    settings : Settings
        How its parts were trained.
    locator : KeypointLocator or None
        Places keypoints, if it was trained on objects that have them.
    detector : Detector or None
    trained_on : tuple of str, or None
        The first 16 digits of the SHA-256 of each training image's file, if they are known.

    Examples
    --------
    >>> import gmmex_core as gm
    >>> from skimage import data
    >>> photo = data.astronaut()
    >>> model = gm.train([photo], [(0, (170, 70, 280, 180))], category="face")
    >>> [(match.category, match.part) for match in model.matches(photo, top=1)]
    [('face', 0)]
    """

    parts: tuple[Part, ...]
    category: str = "object"
    settings: Settings = field(default_factory=Settings)
    locator: KeypointLocator | None = None
    detector: Detector | None = None
    trained_on: tuple[str, ...] | None = None

    @property
    def models(self) -> "tuple[Model, ...]":
        """This model alone in a tuple, so that it can stand for a `ModelSet`."""
        return (self,)

    @property
    def needs_network(self) -> bool:
        """Whether applying the model takes the pretrained network's weights."""
        in_detector = self.detector and self.detector.network_stage
        in_parts = feature_map_named(self.parts[0].features).needs_network
        return bool(in_detector or (self.locator and self.locator.heat_maps) or in_parts)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the keypoint locator and the detector, as the arrays of a model file."""
        return (self.locator.arrays() if self.locator else {}) | (self.detector.arrays() if self.detector else {})

    def keeping(self, indices: Sequence[int]) -> "Model":
        """Return the model with only some of its parts.

        Parameters
        ----------
        indices : sequence of int
            The parts to keep, in their new order. There must be at least one.

        Returns
        -------
        Model
            Its detector finds the same objects as before, since it has its own copy of the filters.

        Examples
        --------
        >>> smaller = model.keeping([0, 2])  # doctest: +SKIP
        """
        if not len(indices):
            raise GmmexError("Every part of the model is disabled or left out.")
        locator = replace(self.locator, votes=self.locator.votes[list(indices)]) if self.locator else None
        detector = self.detector and self.detector.renumbered(indices)
        return replace(self, parts=tuple(self.parts[index] for index in indices), locator=locator, detector=detector)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.parts)

    @cached_property
    def _part_search(self) -> PartSearch:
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
        """Find the objects in an image, or if the model has no detector, its parts' matches.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        top : int, optional
            The most to return. The default is 100, but leaves out no object whose probability is 0.01 or more.
        min_score : float, optional
            The least score: a probability for objects, and background standard deviations for matches. The default is
            the detector's own threshold, and none for matches.
        precision : float, optional
            In place of `min_score`, take the lowest threshold that gave this precision, such as 0.9, on held-out
            training boxes. It needs a detector.

        Returns
        -------
        list of Detection
            Best first.

        Examples
        --------
        >>> boxes = [found.box for found in model.detect(image, precision=0.9)]  # doctest: +SKIP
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
        """Detect as `detect` does, and count all that reach the threshold, however few are listed.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        top, min_score, precision : optional
            As for `detect`. `top` does not limit the count.

        Returns
        -------
        CountedDetections

        Examples
        --------
        >>> cups = model.detect_and_count(image, top=1).counts["cup"]  # doctest: +SKIP
        """
        if self.detector is None and precision is None:
            return self._counted_matches(image, DEFAULT_TOP if top is None else top, min_score)
        least = self.least_score(top, min_score, precision)
        assert self.detector is not None
        photo = as_photo(image)
        return self.counted(photo, self.detector.detect(photo), top, least)

    def least_score(self, top: int | None, min_score: float | None, precision: float | None) -> float:
        """Check the limits that `detect` was given, and return the probability that a detection must reach."""
        if self.detector is None or (precision is not None and min_score is not None):
            raise GmmexError("A precision takes the place of a minimum score, and needs a model with a detector.")
        if precision is not None:
            min_score = self.detector.calibration.threshold_for(precision, self.category)
        elif min_score is None:
            min_score = self.detector.threshold
        _check_limits(top, min_score)
        if min_score > 1:
            raise GmmexError(f"A detector's scores run from 0 to 1, so none reaches {min_score:g}.")
        return min_score

    def counted(self, photo: Photo, found: StageDetections, top: int | None, min_score: float) -> CountedDetections:
        """Count the detector's final detections that reach a score, and list the best with their keypoints."""
        total = int((found.scores >= min_score).sum())
        listed = min(top or usual_top(found.scores), total)
        objects = [tuple(box) for box in found.boxes[:listed].tolist()]
        keypoints = []
        if self.locator and objects:
            keypoints = place_in_detections(
                self.locator, lambda: self._part_search, photo, objects, found.scores[:listed]
            )
        detections = [
            Detection(
                box=box,
                score=float(found.scores[index]),
                part=None,
                mirrored=bool(found.candidates["mirrored"][index]),
                category=self.category,
                keypoints=keypoints[index] if keypoints else {},
                candidate=found.candidates[index : index + 1],
            )
            for index, box in enumerate(objects)
        ]
        return CountedDetections(detections, {self.category: total}, total > listed)

    def _counted_matches(self, image: np.ndarray | Photo, top: int, min_score: float | None) -> CountedDetections:
        """Return the parts' matches, counted if there is a minimum score. A place that several match counts once."""
        _check_limits(top, min_score or 0)
        if min_score is None:
            found = self.matches(image, top + 1)
            return CountedDetections(found[:top], None, len(found) > top)
        found = self.matches(image, max(top + 1, _MAX_COUNTED), min_score)
        found_boxes, scores = np.array([match.box for match in found]), np.array([match.score for match in found])
        places = len(nms(found_boxes.reshape(-1, 4), scores, len(found), NMS_IOU))
        counts = {self.category: places} if len(found) < _MAX_COUNTED else None
        return CountedDetections(found[:top], counts, len(found) > top)

    def explain(self, image: np.ndarray | Photo, detection: Detection) -> list[Contribution]:
        """Say how much each of the detector's parts gave to an object's score.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        detection : Detection
            An object that this model's `detect` found in this image.

        Returns
        -------
        list of Contribution
            The greatest first. It is empty if the detector's method pools no parts.

        Examples
        --------
        >>> strongest_part = model.explain(image, model.detect(image)[0])[0].part  # doctest: +SKIP
        """
        photo = as_photo(image)
        if self.detector is None or detection.candidate is None:
            raise GmmexError("Only an object that this model's detector found can be explained.")
        shares = self.detector.contributions(photo, detection.candidate)
        if not shares:
            return []
        ((_, hits),) = self._part_search.in_objects([photo], [Instance(0, detection.box)], Progress(), "")
        best = hits[np.arange(len(hits)), hits["score"].argmax(axis=1)]
        contributions = [
            Contribution(part, share, tuple(best["box"][part].tolist()), bool(best["mirrored"][part]))
            for part, share in shares.items()
            if part < len(best) and np.isfinite(best["score"][part])
        ]
        return sorted(contributions, key=lambda contribution: -contribution.share)

    def matches(
        self, image: np.ndarray | Photo, top: int = DEFAULT_TOP, min_score: float = -math.inf
    ) -> list[Detection]:
        """Find the best matches of all the parts, anywhere in an image.

        Each part is sought at many sizes and mirrored, and its own overlapping matches are suppressed.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        top : int, default 100
            The most matches to return, of all the parts together.
        min_score : float, optional
            The least score, in background standard deviations. Clutter reaches 4 to 6.

        Returns
        -------
        list of Detection
            Best first, each with its `part`.

        Examples
        --------
        >>> parts_seen = {match.part for match in model.matches(image, min_score=7)}  # doctest: +SKIP
        """
        _check_limits(top, min_score)
        photo = as_photo(image)
        hits = self._matcher.best(photo, top, min_score)
        columns = photo.clip(hits["box"]), hits["score"], hits["filter"], hits["mirrored"]
        return [
            Detection(tuple(box), score, part, mirrored, self.category)
            for box, score, part, mirrored in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def keypoints(self, image: np.ndarray | Photo, box: Box) -> dict[str, PlacedKeypoint]:
        """Place every named keypoint of the object in a box.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        box : (x0, y0, x1, y1)
            The object's, in pixels.

        Returns
        -------
        dict of str to PlacedKeypoint
            Every name that the model knows, whether it is visible here or not.

        Raises
        ------
        GmmexError
            If the model was not trained on objects with keypoints.

        Examples
        --------
        >>> nose = model.keypoints(image, (40, 30, 200, 180))["nose"]  # doctest: +SKIP
        """
        return dict(self.keypoints_of([as_photo(image)], [Instance(0, boxes.checked(box))], Progress()))[0]

    def keypoints_of(
        self, photos: Sequence[Photo], instances: Sequence[Instance], progress: Progress
    ) -> Iterator[tuple[int, dict[str, PlacedKeypoint]]]:
        """Yield the index and the placed keypoints of each of many objects, an image at a time."""
        if self.locator is None:
            raise GmmexError(
                "This model places no keypoints: it needs objects that have them, "
                f"and without the pretrained network, parts in {FEWEST_OBJECTS} or more object boxes."
            )
        return place_in_objects(self.locator, lambda: self._part_search, photos, instances, progress)

    def reconstruct(self, image: np.ndarray | Photo, box: Box) -> Reconstruction:
        """Rebuild the object in a box from the parts' pictures, which shows what the model sees there.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        box : (x0, y0, x1, y1)
            The object's, in pixels.

        Returns
        -------
        Reconstruction

        Raises
        ------
        GmmexError
            If no part was trained inside object boxes.

        Examples
        --------
        >>> rebuilt = model.reconstruct(image, (40, 30, 200, 180))  # doctest: +SKIP
        >>> grey = rebuilt.within(rebuilt.picture)  # doctest: +SKIP
        """
        photo = as_photo(image)
        instance = Instance(0, boxes.checked(box))
        ((_, reconstruction),) = self.reconstructor.reconstruct_objects([photo], [instance], Progress())
        return reconstruction
