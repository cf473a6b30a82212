"""Finding files: those in a folder, and the image that a label file means."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from itertools import takewhile
from pathlib import Path, PurePosixPath

from gmmex.formats import images
from gmmex.formats.reading import Sheet
from gmmex_core.errors import GmmexError

_IMAGE_FOLDERS = ("JPEGImages", "images", "Images")


def files_under(folder: Path, suffixes: Collection[str], *, deep: bool = True) -> Iterator[Path]:
    """In a fixed order, without hidden files and what macOS leaves in archives. Links are followed once."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if deep and not name.startswith((".", "__MACOSX")))
        for name in sorted(files):
            if not name.startswith(".") and name[name.rfind(".") :].lower() in suffixes:
                yield Path(parent, name)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def shared_length(a: Iterable[str], b: Iterable[str]) -> int:
    """How many leading items two sequences have in common."""
    return sum(takewhile(bool, (_folded(x) == _folded(y) for x, y in zip(a, b, strict=False))))


class ImageLocator:
    def __init__(self, folder: Path | None) -> None:
        """`folder` is where the user said the images are, if they did."""
        self._folder = folder
        self._index = cache(self._by_stem)
        self._beside = cache(partial(self._by_stem, deep=False))
        self._roots = cache(self._folders_to_search)

    def locate(self, sheet: Sheet, imported: Path) -> tuple[Path, bool]:
        """The image, and whether it is exactly where the sheet says. `imported` is the folder being read."""
        candidates = [PurePosixPath(name.strip().replace("\\", "/")) for name in sheet.names]
        # Where a YOLO file's images should be, there are some: so one of its name elsewhere is another's.
        expected = sheet.relative and not self._folder and any(self._beside(Path(each).parent) for each in candidates)
        for wanted in candidates:
            direct = (self._folder or sheet.source.parent) / wanted
            if os.path.isfile(direct):  # noqa: PTH113 (unlike Path's, it takes any text)
                return direct, True
            if (
                wanted.suffix == ".*"
                and not self._folder
                and len(beside := self._beside(direct.parent).get(_folded(wanted.stem), [])) == 1
            ):
                return beside[0], True
            if expected:
                continue
            roots = self._roots(imported, sheet.source.parent, sheet.split)
            stems = {_folded(wanted.stem), _folded(wanted.name)}
            found = {path for root in roots for stem in stems for path in self._index(root).get(stem, ())}

            def closeness(path: Path, wanted: PurePosixPath = wanted) -> tuple[int, bool, int, bool]:
                return (
                    shared_length(path.parts[-2::-1], wanted.parts[-2::-1]),
                    _folded(path.name) == _folded(wanted.name),
                    shared_length(path.parts, sheet.source.parts),
                    path.parent.name in _IMAGE_FOLDERS or path.parent.name.startswith(sheet.split or "/"),
                )

            ranked = sorted(found, key=closeness, reverse=True)
            if len(ranked) > 1 and closeness(ranked[0]) == closeness(ranked[1]):
                first, second = sorted(ranked[:2])
                raise GmmexError(f"its image could be {first} or {second}; name the folder of images")
            if ranked:
                return ranked[0], False
        raise GmmexError(f"the image {PurePosixPath(sheet.names[-1]).name} was not found; name the folder of images")

    def _folders_to_search(self, imported: Path, beside: Path, split: str | None) -> list[Path]:
        if self._folder:
            return [self._folder]
        neighbours = [beside.parent / name for name in _IMAGE_FOLDERS] + [imported.parent / n for n in _IMAGE_FOLDERS]
        neighbours += [each for each in beside.parent.glob("*") if each.name.startswith(split)] if split else []
        return [imported, *filter(Path.is_dir, neighbours)]

    @staticmethod
    def _by_stem(folder: Path, deep: bool = True) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        for path in files_under(folder, images.SUFFIXES, deep=deep):
            index.setdefault(_folded(path.stem), []).append(path)
        return index
