"""What a label reader returns, whatever the format, and the conversions of values that readers share."""

import math
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gmmex.formats.report import Report
from gmmex.records import Category, Keypoint
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

MAX_LABEL_BYTES = 1 << 30
LABEL_SUFFIXES = frozenset((".xml", ".json", ".txt"))

# Repairs that several readers count in the import's report.
SWAPPED_CORNERS = "boxes had their corners swapped"
BOX_FROM_POLYGON = "boxes were taken from polygons"


@dataclass(frozen=True)
class Label:
    """An object as its file gives it, in gmmex's coordinates, before it is checked against the image."""

    category: str
    box: Box
    keypoints: tuple[Keypoint, ...] = ()
    difficult: bool = False
    crowd: bool = False
    coco_id: int | None = None


@dataclass
class ImageAnnotations:
    """The annotations that one label file holds for one image."""

    source: Path  # the label file
    names: list[str]  # the image's name or path as the file records it; empty if it records none
    labels: list[Label] = field(default_factory=list)
    size: tuple[int, int] | None = None  # the image's width and height as the file records them
    split: str | None = None  # empty if the file says that the image has none
    partial: bool = False  # the image may have objects that have no label here
    coco_id: int | None = None
    relative: bool = False  # coordinates are fractions of the upright image's width and height
    optional: bool = False  # if the file has no image, it was no label file after all
    embedded: Callable[[], bytes] | None = None  # reads the image, if the file holds it
    named_after_image: bool = False  # the format has one file for each image, which bears that image's name
    subset: str = ""  # what a folder that holds just this subset's images would be called
    ignores_exif: bool = False  # coordinates refer to the pixels as stored, before EXIF turns them

    @property
    def image_name(self) -> str:
        """What messages call the image."""
        return self.source.stem if self.named_after_image or not self.names else self.names[0]

    @contextmanager
    def trying(self, what: str, report: Report) -> Iterator[None]:
        """Guard the reading of one label. A faulty label is reported, and leaves the image unfinished."""
        try:
            yield
        except GmmexError as error:
            self.partial = True
            report.skip(self.source, f"{what} is left out: {error}")


@dataclass
class ParsedLabels:
    """Everything that one label file holds."""

    annotation_sets: list[ImageAnnotations] = field(default_factory=list)
    categories: dict[str, Category] = field(default_factory=dict)  # those declared, in order, with the id 0


class NotLabels(GmmexError):
    """The file is sound, but is in no label format that gmmex reads."""


def label_bytes(path: Path) -> bytes:
    """Read a label file, unless it is over the size limit."""
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise GmmexError("the file is over the limit of 1 GiB")
    return path.read_bytes()


def label_text(path: Path) -> str:
    """Read a text file that is in UTF-8, with or without a byte-order mark."""
    try:
        return label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GmmexError(f"the text cannot be decoded ({error}); save it as UTF-8") from None


def entries(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the list of JSON objects under a key, which is empty if the key is missing."""
    found = document.get(key) or []
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise GmmexError(f"'{key}' is not a list of objects")
    return found


def is_set(flag: object) -> bool:
    """Tell whether a flag is on, in any of the ways that tools write that."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def number(value: object, what: str) -> float:
    """Convert a value to a finite number. `what` names the value in the error."""
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < 1e9:
        raise GmmexError(f"{what} is missing" if value is None else f"{what} is {value!r}, not a number")
    return result


def recorded_size(width: object, height: object) -> tuple[int, int] | None:
    """Return an image's recorded size, or None if it is missing, zero or no number."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except GmmexError:
        return None
    return size if min(size) > 0 else None


def upright_box(box: Box, degrees: float) -> Box:
    """Return the upright box round a box that is rotated about its centre.

    >>> upright_box((40, 50, 120, 70), 90)
    (70.0, 20.0, 90.0, 100.0)
    """
    if not degrees:
        return box
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    width, height = boxes.extent(box)
    x0, y0, x1, y1 = boxes.around(*boxes.centre(box), width * cos + height * sin, width * sin + height * cos)
    return round(x0, 3), round(y0, 3), round(x1, 3), round(y1, 3)


def numbered_keypoints(count: int) -> tuple[str, ...]:
    """Return the names of keypoints that no file names."""
    return tuple(str(position) for position in range(1, count + 1))


def clean_name(value: object) -> str:
    """Return a category's or keypoint's name in one Unicode form, without stray spaces or what XML cannot hold."""
    text = "".join(
        " " if unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff" else character
        for character in str(value)
    )
    return unicodedata.normalize("NFC", " ".join(text.split()))
