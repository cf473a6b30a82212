"""Searching a project from one box, and taking the matches out."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from gmmex.records import Decision, ExemplarBox, ImageInfo
from gmmex.store import categories, labels, models, parts
from gmmex.store.models import ModelInfo
from gmmex.store.project import Project
from gmmex.workflows.label_export import file_names
from gmmex.workflows.photos import photos_of
from gmmex.workflows.pixels import crop_of, pixels
from gmmex.workflows.tables import Table
from gmmex.workflows.targets import filling
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.detection.suppression import overlaps
from gmmex_core.errors import GmmexError
from gmmex_core.examples import Example
from gmmex_core.learning.finding import MOST_MATCHES, Search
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


@dataclass(frozen=True)
class Listed:
    """A match, for a table."""

    image: ImageInfo
    box: Box
    score: float | None  # None for one that a user accepted
    mirrored: bool
    angle: float

    @classmethod
    def of(cls, image: ImageInfo, example: Example, score: float | None) -> "Listed":
        x0, y0, x1, y1 = (
            round(value, 2) for value in boxes.intersection(example.box, (0, 0, image.width, image.height))
        )
        return cls(image, (x0, y0, x1, y1), score, example.mirrored, example.angle)


def kept_matches(
    search: Search,
    decisions: Sequence[Decision],
    images: Mapping[int, ImageInfo],
    threshold: float | None,
    progress: Progress,
) -> list[Listed]:
    """The exemplar and the accepted matches; then, with a threshold, every undecided one that reaches it."""
    accepted, rejected = examples_of(decisions, True), examples_of(decisions, False)
    kept = [Listed.of(images[each.image], each, None) for each in (search.exemplar, *accepted)]
    if threshold is None:
        return kept
    hidden: dict[int, list[Box]] = {}
    for each in (search.exemplar, *accepted, *rejected):
        hidden.setdefault(each.image, []).append(each.box)
    found = search.best(list(images), accepted, rejected, hidden, MOST_MATCHES, threshold, progress)
    return kept + [Listed.of(images[each["image"]], Example.of(each), float(each["score"])) for each in found]


def match_table(matches: Sequence[Listed]) -> Table:
    rows = [
        (
            each.image.name,
            *each.box,
            each.score and round(each.score, 3),
            "accepted" if each.score is None else "found",
            int(each.mirrored),
            each.angle,
        )
        for each in matches
    ]
    return Table(("image", "x0", "y0", "x1", "y1", "score", "status", "mirrored", "angle"), rows)


def count_table(matches: Sequence[Listed], searched: Sequence[ImageInfo]) -> Table:
    counts = Counter(each.image.id for each in matches)
    return Table(("image", "matches"), [(image.name, counts[image.id]) for image in searched])


def save_crops(
    project: Project, matches: Sequence[Listed], folder: Path, progress: Progress, *, overwrite: bool
) -> None:
    """PNG files at full resolution, numbered by rank."""
    sources = list(dict.fromkeys(each.image for each in matches))
    stems = {image: PurePosixPath(name).stem for image, name in zip(sources, file_names(sources), strict=True)}
    named = {f"{rank:0{len(str(len(matches)))}} {stems[each.image]}.png": each for rank, each in enumerate(matches, 1)}
    decoded = lru_cache(1)(lambda image: Image.fromarray(pixels(project, image)))
    with filling(folder, named, overwrite) as write:
        for done, (name, each) in enumerate(sorted(named.items(), key=lambda pair: pair[1].image.id)):
            progress.report("Writing the crops", done / len(named))
            crop_of(decoded(each.image), each.box).save(file := io.BytesIO(), "PNG")
            write(name, file.getvalue())
