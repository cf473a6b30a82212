"""A search's matches as tables and crops."""

import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from gmmex.records import Decision, ExemplarBox, ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.pixels import crop_of, pixels
from gmmex.workflows.export.exported_images import file_names
from gmmex.workflows.find.category_examples import category_examples
from gmmex.workflows.find.searching import (
    drop_labelled,
    examples_of,
    other_category_boxes,
    reviewed_boxes,
    same_category_boxes,
)
from gmmex.workflows.output_files import folder_writer
from gmmex.workflows.tables import Table
from gmmex_core.finding.examples import Example, as_found
from gmmex_core.finding.request import MAX_MATCHES, SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.runtime.progress import Progress

_SAME_THING_IOU = 0.3  # of an accepted match with the label that was made from it, and perhaps adjusted


@dataclass(frozen=True)
class ExportedMatch:
    """A match as it is written to a table or cut out as a crop."""

    image: ImageInfo
    box: Box
    score: float | None  # None for one that a user accepted
    mirrored: bool
    angle: float
    probability: float

    @classmethod
    def of(
        cls, image: ImageInfo, example: Example, score: float | None = None, probability: float = 1.0
    ) -> "ExportedMatch":
        """Make a match from a window, whose box is cut to its image and rounded."""
        x0, y0, x1, y1 = (
            round(value, 2) for value in boxes.intersection(example.box, (0, 0, image.width, image.height))
        )
        return cls(image, (x0, y0, x1, y1), score, example.mirrored, example.angle, probability)

    @classmethod
    def from_found(cls, images: Mapping[int, ImageInfo], found: np.void) -> "ExportedMatch":
        """Make a match from one record of FOUND."""
        return cls.of(
            images[int(found["image"])], Example.of(found), float(found["score"]), float(found["probability"])
        )


def matches_to_export(
    project: Project,
    search: ExemplarSearch,
    exemplar: ExemplarBox,
    decisions: Sequence[Decision],
    images: Mapping[int, ImageInfo],
    threshold: float | None,
    progress: Progress,
) -> list[ExportedMatch]:
    """Return what the user has labelled or accepted, and then every match whose probability reaches the threshold."""
    accepted, rejected = examples_of(decisions, True), examples_of(decisions, False)
    labelled = same_category_boxes(project, exemplar)
    others = other_category_boxes(project, exemplar.category_id)
    sure = [Example(image, box) for image, found in labelled.items() for box in found]
    decided = as_found([search.exemplar, *accepted])
    own = {image: np.array(found) for image, found in labelled.items()}
    sure += map(Example.of, drop_labelled(drop_labelled(decided, others), own, _SAME_THING_IOU))
    kept = [ExportedMatch.of(images[example.image], example, None) for example in sure]
    if threshold is None:
        return kept
    accepted, rejected = category_examples(project, search, exemplar, accepted, rejected, progress)
    hidden = reviewed_boxes(project, exemplar, decisions)
    request = SearchRequest(accepted, rejected, hidden, MAX_MATCHES, min_probability=threshold)
    found = drop_labelled(search.best(list(images), request, progress), others)
    return kept + [ExportedMatch.from_found(images, match) for match in found]


def match_table(matches: Sequence[ExportedMatch]) -> Table:
    """Tabulate matches, with their boxes, scores and poses."""
    rows = [
        (
            match.image.name,
            *match.box,
            match.score and round(match.score, 3),
            "accepted" if match.score is None else "found",
            int(match.mirrored),
            match.angle,
            round(match.probability, 3),
        )
        for match in matches
    ]
    return Table(("image", "x0", "y0", "x1", "y1", "score", "status", "mirrored", "angle", "probability"), rows)


def count_table(image_ids: Iterable[int], searched: Sequence[ImageInfo]) -> Table:
    """Tabulate how many matches each searched image has, given the image id of each match."""
    counts = Counter(image_ids)
    return Table(("image", "matches"), [(image.name, counts[image.id]) for image in searched])


def save_crops(
    project: Project, matches: Sequence[ExportedMatch], folder: Path, progress: Progress, *, overwrite: bool
) -> None:
    """Write each match as a PNG file at full resolution, numbered by its rank."""
    sources = list(dict.fromkeys(match.image for match in matches))
    stems = {image: PurePosixPath(name).stem for image, name in zip(sources, file_names(project, sources), strict=True)}
    named = {
        f"{rank:0{len(str(len(matches)))}} {stems[match.image]}.png": match for rank, match in enumerate(matches, 1)
    }
    decoded = lru_cache(1)(lambda image: Image.fromarray(pixels(project, image)))
    with folder_writer(folder, named, overwrite) as write:
        for done, (name, match) in enumerate(sorted(named.items(), key=lambda pair: pair[1].image.id)):
            progress.report("Writing the crops", done / len(named))
            crop_of(decoded(match.image), match.box).save(file := io.BytesIO(), "PNG")
            write(name, file.getvalue())
