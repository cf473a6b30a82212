"""Training a model from a project, or adding parts to one, and storing it there."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from gmmex.records import HELD_OUT
from gmmex.store import images, labels, models, parts
from gmmex.store.models import ModelInfo
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows import selection
from gmmex.workflows.exemplars import category_of, drawn_exemplars, given_exemplars
from gmmex.workflows.request import TrainRequest
from gmmex.workflows.stored import Dataset
from gmmex_core.errors import GmmexError
from gmmex_core.features.limits import FEWEST_OBJECTS
from gmmex_core.labels import Exemplar
from gmmex_core.learning.margin import MarginPredictor
from gmmex_core.learning.sampling import sample
from gmmex_core.learning.training import Training, Watcher
from gmmex_core.learning.votes import fit_locator
from gmmex_core.parts import Part
from gmmex_core.progress import Progress, Stopped


@dataclass(frozen=True)
class Trained:
    model: ModelInfo | None  # None if it was stopped before any part was finished
    parts: list[Part]  # the new ones; their matches name images by id
    solve_seconds: float
    notes: list[str]


def train(project: Project, request: TrainRequest, progress: Progress, watcher: Watcher | None = None) -> Trained:
    """Train from the labels as they are now. A new model takes the place of any of its name once it is whole."""
    started, watcher = time.perf_counter(), watcher or Watcher()
    notes: list[str] = []
    with project.reading() as db:
        all_images = images.list_images(db)
        given = [(selection.find_image(db, all_images, image), box) for image, box in request.exemplars]
        if request.add:
            base = models.find_model(db, request.name.strip())
        else:
            category = category_of(db, request, given)
            base = ModelInfo(request.name.strip(), category, request.settings.resolved(), request.split)
        data = Dataset.read(project, db, selection.training_images(all_images, base.split), base.category.id)
        drawn = labels.list_exemplars(db, category_id=base.category.id)
        earlier, arrays = parts.list_parts(db, base.id), parts.get_arrays(db, base.id)

    if base.split is None and data.images[0].split in HELD_OUT:
        notes.append("Every image is in val or test, so all were trained on, and none is held out.")
    positions, seed = data.positions, base.settings.seed
    taken = [Exemplar(positions.get(part.positives[0].image, -1), part.positives[0].box) for part in earlier]
    if request.drawn:
        exemplars = [each for each in drawn_exemplars(drawn, base.category, data, notes) if each not in taken]
        if not exemplars:
            raise GmmexError(f"'{base.name}' already has a part for every drawn exemplar.")
    else:
        exemplars = given_exemplars(given, data)
    ids = np.array(list(positions))

    def with_ids(part: Part) -> Part:
        return replace(part, positives=part.positives.renumbered(ids))

    predictor = MarginPredictor(arrays["margin_moments"]) if arrays else MarginPredictor()
    relay = Watcher(watcher.on_step, lambda index, part: watcher.on_part(index, with_ids(part)))
    training = Training(data.photos, data.instances, base.settings, predictor, relay)
    voting = 0.85 if any(instance.keypoints for instance in data.instances) else 1.0
    with suppress(Stopped):
        exemplars += sample(
            data.photos,
            data.instances,
            request.parts,
            request.at_keypoints,
            seed,
            progress.span(0, 0.02),
            taken + exemplars,
        )
        training.run(exemplars, progress.span(0.02, voting))
    new = [with_ids(part) for part in training.parts.values()]
    if not new:
        return Trained(None, [], 0.0, ["Stopped before any part was finished."])
    if stopped := len(new) < len(exemplars):
        notes.append(f"Stopped with {len(new):,} of {counted(len(exemplars), 'part')} finished.")
    if (
        lone := sum(part.anchor is None and len(part.positives) == 1 for part in new)
    ) and base.settings.n_positives != 1:
        advice = f"More are mined once {FEWEST_OBJECTS} or more objects have boxes, one of them round the exemplar."
        notes.append(f"{counted(lone, 'part')} had only the exemplar to learn from. {advice}")
    finishing = progress.unstoppable().span(voting, 1)
    locator = fit_locator(earlier + new, data.photos, data.instances, seed, finishing)
    finishing.check()

    # Adding brings a model up to date with the drawn exemplars only if those that it had are unchanged.
    kept = [each for each in drawn if Exemplar(positions.get(each.image_id, -1), each.box) in taken]
    current = request.drawn and base.exemplars_digest in ("", selection.digest(kept, data.images))
    model = replace(
        base,
        image_ids=tuple(sorted({*base.image_ids, *positions})),
        objects_digest=base.objects_digest or selection.digest(data.objects, data.images),
        exemplars_digest=selection.digest(drawn, data.images) if current else base.exemplars_digest,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        solve_seconds=base.solve_seconds + training.solve_seconds,
        total_seconds=base.total_seconds + time.perf_counter() - started,
    )
    arrays = {"margin_moments": training.predictor.moments, **(locator.arrays() if locator else {})}
    return Trained(_store(project, model, new, arrays, stopped), new, training.solve_seconds, notes)


def _store(
    project: Project, model: ModelInfo, new: Sequence[Part], arrays: dict[str, np.ndarray], stopped: bool
) -> ModelInfo:
    with project.writing() as db:
        present = {each.name: each for each in models.list_models(db)}
        now = present.get(model.name)
        if model.id and not (now and (now.id, now.part_count) == (model.id, model.part_count)):
            raise GmmexError(f"'{model.name}' was changed or deleted while parts were being added to it.")
        while stopped and not model.id and model.name in present:
            model = replace(model, name=f"{model.name} (stopped)")
        model = replace(model, category=labels.ensure_category(db, model.category.name))
        model = replace(model, id=models.put_model(db, model), part_count=model.part_count + len(new))
        parts.add_parts(db, model.id, new)
        parts.set_arrays(db, model.id, arrays)
    return model
