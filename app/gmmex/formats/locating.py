"""Finding files and folders by name, whatever their case or Unicode form."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gmmex.formats import images
from gmmex.formats.splits import split_named

IMAGE_FOLDER_NAMES = ("images", "jpegimages")
LABEL_FOLDER_NAMES = ("labels", "annotations")

_IMAGE_FOLDER_WORD = re.compile("|".join(IMAGE_FOLDER_NAMES), re.IGNORECASE)
_LABEL_FOLDER_WORD = re.compile("|".join(LABEL_FOLDER_NAMES), re.IGNORECASE)
_LITTER = ("__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini")


def folded(name: str) -> str:
    """Return a name in the form in which names are compared: one case, and one Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_wanted(name: str) -> bool:
    """Tell whether a file or folder is the user's own, and not hidden or left by the operating system."""
    return not name.startswith(".") and name.lower() not in _LITTER


def files_under(folder: Path, suffixes: Collection[str] | None = None) -> Iterator[Path]:
    """Yield the files at any depth in a folder, in a fixed order, without hidden files and system litter.

    `suffixes`, in lower case, restricts the files. A folder that several links lead to is visited once.
    """
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(_is_wanted, folders))
        for name in sorted(filter(_is_wanted, files)):
            if suffixes is None or name[name.rfind(".") :].lower() in suffixes:
                yield Path(parent, name)


def is_image(path: Path) -> bool:
    """Tell whether a file has the suffix of an image."""
    return path.suffix.lower() in images.SUFFIXES


def shared_length(first: Iterable[str], second: Iterable[str]) -> int:
    """Count the leading names that two sequences have in common."""
    count = 0
    for first_name, second_name in zip(first, second, strict=False):
        if folded(first_name) != folded(second_name):
            break
        count += 1
    return count


@dataclass
class Listing:
    """What lies directly in one folder."""

    files: dict[str, Path] = field(default_factory=dict)  # by name, and by folded name
    subfolders: dict[str, Path] = field(default_factory=dict)  # by name, and by folded name
    images: dict[str, list[Path]] = field(default_factory=dict)  # by folded stem
    split_folders: dict[str, list[Path]] = field(default_factory=dict)  # subfolders named after a split, by split

    def file(self, name: str) -> Path | None:
        """Return the file of this name, or else one whose name differs only in case."""
        return self.files.get(name) or self.files.get(folded(name))

    def subfolder(self, name: str) -> Path | None:
        """Return the subfolder of this name, or else one whose name differs only in case."""
        return self.subfolders.get(name) or self.subfolders.get(folded(name))


def _list_folder(folder: Path) -> Listing:
    """List a folder. One that is missing or cannot be read is empty."""
    listing = Listing()
    try:
        with os.scandir(folder) as found:
            children = sorted((child.name, child.is_dir()) for child in found if _is_wanted(child.name))
    except (OSError, ValueError):
        return listing
    for name, is_folder in children:
        path = folder / name
        by_name = listing.subfolders if is_folder else listing.files
        by_name[name] = path
        by_name.setdefault(folded(name), path)
        if is_folder and (split := split_named(name)):
            listing.split_folders.setdefault(split, []).append(path)
        elif not is_folder and is_image(path):
            listing.images.setdefault(folded(path.stem), []).append(path)
    return listing


class Folders:
    """The file system as one import sees it. Each folder is listed once."""

    def __init__(self) -> None:
        self.listing = cache(_list_folder)
        self._counterparts = cache(self._find_counterparts)

    def image_folders_in(self, folder: Path) -> list[Path]:
        """Return the subfolders that are called `images` or `JPEGImages`."""
        return list(filter(None, map(self.listing(folder).subfolder, IMAGE_FOLDER_NAMES)))

    def image_folders_for(self, label_folder: Path) -> list[Path]:
        """Return the folders that mirror a folder of labels, as `images/val` mirrors `labels/val`."""
        return self._counterparts(label_folder, _LABEL_FOLDER_WORD, IMAGE_FOLDER_NAMES)

    def label_folders_for(self, image_folder: Path) -> list[Path]:
        """Return the folders that mirror a folder of images, as `labels/val` mirrors `images/val`."""
        return self._counterparts(image_folder, _IMAGE_FOLDER_WORD, LABEL_FOLDER_NAMES)

    def _find_counterparts(self, folder: Path, word: re.Pattern[str], replacements: Sequence[str]) -> list[Path]:
        """Return the folders whose paths are this one's with a word replaced, as far inward as gives any."""
        for ancestor in (folder, *folder.parents):
            if not word.search(ancestor.name):
                continue
            names = (word.sub(replacement, ancestor.name) for replacement in replacements)
            siblings = filter(None, map(self.listing(ancestor.parent).subfolder, names))
            mirrored = (sibling / folder.relative_to(ancestor) for sibling in siblings)
            if found := list(filter(os.path.isdir, mirrored)):
                return found
        return []
