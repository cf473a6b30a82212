"""A project's contents as plain data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from pathlib import PurePosixPath
from typing import get_args

from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry.boxes import Box

HELD_OUT = ("val", "test")  # splits that training leaves alone unless it is asked for them
DEFAULT_CATEGORY = "object"


@dataclass(frozen=True, slots=True)
class ImageInfo:
    id: int
    name: str
    digest: str
    width: int  # upright
    height: int
    split: str | None
    finished: bool  # every object in it has a box, so the rest is background
    coco_id: int | None = None  # in the COCO file that it was imported from


@dataclass(frozen=True, slots=True)
class Category:
    id: int
    name: str
    keypoints: tuple[str, ...] = ()
    colour: str | None = None  # as #rrggbb; None for the palette's own
    search_range: SearchRange = field(default_factory=SearchRange)
    coco_id: int | None = None  # in the COCO file that it was imported from
    supercategory: str = ""
    skeleton: tuple[tuple[str, str], ...] = ()  # the keypoints that a line joins
    # The keypoints that trade places in a mirror image. None if no file gave them: the names then decide.
    mirror_pairs: tuple[tuple[str, str], ...] | None = None


@dataclass(frozen=True, slots=True)
class Keypoint:
    """A placed keypoint. One that is not labelled has no record."""

    name: str
    x: float
    y: float
    visible: bool = True


@dataclass(frozen=True, slots=True)
class ObjectBox:
    id: int | None  # None until it is stored
    image_id: int
    category_id: int
    box: Box
    keypoints: tuple[Keypoint, ...] = ()
    difficult: bool = False
    crowd: bool = False
    coco_id: int | None = None  # in the COCO file that it was imported from


@dataclass(frozen=True, slots=True)
class ExemplarBox:
    id: int | None
    image_id: int
    category_id: int
    box: Box


@dataclass(frozen=True, slots=True)
class Proposal:
    """A model's box. It is no label: nothing is trained on it, scored against it or exported from it."""

    id: int | None
    image_id: int
    category_id: int
    box: Box
    score: float
    keypoints: tuple[Keypoint, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """A user's verdict on one of an exemplar's matches."""

    id: int | None
    image_id: int
    exemplar_id: int
    box: Box
    accepted: bool
    mirrored: bool = False
    angle: float = 0.0


AnyShape = ObjectBox | ExemplarBox | Proposal
Record = AnyShape | Decision


def with_box(shape: AnyShape, box: Box) -> AnyShape:
    """Return a shape with another box. For objects, which move by the thousand, this is quicker than `replace`."""
    if isinstance(shape, ObjectBox):
        return ObjectBox(
            shape.id,
            shape.image_id,
            shape.category_id,
            box,
            shape.keypoints,
            shape.difficult,
            shape.crowd,
            shape.coco_id,
        )
    return replace(shape, box=box)


_ALL_BUT_THE_BOX = {
    kind: attrgetter(*(column.name for column in fields(kind) if column.name != "box")) for kind in get_args(Record)
}


def differ_only_in_box(first: Record, second: Record) -> bool:
    values_of = _ALL_BUT_THE_BOX[type(first)]
    return type(first) is type(second) and values_of(first) == values_of(second)


def short_names(paths: Sequence[str]) -> list[str]:
    """Each POSIX path's file name, or as much more of the path as tells it from the others.

    >>> short_names(["/p/a/1.jpg", "/p/b/1.jpg", "/p/b/2.jpg", "/p/b/2.jpg"])
    ['a/1.jpg', 'b/1.jpg', '2.jpg', '2.jpg (2)']
    """
    names: dict[str, str] = {}
    pending, depth = {path: PurePosixPath(path).parts for path in paths}, 1
    while pending:
        tails = Counter(parts[-depth:] for parts in pending.values())
        for path, parts in list(pending.items()):
            if tails[parts[-depth:]] == 1 or depth >= len(parts):
                names[path] = str(PurePosixPath(*parts[-depth:]))
                del pending[path]
        depth += 1
    seen: Counter[str] = Counter()
    numbered = []
    for path in paths:
        seen[path] += 1
        numbered.append(names[path] if seen[path] == 1 else f"{names[path]} ({seen[path]})")
    return numbered
