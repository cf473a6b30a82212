"""Training a model from a project, and storing it there."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from gmmex.records import DEFAULT_CATEGORY, Category, ExemplarBox, ImageInfo, ObjectBox
from gmmex.store import images, labels, models, parts
from gmmex.store.models import ModelInfo
from gmmex.store.project import Connection, Project
from gmmex.wording import counted
from gmmex.workflows import selection
from gmmex.workflows.photos import photos_of
from gmmex.workflows.request import TrainRequest
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.errors import Cancelled, GmmexError
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.learning.training import Watcher, train_parts
from gmmex_core.parts import Part
from gmmex_core.progress import Progress


@dataclass(frozen=True)
class Trained:
    model: ModelInfo | None  # None if it was stopped before any part was finished
    parts: list[Part]  # their matches name images by id
    notes: list[str]


def instances_of(objects: Sequence[ObjectBox], chosen: Sequence[ImageInfo]) -> list[Instance]:
    """The objects on these images that may be learned from: no crowds, and nothing marked difficult."""
    index = {image.id: position for position, image in enumerate(chosen)}
    return [
        Instance(index[each.image_id], each.box, {p.name: (p.x, p.y) for p in each.keypoints if p.visible})
        for each in objects
        if each.image_id in index and not (each.crowd or each.difficult)
    ]


def train(project: Project, request: TrainRequest, progress: Progress, watcher: Watcher | None = None) -> Trained:
    """Train from the labels as they are now. The model takes the place of any of its name once it is whole."""
    started, watcher = time.perf_counter(), watcher or Watcher()
    notes: list[str] = []
    if not (name := request.name.strip()):
        raise GmmexError("The model needs a name.")
    with project.reading() as db:
        all_images = images.list_images(db)
        chosen = selection.training_images(all_images, request.split)
        index = {image.id: position for position, image in enumerate(chosen)}
        given = [(selection.find_image(db, all_images, image), box) for image, box in request.exemplars]
        category = _category(db, request, given)
        objects = labels.list_objects(db, category_id=category.id)
        drawn = labels.list_exemplars(db, category_id=category.id)
    exemplars = _given(given, index) if given else _drawn(drawn, category, index, notes)

    def with_ids(part: Part) -> Part:
        return replace(part, positives=tuple(replace(m, image=chosen[m.image].id) for m in part.positives))

    settings = request.settings.resolved()
    training = train_parts(
        photos_of(project, chosen),
        exemplars,
        instances_of(objects, chosen),
        settings,
        progress,
        Watcher(watcher.on_step, lambda position, part: watcher.on_part(position, with_ids(part))),
    )
    if progress.cancel.is_set():
        raise Cancelled
    trained = [with_ids(part) for part in training.parts.values()]
    if len(trained) < len(exemplars):
        notes.append(f"Stopped with {len(trained):,} of {counted(len(exemplars), 'part')} finished.")
    if not trained:
        return Trained(None, [], notes)

    with project.writing() as db:
        taken = {model.name for model in models.list_models(db)}
        while len(trained) < len(exemplars) and name in taken:
            name += " (stopped)"
        model = ModelInfo(
            name,
            labels.ensure_category(db, category.name),
            settings,
            request.split,
            tuple(index),
            selection.labels_digest([*objects, *drawn], set(index)),
            datetime.now(UTC).isoformat(timespec="seconds"),
            training.solve_seconds,
            time.perf_counter() - started,
            len(trained),
        )
        model = replace(model, id=models.add_model(db, model))
        parts.add_parts(db, model.id, trained)
    return Trained(model, trained, notes)


def _category(db: Connection, request: TrainRequest, given: Sequence[tuple[ImageInfo, Box]]) -> Category:
    """The category that is named, or else the only one that the exemplars could mean."""
    categories = labels.list_categories(db)
    if request.category is not None and categories:
        return selection.find_category(categories, request.category)
    if given:
        under = (selection.category_under(labels.list_objects(db, image_id=image.id), box) for image, box in given)
        meant = set(filter(None, under))
    else:
        meant = set(labels.counts_by(db, "category_id")[1])
    possible = [category for category in categories if category.id in meant]
    if len(possible) > 1:
        raise GmmexError(f"Choose one with --category: {', '.join(category.name for category in possible)}.")
    if possible or len(categories) == 1:
        return (possible or categories)[0]
    default = Category(0, request.category or DEFAULT_CATEGORY)
    return next((category for category in categories if category.name == default.name), default)


def _given(given: Sequence[tuple[ImageInfo, Box]], index: dict[int, int]) -> list[Exemplar]:
    for image, _ in given:
        if image.id not in index:
            where = f"is in the split '{image.split}'" if image.split else "has no split"
            raise GmmexError(f"The exemplar's image {image.name} {where}, so it is not among those trained on.")
    return [Exemplar(index[image.id], boxes.spanning(*box)) for image, box in given]


def _drawn(drawn: Sequence[ExemplarBox], category: Category, index: dict[int, int], notes: list[str]) -> list[Exemplar]:
    exemplars = [Exemplar(index[each.image_id], each.box) for each in drawn if each.image_id in index]
    if not drawn:
        raise GmmexError(f"'{category.name}' has no exemplars. Draw one in the window, or give --exemplar.")
    if not exemplars:
        raise GmmexError(f"Every exemplar of '{category.name}' is on an image outside the split that is trained on.")
    if len(exemplars) < len(drawn):
        notes.append(f"Left out {counted(len(drawn) - len(exemplars), 'exemplar')} on images outside the split.")
    return exemplars
