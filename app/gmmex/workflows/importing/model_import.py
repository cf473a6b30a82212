"""Bringing an exported model into a project."""

from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from gmmex.formats.models import ModelFile
from gmmex.formats.reading import clean_name
from gmmex.records import DEFAULT_CATEGORY, ModelInfo, Origin
from gmmex.store import models, parts
from gmmex.store.categories import ensure_category
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex_core.errors import GmmexError


def import_model(project: Project, file: ModelFile, name: str | None = None) -> tuple[str, str]:
    """Add an exported model to a project. No model is replaced, and none is added twice.

    Returns its name in the project, and a sentence on what happened.
    """
    members = file.model.models
    categories = [clean_name(member.category) or DEFAULT_CATEGORY for member in members]
    if len(set(categories)) < len(categories):
        raise GmmexError(f"{file.name} has two detectors for one category.")

    def names_under(stem: str) -> list[str]:
        return [stem] if len(members) == 1 else [f"{stem}/{category}" for category in categories]

    with project.writing() as db:
        listed = models.list_models(db)
        wanted = clean_name(name or Path(file.name).stem) or "model"
        twins = [stored for stored in listed if stored.origin and stored.origin.digest == file.digest]
        if len(twins) >= len(members) and (name is None or wanted in models.names_of(twins)):
            known = wanted if name else models.names_of(twins)[0]
            return known, f"The project has {file.name} already, as '{known}'."
        taken = {text for stored in listed for text in (stored.name, stored.set_name)}
        stems = (wanted if number == 1 else f"{wanted} ({number})" for number in count(1))
        stem = next(candidate for candidate in stems if taken.isdisjoint([candidate, *names_under(candidate)]))
        if name and stem != wanted:
            raise GmmexError(f"There is a model '{wanted}' already. Choose another name.")
        for model, own, category in zip(members, names_under(stem), categories, strict=True):
            info = ModelInfo(
                own,
                ensure_category(db, category, map(clean_name, model.locator.names) if model.locator else ()),
                model.settings,
                None,
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                detector=model.detector.method if model.detector else None,
                set_name=None if own == stem else stem,
                origin=Origin(file.name, file.digest, model.trained_on),
            )
            parts.add_parts(db, model_id := models.put_model(db, info), model.parts)
            parts.set_arrays(db, model_id, model.arrays())
    return stem, f"Imported the model '{stem}', with {counted(sum(len(member.parts) for member in members), 'part')}."
