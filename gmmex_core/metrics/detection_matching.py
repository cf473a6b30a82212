"""Matching one category's detections to the ground truth, by the rules of PASCAL VOC.

A detection goes to the labelled box that it overlaps most. It is a true positive at an IoU of a half or more, unless a
better one has taken that box. One that goes to a difficult object, or lies mostly in a crowd, is not counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.iou import best_ious, intersection_areas
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.metrics.average_precision import average_precision, eleven_point_precision, precision_and_recall

IOU_THRESHOLD = 0.5
_MISPLACED_IOU = 0.1  # from which a false positive is on an object, not on background


class Outcome(IntEnum):
    """What a detection turned out to be. Those after IGNORED are the kinds of false positive."""

    TRUE_POSITIVE = 0
    IGNORED = 1
    DUPLICATE = 2
    MISPLACED = 3  # on an object, but with too little overlap
    BACKGROUND = 4

    @property
    def word(self) -> str:
        """The outcome's name in predictions files and in the window."""
        return "right" if self is Outcome.TRUE_POSITIVE else self.name.lower()


@dataclass(frozen=True)
class GroundTruth:
    """One image's labels, each as (boxes, 4)."""

    objects: np.ndarray
    difficult: np.ndarray
    crowds: np.ndarray

    def nearest(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each box, the index of the label that it overlaps most, and their IoU.

        The difficult objects are numbered after the others.
        """
        return best_ious(boxes, np.concatenate([self.objects, self.difficult]))

    def in_crowd(self, boxes: np.ndarray) -> np.ndarray:
        """Return which boxes lie more than half inside one crowd."""
        areas = intersection_areas(boxes, boxes)
        return (intersection_areas(boxes[:, None], self.crowds) > areas[:, None] / 2).any(axis=1)

    def match(self, boxes: np.ndarray, iou_threshold: float = IOU_THRESHOLD) -> tuple[np.ndarray, np.ndarray]:
        """Return the `Outcome` of each box, given best first, and the index of the label that it overlaps most."""
        nearest, ious = self.nearest(boxes)
        outcomes = np.where(ious >= _MISPLACED_IOU, Outcome.MISPLACED, Outcome.BACKGROUND)
        outcomes[(ious >= iou_threshold) | self.in_crowd(boxes)] = Outcome.IGNORED
        on_objects = np.flatnonzero((ious >= iou_threshold) & (nearest < len(self.objects)))
        outcomes[on_objects] = Outcome.DUPLICATE
        _, first_on_each = np.unique(nearest[on_objects], return_index=True)
        outcomes[on_objects[first_on_each]] = Outcome.TRUE_POSITIVE
        return outcomes, nearest


def ground_truths(photos: Sequence[Photo], instances: Sequence[Instance]) -> list[GroundTruth]:
    """Return each photograph's ground truth: its instances, and its own difficult objects and crowds."""

    def as_array(boxes: Sequence[Box]) -> np.ndarray:
        return np.array(boxes, float).reshape(-1, 4)

    by_photo = indices_by_image(instances)
    return [
        GroundTruth(
            objects=as_array([instances[index].box for index in by_photo.get(image, ())]),
            difficult=as_array(photo.difficult),
            crowds=as_array(photo.crowds),
        )
        for image, photo in enumerate(photos)
    ]


@dataclass(frozen=True)
class MatchResult:
    """A collection's detections, best first, each with its `Outcome` against the ground truth."""

    images: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    outcomes: np.ndarray
    found_at: list[np.ndarray]  # for each image's objects, the score of the true positive, or -inf

    @classmethod
    def of(
        cls,
        found: Sequence[tuple[np.ndarray, np.ndarray]],
        ground_truth: Sequence[GroundTruth],
        iou_threshold: float = IOU_THRESHOLD,
    ) -> "MatchResult":
        """Match each image's (boxes, scores) to its ground truth."""
        columns, found_at = [], []
        for image, ((boxes, scores), truth) in enumerate(zip(found, ground_truth, strict=True)):
            order = np.argsort(-scores, kind="stable")
            boxes, scores = boxes[order], scores[order]
            outcomes, nearest = truth.match(boxes, iou_threshold)
            columns.append((np.full(len(scores), image), boxes, scores, outcomes))
            found_at.append(np.full(len(truth.objects), -np.inf))
            found_at[-1][nearest[outcomes == Outcome.TRUE_POSITIVE]] = scores[outcomes == Outcome.TRUE_POSITIVE]
        images, boxes, scores, outcomes = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(-scores, kind="stable")
        return cls(images[order], boxes[order], scores[order], outcomes[order], found_at)

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The precision, the recall and the score at each detection that counts."""
        counted = self.outcomes != Outcome.IGNORED
        scores, correct = self.scores[counted], self.outcomes[counted] == Outcome.TRUE_POSITIVE
        return *precision_and_recall(scores, correct, sum(map(len, self.found_at))), scores

    @property
    def ap(self) -> float:
        """The all-point average precision, in percent."""
        return 100 * average_precision(*self.curve[:2])

    @property
    def ap11(self) -> float:
        """The 11-point average precision, in percent."""
        return 100 * eleven_point_precision(*self.curve[:2])

    def at(self, threshold: float) -> tuple[float, float]:
        """Return the precision and the recall of the detections that score at least `threshold`."""
        precision, recall, scores = self.curve
        count = int((scores >= threshold).sum())
        return (float(precision[count - 1]), float(recall[count - 1])) if count else (0.0, 0.0)
