"""Applying models to a project's images, to show what they do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.photos import photos_of
from gmmex_core.detector.detector import MIN_PROBABILITY
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.labels import Instance
from gmmex_core.model import Detection, Model
from gmmex_core.parts.part import Part
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import Match

_REASONS = 4


def reconstruct(
    project: Project, model: Model, image: ImageInfo, boxes: Sequence[Box], progress: Progress
) -> list[Reconstruction]:
    """Boxes of one image, rebuilt from the model's parts."""
    made = model.reconstructor.each(photos_of(project, [image]), [Instance(0, box) for box in boxes], progress)
    return [each for _, each in made]


def objects_in(project: Project, models: Sequence[Model], image: ImageInfo, progress: Progress) -> list[Detection]:
    """Down to a score of a hundredth, best first, and without keypoints."""
    (photo,), found = photos_of(project, [image]), []
    for model in models:
        progress.check()
        found += replace(model, locator=None).detect(photo, min_score=MIN_PROBABILITY)
    return sorted(found, key=lambda each: -each.score)


@dataclass(frozen=True)
class Reason:
    number: int  # of the part in the project
    part: Part
    share: float
    box: Box
    mirrored: bool


@dataclass(frozen=True, eq=False)
class Explanation:
    parts: list[Reason]  # those that gave most
    picture: np.ndarray  # the box, reconstructed
    keypoints: dict[str, PlacedKeypoint]


def explain(
    project: Project, model: Model, numbers: Sequence[int], image: ImageInfo, detection: Detection
) -> Explanation:
    (photo,) = photos_of(project, [image])
    reasons = [
        Reason(numbers[c.part], model.parts[c.part], c.share, c.box, c.mirrored)
        for c in model.explain(photo, detection)[:_REASONS]
    ]
    if not any(part.anchor for part in model.parts):
        return Explanation(reasons, np.zeros((1, 1)), {})
    made = model.reconstruct(photo, detection.box)
    return Explanation(
        reasons, made.within(made.picture), model.keypoints(photo, detection.box) if model.locator else {}
    )


def best_matches(
    project: Project, part: Part, images: Sequence[ImageInfo], top: int, progress: Progress
) -> Iterator[list[Match]]:
    """A part's best matches so far, after each image. Matches name their images by id."""
    model = Model((part,))
    best: list[Match] = []
    found = thread_map(lambda photo: model.matches(photo, top), photos_of(project, images))
    for done, (image, detections) in enumerate(zip(images, found, strict=True), 1):
        progress.report("Searching", done / len(images))
        best += [Match(image.id, each.box, each.score, each.mirrored) for each in detections]
        best = sorted(best, key=lambda match: -match.score)[:top]
        yield list(best)
