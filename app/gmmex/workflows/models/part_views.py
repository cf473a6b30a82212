"""What a model's parts do on a project's images: best matches, heat maps, and the objects that they rebuild."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.models.drawing import draw_heat_map
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance
from gmmex_core.model import Model
from gmmex_core.parts.part import Part
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction
from gmmex_core.parts.responses import response_map
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import WindowMatch

# In background standard deviations. Clutter reaches 4 to 6, so an image without the part stays cool.
_COLD_SCORE, _LEAST_HOT_SCORE = 2.0, 8.0
_HEAT_MAP_SIDE = 1400


@dataclass(frozen=True)
class PartHeatMap:
    """A part's scores, drawn over an image."""

    picture: np.ndarray  # uint8 RGB
    best_score: float
    cold: float  # the scores at the two ends of its colours
    hot: float


def heat_map(project: Project, part: Part, image: ImageInfo) -> PartHeatMap:
    """Draw a part's score at every place of an image."""
    (photo,) = photos_of(project, [image])
    scores = response_map(part, photo)
    best = float(scores.max())
    hot = max(best, _LEAST_HOT_SCORE)
    picture = draw_heat_map(photo.load(), (scores - _COLD_SCORE) / (hot - _COLD_SCORE), _HEAT_MAP_SIDE)
    return PartHeatMap(picture, best, _COLD_SCORE, hot)


def reconstruct(
    project: Project, model: Model, image: ImageInfo, boxes: Sequence[Box], progress: Progress
) -> list[Reconstruction]:
    """Rebuild some boxes of one image from the pictures of a model's parts."""
    made = model.reconstructor.reconstruct_objects(
        photos_of(project, [image]), [Instance(0, box) for box in boxes], progress
    )
    return [reconstruction for _, reconstruction in made]


def best_matches(
    project: Project, part: Part, images: Sequence[ImageInfo], top: int, progress: Progress
) -> Iterator[list[WindowMatch]]:
    """Yield a part's best matches so far, after each image that is searched. Matches name images by id."""
    model = Model((part,))
    best: list[WindowMatch] = []
    found = thread_map(lambda photo: model.matches(photo, top), photos_of(project, images))
    for done, (image, detections) in enumerate(zip(images, found, strict=True), 1):
        progress.report("Searching", done / len(images))
        best += [WindowMatch(image.id, detection.box, detection.score, detection.mirrored) for detection in detections]
        best = sorted(best, key=lambda match: -match.score)[:top]
        yield list(best)
