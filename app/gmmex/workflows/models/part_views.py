"""What a model's parts do on a project's images: their best matches, and the objects that they rebuild."""

from collections.abc import Iterator, Sequence

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance
from gmmex_core.model import Model
from gmmex_core.parts.part import Part
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import WindowMatch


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
