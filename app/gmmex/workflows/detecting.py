"""Applying a model to image files, and a part to a project's images."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from gmmex.formats import images as image_files
from gmmex.formats.locating import files_under
from gmmex.records import ImageInfo, short_names
from gmmex.store.project import Project
from gmmex.workflows.photos import photos_of
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError
from gmmex_core.labels import Instance
from gmmex_core.model import Detection, Model
from gmmex_core.parallel import thread_map
from gmmex_core.parts import Match, Part
from gmmex_core.progress import Progress
from gmmex_core.reconstruction.query import Reconstruction


def detect_in_files(
    model: Model, paths: Sequence[Path], top: int, min_score: float, progress: Progress
) -> Iterator[tuple[str, list[Detection] | GmmexError]]:
    """Each image's name, with its detections or with why it could not be read. A folder means its images."""
    for path in paths:
        if not path.exists():
            raise GmmexError(f"{path} does not exist.")
    listed = (files_under(path, image_files.SUFFIXES) if path.is_dir() else [path] for path in paths)
    files = list(dict.fromkeys(file.absolute() for each in listed for file in each))
    if not files:
        raise GmmexError(f"There are no images in {', '.join(map(str, paths))}.")

    def detect(file: Path) -> list[Detection] | GmmexError:
        try:
            image = image_files.decode(image_files.read_bytes(file))
        except GmmexError as error:
            return error
        return model.detect(image, top, min_score)

    names = short_names([file.as_posix() for file in files])
    for done, result in enumerate(zip(names, thread_map(detect, files), strict=True), 1):
        progress.report("Detecting", done / len(files))
        yield result


def reconstruct(
    project: Project, model: Model, image: ImageInfo, boxes: Sequence[Box], progress: Progress
) -> list[Reconstruction]:
    """Boxes of one image, rebuilt from the model's parts."""
    made = model.reconstructor.each(photos_of(project, [image]), [Instance(0, box) for box in boxes], progress)
    return [each for _, each in made]


def best_matches(
    project: Project, part: Part, images: Sequence[ImageInfo], top: int, progress: Progress
) -> Iterator[list[Match]]:
    """A part's best matches so far, after each image. Matches name their images by id."""
    model = Model((part,))
    best: list[Match] = []
    found = thread_map(lambda photo: model.detect(photo, top), photos_of(project, images))
    for done, (image, detections) in enumerate(zip(images, found, strict=True), 1):
        progress.report("Searching", done / len(images))
        best += [Match(image.id, each.box, each.score, each.mirrored) for each in detections]
        best = sorted(best, key=lambda match: -match.score)[:top]
        yield list(best)
