"""Loading a model that a project holds, as the engine's `Model`."""

from gmmex.records import ModelInfo
from gmmex.store import parts
from gmmex.store.project import Connection, Project
from gmmex_core.detector.detector import Detector
from gmmex_core.keypoints.locator import KeypointLocator
from gmmex_core.model import Model


def load_stored_model(db: Connection, info: ModelInfo) -> tuple[Model, list[int]]:
    """Load a model without its disabled parts. Returns it, and the number that each of its parts has in the project."""
    arrays = parts.get_arrays(db, info.id)
    whole = Model(
        tuple(parts.list_parts(db, info.id)),
        info.category.name,
        info.settings,
        KeypointLocator.of(arrays),
        Detector.of(arrays, info.category.name),
    )
    kept = sorted(set(range(len(whole.parts))) - parts.disabled_parts(db, info.id))
    return whole.keeping(kept), kept


def load_project_model(project: Project, info: ModelInfo) -> tuple[Model, list[int]]:
    """Load a model as `load_stored_model` does, in a transaction of its own."""
    with project.reading() as db:
        return load_stored_model(db, info)
