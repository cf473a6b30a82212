"""A model: parts that can be applied to any image."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.detection.locator import SCOPE, Locator, Placed
from gmmex_core.detection.matcher import Matcher
from gmmex_core.detection.within import PartSearch
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Instance
from gmmex_core.parts import Part
from gmmex_core.progress import Progress
from gmmex_core.reconstruction.query import Reconstruction, Reconstructor
from gmmex_core.settings import Settings


@dataclass(frozen=True)
class Detection:
    box: Box  # cut to the image
    score: float  # in background standard deviations
    part: int  # its index in the model
    mirrored: bool


def _photo(image: np.ndarray | Photo) -> Photo:
    return image if isinstance(image, Photo) else Photo.of(image)


@dataclass(frozen=True)
class Model:
    parts: tuple[Part, ...]
    category: str = "object"
    settings: Settings = field(default_factory=Settings)
    locator: Locator | None = None  # if it was trained on objects with keypoints

    def keeping(self, indices: Sequence[int]) -> "Model":
        """The model with only these parts."""
        if not len(indices):
            raise GmmexError("Every part of the model is disabled or left out.")
        locator = replace(self.locator, votes=self.locator.votes[list(indices)]) if self.locator else None
        return replace(self, parts=tuple(self.parts[index] for index in indices), locator=locator)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.parts)

    @cached_property
    def _voters(self) -> PartSearch:
        return PartSearch(self.parts, SCOPE)

    @cached_property
    def reconstructor(self) -> Reconstructor:
        return Reconstructor(self.parts)

    def detect(self, image: np.ndarray | Photo, top: int = 100, min_score: float = -math.inf) -> list[Detection]:
        """The best matches of all the parts in a uint8 image, best first.

        Each part is sought at many sizes and mirrored, and its overlapping matches are suppressed.
        """
        if top < 1 or math.isnan(min_score):
            raise GmmexError("top must be at least 1, and min_score must be a number.")
        photo = _photo(image)
        return [
            Detection(
                boxes.intersection(tuple(hit["box"].tolist()), photo.box),
                float(hit["score"]),
                part,
                bool(hit["mirrored"]),
            )
            for part, hit in self._matcher.best(photo, top, min_score)
        ]

    def keypoints(self, image: np.ndarray | Photo, box: Box) -> dict[str, Placed]:
        """Every named keypoint of the object in this box."""
        return dict(self.keypoints_of([_photo(image)], [Instance(0, boxes.checked(box))], Progress()))[0]

    def keypoints_of(
        self, photos: Sequence[Photo], instances: Sequence[Instance], progress: Progress
    ) -> Iterator[tuple[int, dict[str, Placed]]]:
        """Each object's index, with its keypoints."""
        if self.locator is None:
            raise GmmexError("This model places no keypoints: it needs parts in object boxes that have keypoints.")
        for index, hits in self._voters.each(photos, instances, progress, "Placing keypoints"):
            yield index, self.locator.place(hits, instances[index].box)

    def reconstruct(self, image: np.ndarray | Photo, box: Box) -> Reconstruction:
        """The object in this box, rebuilt from the parts' pictures."""
        return dict(self.reconstructor.each([_photo(image)], [Instance(0, boxes.checked(box))], Progress()))[0]
