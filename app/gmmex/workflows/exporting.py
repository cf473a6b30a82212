"""Taking a model out of a project."""

from pathlib import Path

from gmmex.store import models, parts
from gmmex.store.project import Project
from gmmex_core.errors import GmmexError
from gmmex_core.model import Model
from gmmex_core.model_file import save_model


def stored_model(project: Project, name: str | None) -> Model:
    with project.reading() as db:
        info = models.find_model(db, name)
        return Model(tuple(parts.list_parts(db, info.id)), info.category.name, info.settings)


def export_model(project: Project, name: str | None, path: Path, *, overwrite: bool) -> Model:
    if path.suffix.lower() != ".npz":
        raise GmmexError(f"A model is exported as an .npz file, which {path.name} is not.")
    if not path.absolute().parent.is_dir():
        raise GmmexError(f"The folder {path.parent} does not exist.")
    if path.exists() and (not overwrite or path.samefile(project.path)):
        raise GmmexError(f"{path} exists. Choose another name, or give --overwrite.")
    model = stored_model(project, name)
    save_model(model, path)
    return model
