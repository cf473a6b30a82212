"""Taking things out of a project."""

from pathlib import Path

from gmmex.store import images, models
from gmmex.store.project import Project
from gmmex.workflows.photos import photos_of
from gmmex.workflows.selection import training_images
from gmmex.workflows.stored import stored_model
from gmmex_core.atomic import replacing
from gmmex_core.errors import GmmexError
from gmmex_core.model import Model
from gmmex_core.model_file import save_model
from gmmex_core.progress import Progress
from gmmex_core.statistics.background import Background


def check_target(project: Project, path: Path, overwrite: bool) -> None:
    """Before any work is done for a file, see that it may be written."""
    if not path.absolute().parent.is_dir():
        raise GmmexError(f"The folder {path.parent} does not exist.")
    if path.is_dir() or (path.exists() and path.samefile(project.path)):
        raise GmmexError(f"{path} is a folder or the project itself. Choose another name.")
    if path.exists() and not overwrite:
        raise GmmexError(f"{path} exists. Choose another name, or give --overwrite.")


def export_model(project: Project, name: str | None, path: Path, *, overwrite: bool) -> Model:
    """Disabled parts are left out."""
    if path.suffix.lower() != ".npz":
        raise GmmexError(f"A model is exported as an .npz file, which {path.name} is not.")
    check_target(project, path, overwrite)
    with project.reading() as db:
        model, _ = stored_model(db, models.find_model(db, name))
    save_model(model, path)
    return model


def export_background(project: Project, split: str | None, path: Path, progress: Progress, *, overwrite: bool) -> int:
    """Returns how many images the statistics come from."""
    check_target(project, path, overwrite)
    with project.reading() as db:
        chosen = training_images(images.list_images(db), split)
    statistics = Background.estimate(photos_of(project, chosen), 0, progress)
    with replacing(path) as draft, draft.open("wb") as file:
        statistics.save(file)
    return len(chosen)
