"""What a label writer is given, whatever the format."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

from gmmex.formats.reading import Label


@dataclass(frozen=True, eq=False)
class Item:
    """One image. No two have the same stem."""

    name: str
    size: tuple[int, int]
    split: str | None
    finished: bool
    labels: list[Label]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem


@dataclass(frozen=True)
class Bundle:
    items: list[Item]  # each has labels, or is known to have none
    categories: dict[str, tuple[str, ...]]  # with their keypoints' names
    lost: Counter[str] = field(default_factory=Counter)  # what the format cannot hold, as a writer finds it


Files = Iterator[tuple[str, str | Item]]  # each file's path in the export, with its text or its image


def plain(value: float) -> int | float:
    """A coordinate without needless digits."""
    return int(value) if (value := round(value, 3)) == int(value) else value


def safe_name(text: str) -> str:
    """Any text as one file name that every system accepts, and that is not hidden.

    >>> safe_name("../x"), safe_name("é #1 100%"), safe_name("con")
    ('__x', 'é #1 100%', '_con')
    """
    name = "".join(c if c.isprintable() and c not in '/\\:*?"<>|' else "_" for c in text).strip(" ")
    name = (
        ("_" + name.lstrip(".") if name.startswith(".") else name).encode()[:200].decode(errors="ignore").rstrip(". ")
    )
    reserved = (
        name.split(".")[0].upper().rstrip("0123456789") in ("", "CON", "PRN", "AUX", "NUL", "COM", "LPT")
        and not name[:1].isdigit()
    )
    return "_" * reserved + name


def add_texts(parent: ElementTree.Element, **texts: object) -> ElementTree.Element:
    for tag, text in texts.items():
        ElementTree.SubElement(parent, tag).text = str(text)
    return parent


def xml_text(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
