"""What a label writer is given, whatever the format, and the conversions that writers share."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree

from gmmex.formats.reading import Label
from gmmex.records import Category

OTHER_SPLITS = "splits other than train, val and test"  # which some formats cannot hold


@dataclass(frozen=True, eq=False)
class ExportImage:
    """One image of an export, with its labels. No two images of an export have the same stem."""

    name: str
    size: tuple[int, int]
    split: str | None
    finished: bool
    labels: list[Label]
    coco_id: int | None = None

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem


@dataclass(frozen=True)
class ExportDataset:
    """The images and categories that a writer turns into files."""

    images: list[ExportImage]  # each has labels, or is known to have none
    categories: dict[str, Category]  # by name, in the project's order
    lost: Counter[str] = field(default_factory=Counter)  # what the format cannot hold, as a writer finds it


Files = Iterator[tuple[str, str | ExportImage]]  # each file's path in the export, with its text or its image


def plain(value: float) -> int | float:
    """Return a coordinate without needless digits."""
    return int(value) if (value := round(value, 3)) == int(value) else value


def lines(rows: Iterable[str]) -> str:
    """Join some rows into the text of a file."""
    return "".join(f"{row}\n" for row in rows)


def safe_name(text: str) -> str:
    """Turn any text into one file name that every system accepts, and that is not hidden.

    >>> safe_name("../x"), safe_name("é #1 100%"), safe_name("con")
    ('__x', 'é #1 100%', '_con')
    """
    name = "".join(
        character if character.isprintable() and character not in '/\\:*?"<>|' else "_" for character in text
    ).strip(" ")
    if name.startswith("."):
        name = "_" + name.lstrip(".")
    name = name.encode()[:200].decode(errors="ignore").rstrip(". ")
    device = name.split(".")[0].upper().rstrip("0123456789")
    if device in ("", "CON", "PRN", "AUX", "NUL", "COM", "LPT") and not name[:1].isdigit():
        return f"_{name}"
    return name


def add_texts(parent: ElementTree.Element, **texts: object) -> ElementTree.Element:
    """Give an XML element one child for each keyword, which holds the value as text. Returns the element."""
    for tag, text in texts.items():
        ElementTree.SubElement(parent, tag).text = str(text)
    return parent


def xml_text(root: ElementTree.Element) -> str:
    """Return an XML document as indented text."""
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
