"""A project's models: what each was trained on, and how. Their weights are in `parts`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from sqlalchemy import Connection, delete, func, insert, select, update

from gmmex.errors import AmbiguousModel
from gmmex.records import ModelInfo, Origin
from gmmex.store.categories import list_categories
from gmmex.store.removal import list_removed_images
from gmmex.store.schema import models, parts
from gmmex_core.errors import GmmexError
from gmmex_core.settings import Settings

_PLAIN = (
    "name",
    "split",
    "objects_digest",
    "exemplars_digest",
    "created",
    "solve_seconds",
    "total_seconds",
    "detector",
    "set_name",
)


def list_models(db: Connection) -> list[ModelInfo]:
    """Return all models, the oldest first."""
    count = select(func.count()).where(parts.c.model_id == models.c.id).scalar_subquery()
    query = select(models, count.label("parts"))
    known = {category.id: category for category in list_categories(db)}
    removed = {image.id: (image.digest, *(image.exported_digests or ())) for image in list_removed_images(db)}
    return [
        ModelInfo(
            category=known[row.category_id],
            settings=Settings(**row.settings),
            image_ids=tuple(row.image_ids),
            origin=row.origin and Origin(**row.origin),
            part_count=row.parts,
            id=row.id,
            removed_digests=frozenset(digest for image in row.image_ids for digest in removed.get(image, ())),
            **{name: getattr(row, name) for name in _PLAIN},
        )
        for row in db.execute(query.order_by(models.c.id))
    ]


def find_models(db: Connection, name: str | None) -> list[ModelInfo]:
    """Return the model of this name, or the models of the set. With no name, the project's only model or set."""
    listed = list_models(db)
    names = names_of(listed)
    name = names[0] if name is None and len(names) == 1 else name
    if name is not None and (found := [model for model in listed if name in (model.name, model.set_name)]):
        return found
    if not names:
        raise GmmexError("The project has no models yet.")
    if name is None:
        raise AmbiguousModel(names)
    raise GmmexError(f"There is no model '{name}'. The project has: {', '.join(names)}.")


def names_of(listed: Sequence[ModelInfo]) -> list[str]:
    """Return the names of some models, with a set's name once in place of its members'."""
    return list(dict.fromkeys(model.set_name or model.name for model in listed))


def find_model(db: Connection, name: str | None) -> ModelInfo:
    """Return the one model that a name means. Raises `GmmexError` if it means a set, or nothing."""
    first, *others = found = find_models(db, name)
    if others:
        raise GmmexError(
            f"'{first.set_name}' has a model for each category. Name one: {', '.join(model.name for model in found)}."
        )
    return first


def put_model(db: Connection, model: ModelInfo) -> int:
    """Update a stored model, or store a new one in place of any of its name. Returns its id."""
    row = {name: getattr(model, name) for name in _PLAIN}
    row |= {
        "category_id": model.category.id,
        "settings": asdict(model.settings),
        "image_ids": model.image_ids,
        "origin": model.origin and asdict(model.origin),
    }
    if model.id:
        db.execute(update(models).where(models.c.id == model.id), row)
        return model.id
    delete_models(db, [model.name])
    return db.execute(insert(models), row).lastrowid


def place_in_sets(db: Connection, sets: Mapping[int, str | None]) -> None:
    """Set the name of the set that each model belongs to, by model id. None takes it out of its set."""
    for model_id, name in sets.items():
        db.execute(update(models).where(models.c.id == model_id), {"set_name": name})


def delete_models(db: Connection, names: Sequence[str]) -> None:
    db.execute(delete(models).where(models.c.name.in_(names)))
