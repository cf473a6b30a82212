"""Listing, naming and deleting a project's models, and disabling their parts."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from gmmex.records import ModelInfo
from gmmex.store import models, parts
from gmmex.store.project import Project
from gmmex.workflows.dataset.selection import labels_have_changed
from gmmex_core.parts.part import Part


class ModelChoice(NamedTuple):
    """All of a project's models, and the chosen one with its parts."""

    models: list[ModelInfo]
    model: ModelInfo | None  # None if the project has none
    parts: list[Part]
    disabled: set[int]  # the numbers of the disabled parts


def read_models(project: Project) -> list[ModelInfo]:
    """Read the descriptions of all models, the oldest first."""
    with project.reading() as db:
        return models.list_models(db)


def choose_model(project: Project, name: str | None) -> ModelChoice:
    """Read the model of this name, or the first of the set of this name, or else the newest."""
    with project.reading() as db:
        listed = models.list_models(db)
        named = (model for model in listed if name in (model.name, model.set_name or model.name))
        chosen = next(named, listed[-1] if listed else None)
        if chosen is None:
            return ModelChoice(listed, None, [], set())
        return ModelChoice(listed, chosen, parts.list_parts(db, chosen.id), parts.disabled_parts(db, chosen.id))


def free_model_name(listed: Sequence[ModelInfo], stem: str) -> str:
    """Return the first of "stem 1", "stem 2" and so on that no model or set has."""
    taken = {name for model in listed for name in (model.name, model.set_name)}
    return next(name for number in count(1) if (name := f"{stem} {number}") not in taken)


def is_out_of_date(project: Project, model: ModelInfo) -> bool:
    """Return whether the labels have changed since a model was trained."""
    with project.reading() as db:
        return labels_have_changed(db, model)


def set_parts_enabled(project: Project, model: ModelInfo, part_numbers: Sequence[int], enabled: bool) -> None:
    """Enable or disable some of a model's parts."""
    with project.writing() as db:
        parts.set_enabled(db, model.id, part_numbers, enabled)


def delete_model(project: Project, model: ModelInfo) -> None:
    """Delete a model with its parts. This cannot be undone."""
    with project.writing() as db:
        models.delete_models(db, [model.name])
