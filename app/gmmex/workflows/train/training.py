"""Training models from a project, or adding to one, and storing them there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex.records import ModelInfo
from gmmex.store import images, models, parts
from gmmex.store.categories import ensure_category
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset import selection
from gmmex.workflows.train.checks import categories_for_detector
from gmmex.workflows.train.one_category import TrainedCategory, train_category
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import choose_features
from gmmex_core.parts.part import Part
from gmmex_core.parts.training import TrainingCallbacks
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import detector_method


@dataclass(frozen=True)
class TrainingOutcome:
    """The models that a training run stored, with notes for the user."""

    categories: list[TrainedCategory]  # as they were stored; none if it was stopped before any part was finished
    notes: list[str]

    @property
    def model(self) -> ModelInfo | None:
        return self.categories[0].model if self.categories else None

    @property
    def name(self) -> str | None:
        """The name of the model, or of the set if there are several."""
        return (self.model.set_name if len(self.categories) > 1 else self.model.name) if self.model else None

    @property
    def parts(self) -> list[Part]:
        """The new parts of all categories. Their matches name images by id."""
        return [part for category in self.categories for part in category.parts]

    @property
    def solve_seconds(self) -> float:
        return sum(category.solve_seconds for category in self.categories)


def train(
    project: Project, request: TrainRequest, progress: Progress, callbacks: TrainingCallbacks | None = None
) -> TrainingOutcome:
    """Train a model, or one for each category, from the labels as they are now, and store the result.

    A model of the same name is replaced only by one that is complete. One that was stopped gets another name.
    """
    notes: list[str] = []
    categories = _categories(project, request, notes) if request.for_every_category else [request.category]
    several = len(categories) > 1
    if several and request.detector == detector_method(True):  # so that a failed download is tried and noted once
        features, note = choose_features(request.features, progress.span(0, 0))
        request = replace(request, features=features)
        notes += [note] if note else []
    trained: list[TrainedCategory] = []
    failed: set[str | None] = set()
    for done, category in enumerate(categories):
        own_notes: list[str] = []
        step = progress.span(done / len(categories), (done + 1) / len(categories))
        if several:
            step = step.about(str(category))
        own_callbacks = (callbacks or TrainingCallbacks()).counting_from(sum(len(earlier.parts) for earlier in trained))
        try:
            result = train_category(project, replace(request, category=category), step, own_callbacks, own_notes)
        except GmmexError as error:
            failed.add(category)
            if len(failed) == len(categories):
                raise
            result = None
            own_notes = [f"It was not trained. {error}"]
        notes += [f"{category}: {note}" if several else note for note in own_notes]
        if result and (result.model.detector or not trained):  # every member of a set must have a detector
            trained.append(result)
        if progress.stop.is_set():
            break
    if not trained:
        return TrainingOutcome([], ["Stopped before anything was finished."])
    complete = sum(result.complete for result in trained)
    stopped = complete + len(failed) < len(categories)
    if stopped and several:
        notes.append(f"Stopped with {complete} of {len(categories)} categories finished.")
    with project.writing() as db:
        name, set_name = _make_room(db, trained[0].model, stopped, failed if several else None, notes)
        return TrainingOutcome([_store(db, result, name, set_name) for result in trained], notes)


def _categories(project: Project, request: TrainRequest, notes: list[str]) -> Sequence[str | None]:
    """Return the categories that have enough boxes for a detector, and add a note on those that have not."""
    with project.reading() as db:
        chosen = {image.id for image in selection.training_images(images.list_images(db), request.split)}
        counts = selection.usable_counts(db, chosen)
    enough = categories_for_detector(counts, request.detector or "")
    if few := sorted(counts.keys() - enough):
        notes.append(f"Left out, with too few boxes: {', '.join(few)}.")
    return enough


def _make_room(
    db: Connection, first: ModelInfo, stopped: bool, spared: set[str | None] | None, notes: list[str]
) -> tuple[str, str | None]:
    """Delete the models that new ones replace. Returns the new name, and that of the set to join, if any.

    `spared` is None unless every category was trained; then it holds those whose old models are to stay.
    """
    listed = models.list_models(db)
    name = first.name
    if first.id:
        if not any((now.id, now.part_count) == (first.id, first.part_count) for now in listed):
            raise GmmexError(f"'{name}' was changed or deleted while it was being added to.")
        return name, first.set_name
    while stopped and any(name in (now.name, now.set_name) for now in listed):
        name = f"{name} (stopped)"
    members = [now for now in listed if now.set_name == name]
    if first.detector and spared is None:  # one member of a set is trained again, under either name
        models.delete_models(db, [now.name for now in members if now.category.id == first.category.id])
        same = (now.set_name for now in listed if (now.name, now.category.id) == (name, first.category.id))
        return name, name if members else next(same, None)
    if members and not first.detector:
        notes.append(f"It replaces the set of that name: {', '.join(now.name for now in members)}.")
    models.delete_models(db, [name, *(now.name for now in members if now.category.name not in (spared or ()))])
    return name, name if first.detector else None


def _store(db: Connection, trained: TrainedCategory, name: str, set_name: str | None) -> TrainedCategory:
    """Store one category's model, and return it with its final name and id."""
    category = ensure_category(db, trained.model.category.name)
    model = replace(
        trained.model,
        name=f"{name}/{category.name}" if name == set_name else name,
        set_name=set_name,
        category=category,
    )
    model = replace(model, id=models.put_model(db, model), part_count=model.part_count + len(trained.parts))
    if trained.parts:
        parts.add_parts(db, model.id, trained.parts)
    parts.set_arrays(db, model.id, trained.arrays)
    return replace(trained, model=model)
