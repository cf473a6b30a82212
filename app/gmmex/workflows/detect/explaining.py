"""Applying models to a project's images, to show what they do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.detector.detector import MIN_PROBABILITY
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.model import Detection, Model
from gmmex_core.parts.part import Part
from gmmex_core.runtime.progress import Progress

_MAX_CONTRIBUTIONS = 4


def detect_objects(project: Project, models: Sequence[Model], image: ImageInfo, progress: Progress) -> list[Detection]:
    """Down to a score of a hundredth, best first, and without keypoints."""
    (photo,), found = photos_of(project, [image]), []
    for model in models:
        progress.check()
        found += replace(model, locator=None).detect(photo, min_score=MIN_PROBABILITY)
    return sorted(found, key=lambda each: -each.score)


@dataclass(frozen=True)
class PartContribution:
    number: int  # of the part in the project
    part: Part
    share: float
    box: Box
    mirrored: bool


@dataclass(frozen=True, eq=False)
class Explanation:
    parts: list[PartContribution]  # those that gave most
    picture: np.ndarray  # the box, reconstructed
    keypoints: dict[str, PlacedKeypoint]


def explain(
    project: Project, model: Model, numbers: Sequence[int], image: ImageInfo, detection: Detection
) -> Explanation:
    (photo,) = photos_of(project, [image])
    reasons = [
        PartContribution(numbers[c.part], model.parts[c.part], c.share, c.box, c.mirrored)
        for c in model.explain(photo, detection)[:_MAX_CONTRIBUTIONS]
    ]
    if not any(part.anchor for part in model.parts):
        return Explanation(reasons, np.zeros((1, 1)), {})
    made = model.reconstruct(photo, detection.box)
    return Explanation(
        reasons, made.within(made.picture), model.keypoints(photo, detection.box) if model.locator else {}
    )
