"""What a label reader returns, whatever the format."""

import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from gmmex.records import Keypoint
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError

MAX_LABEL_BYTES = 1 << 30


@dataclass(frozen=True)
class Label:
    """An object as its file gives it, in gmmex's coordinates, before it is checked against the image."""

    category: str
    box: Box
    keypoints: tuple[Keypoint, ...] = ()
    difficult: bool = False
    crowd: bool = False


@dataclass
class Sheet:
    """One label file's account of one image."""

    source: Path
    names: list[str]  # what the image may be called, likeliest first
    labels: list[Label] = field(default_factory=list)
    size: tuple[int, int] | None = None  # as recorded
    split: str | None = None
    partial: bool = False  # some of its labels could not be read


@dataclass
class Reading:
    sheets: list[Sheet] = field(default_factory=list)
    keypoint_names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by category


class NotLabels(GmmexError):
    """The file is sound, but is in no label format that gmmex reads."""


def label_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise GmmexError("the file is over the limit of 1 GiB")
    return path.read_bytes()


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
    """A category's or keypoint's name, without stray spaces or control codes, and in one Unicode form."""
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in str(value))
    return unicodedata.normalize("NFC", " ".join(text.split()))
