"""Taking things out of a project."""

from dataclasses import replace
from pathlib import Path

import gmmex_core
from gmmex.store import images, models
from gmmex.store.project import Project
from gmmex.workflows.photos import photos_of
from gmmex.workflows.selection import fingerprints, training_images
from gmmex.workflows.stored import stored_model
from gmmex.workflows.targets import check_targets
from gmmex_core.atomic import replacing
from gmmex_core.errors import GmmexError
from gmmex_core.model import ModelSet
from gmmex_core.progress import Progress
from gmmex_core.statistics.background import Background


def export_model(project: Project, name: str | None, path: Path, *, overwrite: bool) -> int:
    """A model or a set, without disabled parts, as the suffix says. Returns how many parts were written."""
    if (suffix := path.suffix.lower()) not in (".npz", ".onnx"):
        advice = " An HTML page is made by `gmmex report`." * (suffix == ".html")
        raise GmmexError(f"A model is exported as an .npz or an .onnx file, and {path.name} is neither.{advice}")
    check_targets([path], [project.path], overwrite)
    with project.reading() as db:
        every = images.list_images(db)
        found = tuple(
            replace(stored_model(db, info)[0], trained_on=fingerprints(every, info))
            for info in models.find_models(db, name)
        )
    save = gmmex_core.save_model if suffix == ".npz" else gmmex_core.save_onnx
    save(found[0] if len(found) == 1 else ModelSet(found), path)
    return sum(len(each.parts) for each in found)


def export_background(project: Project, split: str | None, path: Path, progress: Progress, *, overwrite: bool) -> int:
    """Returns how many images the statistics come from."""
    check_targets([path], [project.path], overwrite)
    with project.reading() as db:
        chosen = training_images(images.list_images(db), split)
    statistics = Background.estimate(photos_of(project, chosen), 0, progress)
    with replacing(path) as draft, draft.open("wb") as file:
        statistics.save(file)
    return len(chosen)
