"""Writing the sample project."""

import io
from pathlib import Path

from gmmex.formats.images import ImageFileContents, inspect
from gmmex.formats.reading import Label
from gmmex.records import ExemplarBox, ObjectBox
from gmmex.store import images, labels
from gmmex.store.categories import ensure_category
from gmmex.store.project import new_project
from gmmex.workflows.sample import scenes
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

SCENES = 60
_HELD_OUT_FROM = 44


def create_sample(path: Path, progress: Progress) -> None:
    """Write the sample: labelled composites in a train and a test split, with three exemplars drawn."""
    if path.exists():
        raise GmmexError(f"{path} exists. Choose another name for the sample project.")

    def render(number: int) -> tuple[ImageFileContents, list[Label]]:
        picture, found = scenes.scene(number)
        picture.save(file := io.BytesIO(), "JPEG", quality=90)
        return inspect(file.getvalue()), found

    with new_project(path) as project, project.writing() as db:
        ids = {
            subject.name: ensure_category(db, subject.name, subject.keypoints).id
            for subject in (scenes.CAT, scenes.CUP)
        }
        for number, (file, found) in enumerate(thread_map(render, range(SCENES), uses_blas=False)):
            progress.report("Making the sample", number / SCENES)
            name = f"composite-{number + 1:02}.jpg"
            image = images.add_image(db, name, file.digest, file.data, file.thumbnail, file.size)
            images.update_image(db, image, split="train" if number < _HELD_OUT_FROM else "test", finished=True)
            labels.add_shapes(
                db, [ObjectBox(None, image, ids[label.category], label.box, label.keypoints) for label in found]
            )
            if number < 3:
                labels.add_shapes(db, [ExemplarBox(None, image, ids["cat"], _exemplar(number, found[0]))])


def _exemplar(number: int, cat: Label) -> boxes.Box:
    """Return the box of one of the sample's three exemplars on a cat: an eye, the nose, or both eyes."""
    points = {point.name: (point.x, point.y) for point in cat.keypoints}
    size = boxes.size(cat.box)
    between = boxes.centre((*points["left_eye"], *points["right_eye"]))
    middle, width, height = [
        (points["right_eye"], 0.36, 0.36),
        (points["nose"], 0.34, 0.34),
        (between, 0.8, 0.34),
    ][number]
    x0, y0, x1, y1 = (float(round(value)) for value in boxes.around(*middle, width * size, height * size))
    return x0, y0, x1, y1
