"""Training models from a project, or adding to one, and storing them there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex.store import images, labels, models, parts
from gmmex.store.models import ModelInfo
from gmmex.store.project import Project
from gmmex.workflows import selection
from gmmex.workflows.building import Built, build
from gmmex.workflows.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.features.limits import FEWEST_TO_DETECT
from gmmex_core.learning.training import Watcher
from gmmex_core.parts import Part
from gmmex_core.progress import Progress


@dataclass(frozen=True)
class Trained:
    built: list[Built]  # as they were stored; none if it was stopped before any part was finished
    notes: list[str]

    @property
    def model(self) -> ModelInfo | None:
        return self.built[0].model if self.built else None

    @property
    def name(self) -> str | None:
        """Of the model, or of the set if there are several."""
        return (self.model.set_name if len(self.built) > 1 else self.model.name) if self.model else None

    @property
    def parts(self) -> list[Part]:
        """The new ones. Their matches name images by id."""
        return [part for each in self.built for part in each.parts]

    @property
    def solve_seconds(self) -> float:
        return sum(each.solve_seconds for each in self.built)


def train(project: Project, request: TrainRequest, progress: Progress, watcher: Watcher | None = None) -> Trained:
    """Train from the labels as they are now. What is new takes the place of any model of its name once it is whole."""
    notes: list[str] = []
    categories = _categories(project, request, notes) if request.for_every_category else [request.category]
    built: list[Built] = []
    for done, category in enumerate(categories):
        own: list[str] = []
        step, first = progress.span(done / len(categories), (done + 1) / len(categories)), len(Trained(built, []).parts)
        if len(categories) > 1:
            step = step.about(str(category))
        try:
            made = build(
                project, replace(request, category=category), step, (watcher or Watcher()).counting_from(first), own
            )
        except GmmexError as error:
            if len(categories) == 1 or (done == len(categories) - 1 and not built):
                raise
            made, own = None, [f"It is left out. {error}"]
        notes += [f"{category}: {note}" if len(categories) > 1 else note for note in own]
        built += [made] if made and (made.model.detector or len(categories) == 1) else []
        if progress.stop.is_set():
            break
    if not built:
        return Trained([], ["Stopped before anything was finished."])
    if len(categories) > 1 and progress.stop.is_set():
        notes.append(f"Stopped with {len(built)} of {len(categories)} categories finished.")
    stopped = progress.stop.is_set() and (len(built) < len(categories) or not built[-1].whole)
    return Trained(_store(project, built, stopped, as_set=len(categories) > 1), notes)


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


def _store(project: Project, built: Sequence[Built], stopped: bool, as_set: bool) -> list[Built]:
    with project.writing() as db:
        listed, first, stored = models.list_models(db), built[0].model, []
        name = first.name
        if first.id and not any((now.id, now.part_count) == (first.id, first.part_count) for now in listed):
            raise GmmexError(f"'{name}' was changed or deleted while it was being added to.")
        if not first.id:
            while stopped and any(name in (now.name, now.set_name) for now in listed):
                name = f"{name} (stopped)"
            models.delete_model(db, name)
        # A member of a set that is trained again under its own name stays in the set.
        kept = next((now.set_name for now in listed if (now.name, now.category.id) == (name, first.category.id)), None)
        for each in built:
            category = labels.ensure_category(db, each.model.category.name)
            model = replace(each.model, name=name, set_name=kept if each.model.detector else None, category=category)
            model = replace(model, name=f"{name}/{category.name}", set_name=name) if as_set else model
            model = replace(model, id=models.put_model(db, model), part_count=model.part_count + len(each.parts))
            if each.parts:
                parts.add_parts(db, model.id, each.parts)
            parts.set_arrays(db, model.id, each.arrays)
            stored.append(replace(each, model=model))
    return stored
