"""A search's matches as tables and crops."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from PIL import Image

from gmmex.records import Decision, ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.exported_images import file_names
from gmmex.workflows.finding import examples_of
from gmmex.workflows.pixels import crop_of, pixels
from gmmex.workflows.tables import Table
from gmmex.workflows.targets import filling
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.examples import Example
from gmmex_core.learning.finding import MOST_MATCHES, Brief, Search
from gmmex_core.progress import Progress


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
    found = search.best(list(images), Brief(accepted, rejected, hidden, MOST_MATCHES, threshold), progress)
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
    stems = {image: PurePosixPath(name).stem for image, name in zip(sources, file_names(project, sources), strict=True)}
    named = {f"{rank:0{len(str(len(matches)))}} {stems[each.image]}.png": each for rank, each in enumerate(matches, 1)}
    decoded = lru_cache(1)(lambda image: Image.fromarray(pixels(project, image)))
    with filling(folder, named, overwrite) as write:
        for done, (name, each) in enumerate(sorted(named.items(), key=lambda pair: pair[1].image.id)):
            progress.report("Writing the crops", done / len(named))
            crop_of(decoded(each.image), each.box).save(file := io.BytesIO(), "PNG")
            write(name, file.getvalue())
