"""Searching a project from one box, and keeping its filter."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np

from gmmex.records import Decision, ExemplarBox, ImageInfo
from gmmex.store import categories, labels, models, parts
from gmmex.store.models import ModelInfo
from gmmex.store.project import Project
from gmmex.workflows.photos import photos_of
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.detection.suppression import overlaps
from gmmex_core.errors import GmmexError
from gmmex_core.examples import Example
from gmmex_core.learning.finding import Search
from gmmex_core.progress import Progress
from gmmex_core.reach import Reach
from gmmex_core.settings import Settings


def search_of(project: Project, chosen: Sequence[ImageInfo], exemplar: Example, reach: Reach) -> Search:
    """Its examples and matches name images by id."""
    return Search(dict(zip((image.id for image in chosen), photos_of(project, chosen), strict=True)), exemplar, reach)


def examples_of(decisions: Sequence[Decision], accepted: bool) -> list[Example]:
    return [
        Example(each.image_id, each.box, each.mirrored, each.angle) for each in decisions if each.accepted == accepted
    ]


def settled(project: Project, exemplar: ExemplarBox, decisions: Sequence[Decision]) -> dict[int, list[Box]]:
    """By image, the boxes that need no more review: the exemplar, the decided matches, and labelled objects."""
    with project.reading() as db:
        labelled = labels.boxes_by_image(db, exemplar.category_id)
    # An exemplar that is a part of an object is still sought inside the others.
    whole = not any(
        boxes.contains(box, *boxes.centre(exemplar.box))
        and boxes.iou(box, exemplar.box) < 0.5
        and boxes.size(box) > 1.4 * boxes.size(exemplar.box)
        for box in labelled.get(exemplar.image_id, ())
    )
    found = labelled if whole else {}
    found.setdefault(exemplar.image_id, []).append(exemplar.box)
    for each in decisions:
        found.setdefault(each.image_id, []).append(each.box)
    return found


def labelled_otherwise(project: Project, category_id: int) -> dict[int, np.ndarray]:
    """By image, the object boxes of every other category."""
    with project.reading() as db:
        return {image: np.array(found) for image, found in labels.boxes_by_image(db, category_id, others=True).items()}


def unlabelled(found: np.ndarray, labelled: Mapping[int, np.ndarray]) -> np.ndarray:
    """Without the matches that are plainly one of these boxes. Things of two kinds may well overlap a little."""
    kept = np.ones(len(found), bool)
    for image in labelled.keys() & set(found["image"].tolist()):
        rows = np.flatnonzero(found["image"] == image)
        kept[rows] = overlaps(found["box"][rows, None], labelled[image]).max(axis=1) < 0.5
    return found[kept]


def save_as_model(
    project: Project,
    search: Search,
    accepted: Sequence[Example],
    rejected: Sequence[Example],
    name: str,
    category: str,
    progress: Progress,
) -> None:
    """With a part for each angle. It takes the place of any model of its name."""
    if not name.strip():
        raise GmmexError("The model needs a name.")
    made = search.parts(accepted, rejected, progress)
    seen = {each.image for each in (search.exemplar, *accepted, *rejected)}
    with project.writing() as db:
        listed = models.list_models(db)
        models.delete_models(db, [each.name for each in listed if name.strip() in (each.name, each.set_name)])
        created, settings = (
            datetime.now(UTC).isoformat(timespec="seconds"),
            Settings("mlda", min(200, 1 + len(accepted))).resolved(),
        )
        info = ModelInfo(
            name.strip(), categories.ensure_category(db, category), settings, None, tuple(sorted(seen)), created=created
        )
        parts.add_parts(db, models.put_model(db, info), made)
