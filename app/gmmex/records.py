"""A project's contents as plain data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from pathlib import PurePosixPath
from typing import get_args

from gmmex.wording import counted
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry.boxes import Box
from gmmex_core.settings import Settings

HELD_OUT = ("val", "test")  # splits that training leaves alone unless it is asked for them
DEFAULT_CATEGORY = "object"


@dataclass(frozen=True, slots=True)
class ImageInfo:
    """An image of a project, without its pixels. `digest` is the SHA-256 of its file."""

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
    """A kind of object, with the names of its keypoints and the range that Find searches for it."""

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
    """A labelled object: its box and keypoints. Training leaves out those that are `difficult` or a `crowd`."""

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
    """A box that Find searches from, or that is trained as a part."""

    id: int | None
    image_id: int
    category_id: int
    box: Box


@dataclass(frozen=True, slots=True)
class Proposal:
    """A box that a model suggests. It is no label: nothing is trained on it, scored against it or exported."""

    id: int | None
    image_id: int
    category_id: int
    box: Box
    score: float
    keypoints: tuple[Keypoint, ...] = ()


@dataclass(frozen=True, slots=True)
class Decision:
    """A user's acceptance or rejection of one of an exemplar's matches."""

    id: int | None
    image_id: int
    exemplar_id: int
    box: Box
    accepted: bool
    mirrored: bool = False
    angle: float = 0.0


@dataclass(frozen=True)
class Origin:
    """The file that a model was imported from."""

    name: str
    digest: str
    trained_on: Sequence[str] | None  # as the engine's models have it


@dataclass(frozen=True)
class ModelInfo:
    """A model of a project, without its weights: what it was trained on, how, and when."""

    name: str
    category: Category
    settings: Settings
    split: str | None  # as it was asked for
    image_ids: tuple[int, ...] = ()  # every image that reached the model
    objects_digest: str = ""
    exemplars_digest: str = ""  # empty unless it was trained on the drawn exemplars
    created: str = ""  # ISO 8601, in UTC
    solve_seconds: float = 0.0
    total_seconds: float = 0.0
    detector: str | None = None  # its method, if it has one
    set_name: str | None = None  # shared by models that were trained together, one for each category
    origin: Origin | None = None
    part_count: int = 0
    id: int = 0  # until it is stored
    removed_digests: frozenset[str] = frozenset()  # of the training images that were removed, and of their exports

    def describe(self) -> str:
        """Say in one line what the model has, and where it came from."""
        trained = f"trained by {self.settings.method} on {counted(len(self.image_ids), 'image')}"
        made = f"imported from {self.origin.name}" if self.origin else trained
        detector = f", with a '{self.detector}' detector" if self.detector else ""
        return f"{counted(self.part_count, 'part')} of {self.category.name}, {made}{detector}"


AnyShape = ObjectBox | ExemplarBox | Proposal  # a box that is drawn on an image
Record = AnyShape | Decision  # a row that an edit can add or remove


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
    """Return whether two records are the same apart from their boxes."""
    values_of = _ALL_BUT_THE_BOX[type(first)]
    return type(first) is type(second) and values_of(first) == values_of(second)


def short_names(paths: Sequence[str]) -> list[str]:
    """Return each POSIX path's file name, or as much more of the path as tells it from the others.

    >>> short_names(["/p/a/1.jpg", "/p/b/1.jpg", "/p/b/2.jpg", "/p/b/2.jpg"])
    ['a/1.jpg', 'b/1.jpg', '2.jpg', '2.jpg (2)']
    """
    names: dict[str, str] = {}
    pending = {path: PurePosixPath(path).parts for path in paths}
    depth = 1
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
