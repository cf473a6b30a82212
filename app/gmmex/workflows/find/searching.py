"""Searching a project from one box, and keeping its filter."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from gmmex.records import Decision, ExemplarBox, ImageInfo, ModelInfo
from gmmex.store import categories, labels, models, parts
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.errors import GmmexError
from gmmex_core.finding.examples import Example
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_parts import parts_of
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.iou import best_ious
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import FIND_METHOD, Settings


def create_search(
    project: Project, chosen: Sequence[ImageInfo], exemplar: Example, search_range: SearchRange, features: str
) -> ExemplarSearch:
    """Prepare a search of the chosen images from one exemplar. Its examples and matches name images by id."""
    return ExemplarSearch(
        features,
        dict(zip((image.id for image in chosen), photos_of(project, chosen), strict=True)),
        exemplar,
        search_range,
    )


def examples_of(decisions: Sequence[Decision], accepted: bool) -> list[Example]:
    """Return the accepted, or the rejected, matches as the engine's examples."""
    return [
        Example(decision.image_id, decision.box, decision.mirrored, decision.angle)
        for decision in decisions
        if decision.accepted == accepted
    ]


def same_category_boxes(project: Project, exemplar: ExemplarBox) -> dict[int, list[Box]]:
    """Return the object boxes of an exemplar's category, by image id.

    If the exemplar is only a part of an object, those are not what is searched for, and there are none.
    """
    with project.reading() as db:
        labelled = labels.boxes_by_image(db, exemplar.category_id)
    return {} if is_part(exemplar.box, labelled.get(exemplar.image_id, ())) else labelled


def is_part(box: Box, objects: Sequence[Box]) -> bool:
    """Return whether a box shows only a part of one of its image's objects."""
    return any(
        boxes.contains(whole, *boxes.centre(box))
        and boxes.iou(whole, box) < 0.5
        and boxes.size(whole) > 1.4 * boxes.size(box)
        for whole in objects
    )


def reviewed_boxes(project: Project, exemplar: ExemplarBox, decisions: Sequence[Decision]) -> dict[int, list[Box]]:
    """Return the boxes that need no more review, by image id: the exemplar, decided matches and labelled objects."""
    found = same_category_boxes(project, exemplar)
    found.setdefault(exemplar.image_id, []).append(exemplar.box)
    for decision in decisions:
        found.setdefault(decision.image_id, []).append(decision.box)
    return found


def other_category_boxes(project: Project, category_id: int) -> dict[int, np.ndarray]:
    """Return the object boxes of all categories but one, by image id, as arrays of shape (n, 4)."""
    with project.reading() as db:
        return {image: np.array(found) for image, found in labels.boxes_by_image(db, category_id, others=True).items()}


def drop_labelled(found: np.ndarray, labelled: Mapping[int, np.ndarray], iou: float = 0.5) -> np.ndarray:
    """Return the matches whose IoU with every labelled box of their image is below `iou`."""
    kept = np.ones(len(found), bool)
    for image in labelled.keys() & set(found["image"].tolist()):
        rows = np.flatnonzero(found["image"] == image)
        kept[rows] = best_ious(found["box"][rows], labelled[image])[1] < iou
    return found[kept]


def check_model_name(db: Connection, name: str) -> None:
    """Raise `GmmexError` unless a new model can have this name without replacing a model or a set."""
    if not name.strip():
        raise GmmexError("The model needs a name.")
    if any(name.strip() in (model.name, model.set_name) for model in models.list_models(db)):
        raise GmmexError(f"The project already has a model called '{name.strip()}'. Choose another name.")


def save_as_model(
    project: Project,
    search: ExemplarSearch,
    accepted: Sequence[Example],
    rejected: Sequence[Example],
    name: str,
    category: str,
    progress: Progress,
    *,
    overwrite: bool = False,
) -> None:
    """Store a search's filter as a model, with a part for each angle."""
    made = parts_of(search.filter, accepted, rejected, progress)
    seen = tuple(sorted({example.image for example in (search.exemplar, *accepted, *rejected)}))
    name = name.strip()
    created = datetime.now(UTC).isoformat(timespec="seconds")
    with project.writing() as db:
        if overwrite:
            replaced = [model.name for model in models.list_models(db) if name in (model.name, model.set_name)]
            models.delete_models(db, replaced)
        check_model_name(db, name)
        info = ModelInfo(
            name, categories.ensure_category(db, category), Settings(FIND_METHOD), None, seen, created=created
        )
        parts.add_parts(db, models.put_model(db, info), made)
