"""What a label reader returns, whatever the format."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gmmex.formats.report import Report
from gmmex.records import Category, Keypoint
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError

MAX_LABEL_BYTES = 1 << 30
_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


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
class Sheet:
    """One label file's account of one image."""

    source: Path
    names: list[str]  # what the image may be called, likeliest first
    labels: list[Label] = field(default_factory=list)
    size: tuple[int, int] | None = None  # as recorded
    split: str | None = None  # empty if the file says that it has none
    partial: bool = False  # the image may have objects that have no label here
    coco_id: int | None = None
    relative: bool = False  # coordinates are shares of the upright image
    optional: bool = False  # if it has no image, it was no label file after all
    embedded: Callable[[], bytes] | None = None  # the image, if the file holds it

    @contextmanager
    def trying(self, what: str, report: Report) -> Iterator[None]:
        """Round the reading of one label: if it is faulty, it is reported, and the rest go on."""
        try:
            yield
        except GmmexError as error:
            self.partial = True
            report.skip(self.source, f"{what} is left out: {error}")


@dataclass
class Reading:
    sheets: list[Sheet] = field(default_factory=list)
    categories: dict[str, Category] = field(default_factory=dict)  # those declared, in order, with the id 0


class NotLabels(GmmexError):
    """The file is sound, but is in no label format that gmmex reads."""


def label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise GmmexError("the file is over the limit of 1 GiB")
    return path.read_bytes()


def label_text(path: Path) -> str:
    try:
        return label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise GmmexError(f"the text cannot be decoded ({error}); save it as UTF-8") from None


def split_in(name: str, *, whole: bool = False) -> str | None:
    """The split that a name such as `instances_val2017` speaks of, if it is just one."""
    found = {match[1] for match in _SPLIT.finditer(name.lower()) if not whole or match[0] == name.lower()}
    return found.pop() if len(found) == 1 else None


def entries(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = document.get(key) or []
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise GmmexError(f"'{key}' is not a list of objects")
    return found


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true")


def number(value: object, what: str) -> float:
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < 1e9:
        raise GmmexError(f"{what} is missing" if value is None else f"{what} is {value!r}, not a number")
    return result


def recorded_size(width: object, height: object) -> tuple[int, int] | None:
    """None if the size is missing, zero or no number: the image's own is then taken."""
    try:
        size = round(number(width, "width")), round(number(height, "height"))
    except GmmexError:
        return None
    return size if min(size) > 0 else None


def clean_name(value: object) -> str:
    """A category's or keypoint's name, without stray spaces or what XML cannot hold, and in one Unicode form."""
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" else c for c in str(value))
    return unicodedata.normalize("NFC", " ".join(text.split()))
