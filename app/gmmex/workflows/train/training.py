"""Training models from a project, or adding to one, and storing them there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex.store import images, models, parts
from gmmex.store.categories import ensure_category
from gmmex.store.models import ModelInfo
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset import selection
from gmmex.workflows.train.one_category import TrainedCategory, train_category
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.limits import FEWEST_TO_DETECT
from gmmex_core.parts.part import Part
from gmmex_core.parts.training import TrainingCallbacks
from gmmex_core.runtime.progress import Progress


@dataclass(frozen=True)
class TrainingOutcome:
    categories: list[TrainedCategory]  # as they were stored; none if it was stopped before any part was finished
    notes: list[str]

    @property
    def model(self) -> ModelInfo | None:
        return self.categories[0].model if self.categories else None

    @property
    def name(self) -> str | None:
        """Of the model, or of the set if there are several."""
        return (self.model.set_name if len(self.categories) > 1 else self.model.name) if self.model else None

    @property
    def parts(self) -> list[Part]:
        """The new ones. Their matches name images by id."""
        return [part for each in self.categories for part in each.parts]

    @property
    def solve_seconds(self) -> float:
        return sum(each.solve_seconds for each in self.categories)


def train(
    project: Project, request: TrainRequest, progress: Progress, watcher: TrainingCallbacks | None = None
) -> TrainingOutcome:
    """Train from the labels as they are now. What is new takes the place of any model of its name once it is whole."""
    notes: list[str] = []
    categories = _categories(project, request, notes) if request.for_every_category else [request.category]
    built: list[TrainedCategory] = []
    failed, several = set[str | None](), len(categories) > 1
    for done, category in enumerate(categories):
        own: list[str] = []
        step = progress.span(done / len(categories), (done + 1) / len(categories))
        relay = (watcher or TrainingCallbacks()).counting_from(sum(len(each.parts) for each in built))
        try:
            made = train_category(
                project, replace(request, category=category), step.about(str(category)) if several else step, relay, own
            )
        except GmmexError as error:
            failed.add(category)
            if len(failed) == len(categories):
                raise
            made, own = None, [f"It was not trained. {error}"]
        notes += [f"{category}: {note}" if several else note for note in own]
        built += [made] if made and (made.model.detector or not built) else []
        if progress.stop.is_set():
            break
    if not built:
        return TrainingOutcome([], ["Stopped before anything was finished."])
    whole = sum(each.whole for each in built)
    if (stopped := whole + len(failed) < len(categories)) and several:
        notes.append(f"Stopped with {whole} of {len(categories)} categories finished.")
    with project.writing() as db:
        name, set_name = _make_room(db, built[0].model, stopped, failed if several else None, notes)
        return TrainingOutcome([_store(db, each, name, set_name) for each in built], notes)


def _categories(project: Project, request: TrainRequest, notes: list[str]) -> Sequence[str | None]:
    """Those with enough boxes for a detector. If none has, the one with most, whose training will say so."""
    with project.reading() as db:
        chosen = {image.id for image in selection.training_images(images.list_images(db), request.split)}
        counts = selection.usable_counts(db, chosen)
    if not counts:
        raise GmmexError(
            f"A detector needs at least {FEWEST_TO_DETECT} object boxes, and the training images have none."
        )
    enough = sorted(name for name, count in counts.items() if count >= FEWEST_TO_DETECT)
    if few := sorted(counts.keys() - enough):
        notes.append(f"Left out, with fewer than {FEWEST_TO_DETECT} boxes: {', '.join(few)}.")
    return enough or [max(counts, key=counts.__getitem__)]


def _make_room(
    db: Connection, first: ModelInfo, stopped: bool, spared: set[str | None] | None, notes: list[str]
) -> tuple[str, str | None]:
    """Delete what is replaced. Returns the new name, and that of the set to join, if any.

    `spared` is None unless every category was trained; then it holds those whose old models are to stay.
    """
    listed, name = models.list_models(db), first.name
    if first.id:
        if not any((now.id, now.part_count) == (first.id, first.part_count) for now in listed):
            raise GmmexError(f"'{name}' was changed or deleted while it was being added to.")
        return name, first.set_name
    while stopped and any(name in (now.name, now.set_name) for now in listed):
        name = f"{name} (stopped)"
    members = [now for now in listed if now.set_name == name]
    if first.detector and spared is None:  # one member of a set is trained again, under either name
        same = (now.set_name for now in listed if (now.name, now.category.id) == (name, first.category.id))
        return name, name if members else next(same, None)
    if members and not first.detector:
        notes.append(f"It replaces the set of that name: {', '.join(now.name for now in members)}.")
    models.delete_models(db, [name, *(now.name for now in members if now.category.name not in (spared or ()))])
    return name, name if first.detector else None


def _store(db: Connection, built: TrainedCategory, name: str, set_name: str | None) -> TrainedCategory:
    category = ensure_category(db, built.model.category.name)
    model = replace(
        built.model, name=f"{name}/{category.name}" if name == set_name else name, set_name=set_name, category=category
    )
    model = replace(model, id=models.put_model(db, model), part_count=model.part_count + len(built.parts))
    if built.parts:
        parts.add_parts(db, model.id, built.parts)
    parts.set_arrays(db, model.id, built.arrays)
    return replace(built, model=model)
