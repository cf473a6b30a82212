"""Scoring detections of one category by the rules of PASCAL VOC.

A detection goes to the labelled box that it overlaps most. It is right at an IoU of a half or more, unless a
better one has taken that box. One that goes to a difficult object, or lies mostly in a crowd, is not counted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.geometry.iou import best_ious, intersection_areas
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.metrics.average_precision import average_precision, eleven_point_precision, precision_and_recall

IOU_THRESHOLD = 0.5  # IoU
_TOUCHING = 0.1


class Outcome(IntEnum):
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
        """For each box, the label that it overlaps most, counting on through the difficult ones, and their IoU."""
        return best_ious(boxes, np.concatenate([self.objects, self.difficult]))

    def crowded(self, boxes: np.ndarray) -> np.ndarray:
        return (intersection_areas(boxes[:, None], self.crowds) > intersection_areas(boxes, boxes)[:, None] / 2).any(
            axis=1
        )

    def match(self, boxes: np.ndarray, iou_threshold: float = IOU_THRESHOLD) -> tuple[np.ndarray, np.ndarray]:
        """Each box's verdict, given best first, and the object that it went to."""
        which, overlap = self.nearest(boxes)
        outcomes = np.where(overlap >= _TOUCHING, Outcome.MISPLACED, Outcome.BACKGROUND)
        outcomes[(overlap >= iou_threshold) | self.crowded(boxes)] = Outcome.IGNORED
        claims = np.flatnonzero((overlap >= iou_threshold) & (which < len(self.objects)))
        outcomes[claims] = Outcome.DUPLICATE
        outcomes[claims[np.unique(which[claims], return_index=True)[1]]] = Outcome.TRUE_POSITIVE
        return outcomes, which


def ground_truths(photos: Sequence[Photo], instances: Sequence[Instance]) -> list[GroundTruth]:
    by_photo = indices_by_image(instances)
    return [
        GroundTruth(
            *(
                np.array(boxes, float).reshape(-1, 4)
                for boxes in ([instances[i].box for i in by_photo.get(image, ())], photo.difficult, photo.crowds)
            )
        )
        for image, photo in enumerate(photos)
    ]


@dataclass(frozen=True)
class MatchResult:
    """A collection's detections, best first."""

    images: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    outcomes: np.ndarray
    found_at: list[np.ndarray]  # for each image's objects, the score of the right detection, or -inf

    @classmethod
    def of(
        cls,
        found: Sequence[tuple[np.ndarray, np.ndarray]],
        ground_truth: Sequence[GroundTruth],
        iou_threshold: float = IOU_THRESHOLD,
    ) -> "MatchResult":
        """From each image's (boxes, scores)."""
        columns, found_at = [], []
        for image, ((boxes, scores), truth) in enumerate(zip(found, ground_truth, strict=True)):
            order = np.argsort(-scores, kind="stable")
            boxes, scores = boxes[order], scores[order]
            outcomes, which = truth.match(boxes, iou_threshold)
            columns.append((np.full(len(scores), image), boxes, scores, outcomes))
            found_at.append(np.full(len(truth.objects), -np.inf))
            found_at[-1][which[outcomes == Outcome.TRUE_POSITIVE]] = scores[outcomes == Outcome.TRUE_POSITIVE]
        images, boxes, scores, outcomes = map(np.concatenate, zip(*columns, strict=True))
        order = np.argsort(-scores, kind="stable")
        return cls(images[order], boxes[order], scores[order], outcomes[order], found_at)

    @cached_property
    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The precision, the recall and the score at each detection that counts."""
        counted = self.outcomes != Outcome.IGNORED
        scores, right = self.scores[counted], self.outcomes[counted] == Outcome.TRUE_POSITIVE
        return *precision_and_recall(scores, right, sum(map(len, self.found_at))), scores

    @property
    def ap(self) -> float:
        """All-point, in percent."""
        return 100 * average_precision(*self.curve[:2])

    @property
    def ap11(self) -> float:
        """11-point, in percent."""
        return 100 * eleven_point_precision(*self.curve[:2])

    def at(self, threshold: float) -> tuple[float, float]:
        """The precision and the recall of what scores at least this."""
        precision, recall, scores = self.curve
        count = int((scores >= threshold).sum())
        return (float(precision[count - 1]), float(recall[count - 1])) if count else (0.0, 0.0)
