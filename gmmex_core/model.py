"""A model: parts that can be applied to any image."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.detection.matcher import Matcher
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.parts import Part
from gmmex_core.settings import Settings


@dataclass(frozen=True)
class Detection:
    box: Box  # cut to the image
    score: float  # in background standard deviations
    part: int  # its index in the model
    mirrored: bool


@dataclass(frozen=True)
class Model:
    parts: tuple[Part, ...]
    category: str = "object"
    settings: Settings = field(default_factory=Settings)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.parts)

    def detect(self, image: np.ndarray | Photo, top: int = 100, min_score: float = -math.inf) -> list[Detection]:
        """The best matches of all the parts in a uint8 image, best first.

        Each part is sought at many sizes and mirrored, and its overlapping matches are suppressed.
        """
        if top < 1 or math.isnan(min_score):
            raise GmmexError("top must be at least 1, and min_score must be a number.")
        photo = image if isinstance(image, Photo) else Photo.of(image)
        return [
            Detection(
                boxes.intersection(tuple(hit["box"].tolist()), photo.box),
                float(hit["score"]),
                part,
                bool(hit["mirrored"]),
            )
            for part, hit in self._matcher.best(photo, top, min_score)
        ]
