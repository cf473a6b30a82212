"""A project's models: what made each, and how many parts it has. `parts` reads and writes those."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, func, insert, select, update

from gmmex.records import Category
from gmmex.store.categories import list_categories
from gmmex.store.removal import list_removed_images
from gmmex.store.schema import models, parts
from gmmex.wording import counted
from gmmex_core.errors import GmmexError
from gmmex_core.settings import Settings


@dataclass(frozen=True)
class Origin:
    """The file that a model was imported from."""

    name: str
    digest: str
    trained_on: Sequence[str] | None  # as the engine's models have it


@dataclass(frozen=True)
class ModelInfo:
    name: str
    category: Category
    settings: Settings
    split: str | None  # as it was asked for
    image_ids: tuple[int, ...] = ()  # every image that reached the model
    objects_digest: str = ""
    exemplars_digest: str = ""  # empty unless it was trained on the drawn exemplars
    created: str = ""  # ISO 8601, in UTC
    solve_seconds: float = 0.0
    total_seconds: float = 0.0
    detector: str | None = None  # its method, if it has one
    set_name: str | None = None  # shared by models that were trained together, one for each category
    origin: Origin | None = None
    part_count: int = 0
    id: int = 0  # until it is stored
    removed_digests: frozenset[str] = frozenset()  # of the training images that were removed, and of their exports

    def describe(self) -> str:
        trained = f"trained by {self.settings.method} on {counted(len(self.image_ids), 'image')}"
        made = f"imported from {self.origin.name}" if self.origin else trained
        detector = f", with a '{self.detector}' detector" * bool(self.detector)
        return f"{counted(self.part_count, 'part')} of {self.category.name}, {made}{detector}"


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
    """Oldest first."""
    count = select(func.count()).where(parts.c.model_id == models.c.id).scalar_subquery()
    query, known = select(models, count.label("parts")), {each.id: each for each in list_categories(db)}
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
    """The model of this name, or those of the set. With no name, the project's only model or set."""
    listed = list_models(db)
    names = names_of(listed)
    name = names[0] if name is None and len(names) == 1 else name
    if name is not None and (found := [model for model in listed if name in (model.name, model.set_name)]):
        return found
    if not names:
        raise GmmexError("The project has no models yet.")
    problem = "Name one with --model" if name is None else f"There is no model '{name}'"
    raise GmmexError(f"{problem}. The project has: {', '.join(names)}.")


def names_of(listed: Sequence[ModelInfo]) -> list[str]:
    """A set counts once."""
    return list(dict.fromkeys(model.set_name or model.name for model in listed))


def find_model(db: Connection, name: str | None) -> ModelInfo:
    first, *others = found = find_models(db, name)
    if others:
        raise GmmexError(
            f"'{first.set_name}' has a model for each category. Name one: {', '.join(each.name for each in found)}."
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
    for model_id, name in sets.items():
        db.execute(update(models).where(models.c.id == model_id), {"set_name": name})


def delete_models(db: Connection, names: Sequence[str]) -> None:
    db.execute(delete(models).where(models.c.name.in_(names)))
