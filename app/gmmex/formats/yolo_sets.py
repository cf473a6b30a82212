"""What a YOLO data set says about its label files: class names, keypoints and splits.

Ultralytics keeps these in a YAML file, and Darknet in a list of names, with lists of images beside it.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from gmmex.formats.reading import clean_name, label_text, split_in
from gmmex_core.errors import GmmexError

SUFFIXES = frozenset((".yaml", ".yml", ".names", ".data"))
NAME_LISTS = ("classes.txt", "_darknet.labels")
_SPLITS = ("train", "val", "valid", "test")
_DEPTH = 4  # folders above a label file


@dataclass
class Description:
    source: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    pose: tuple[int, int] | None = None  # keypoints, and numbers for each
    keypoints: dict[int, tuple[str, ...]] = field(default_factory=dict)
    folders: dict[tuple[str, ...], str | None] = field(default_factory=dict)  # the split of each; later ones win
    listed: dict[str, str] = field(default_factory=dict)  # by stem

    def split_of(self, file: Path) -> str | None:
        root = (
            self.source.parent if self.source and file.is_relative_to(self.source.parent) else file.parent.parent.parent
        )
        inside = _telling(file.parent.relative_to(root).as_posix())
        for folder, split in reversed(self.folders.items()):
            if any(folder == inside[i : i + len(folder)] for i in range(len(inside))):
                return split
        return next(filter(None, (split_in(part, whole=True) for part in inside)), self.listed.get(file.stem))


def _telling(path: str) -> tuple[str, ...]:
    """The parts of a path that tell one split's folder from another's."""
    return tuple(
        part for part in PurePosixPath(path.replace("\\", "/")).parts if part not in ("..", "images", "labels")
    )


class Descriptions:
    def __init__(self) -> None:
        self._in = cache(self._read_folder)
        self._named: dict[Path, Description] = {}

    def name(self, file: Path) -> Path:
        """Use this description, which the user has named. Returns the folder that it describes."""
        read = _from_yaml if file.suffix.lower() in (".yaml", ".yml") else _from_list
        found = self._in(file.parent) if file.suffix == ".data" else read(file)
        if not isinstance(found, Description):
            raise found or GmmexError("it names no classes")
        self._named[file.parent] = found
        return file.parent

    def of(self, file: Path) -> Description:
        """From the nearest folder above that has one. Raises `GmmexError` if that one is faulty."""
        for folder in file.parents[:_DEPTH]:
            if isinstance(found := self._named.get(folder) or self._in(folder), GmmexError):
                raise found
            if found:
                return found
        return Description()

    @staticmethod
    def _read_folder(folder: Path) -> Description | GmmexError | None:
        try:
            for patterns, read in ((("*.yaml", "*.yml"), _from_yaml), (("*.names", *NAME_LISTS), _from_list)):
                files = sorted(file for pattern in patterns for file in folder.glob(pattern) if file.name[0] != ".")
                found = list(filter(None, map(read, files)))
                if any(each.names != found[0].names for each in found):
                    raise GmmexError(
                        f"{' and '.join(file.name for file in files)} name different classes; import the right one"
                    )
                if found:
                    return found[0]
        except GmmexError as error:
            return error
        return None


def _text(file: Path) -> str:
    try:
        return label_text(file)
    except GmmexError as error:
        raise GmmexError(f"in {file.name}, {error}") from None


def _listed(folder: Path, lists: dict[str, str]) -> dict[str, str]:
    """The split of each stem, from files that list images. What is held out comes last, and so stays held out."""
    listed: dict[str, str] = {}
    for split, name in lists.items():
        places = folder / name, folder / PurePosixPath(name).name
        for file in [place for place in places if place.is_file()][:1]:
            listed |= {
                PurePosixPath(line.strip().replace("\\", "/")).stem: split.replace("valid", "val")
                for line in _text(file).splitlines()
            }
    return listed


def _from_list(file: Path) -> Description:
    names = {index: name for index, line in enumerate(_text(file).splitlines()) if (name := clean_name(line))}
    return Description(file, names, listed=_listed(file.parent, {split: f"{split}.txt" for split in _SPLITS}))


def _by_class(value: Any) -> dict[int, Any]:
    return {int(key): each for key, each in (enumerate(value) if isinstance(value, list) else value.items())}


def _from_yaml(file: Path) -> Description | None:
    """None if it is about something else."""
    import yaml

    if b"names" not in file.read_bytes().replace(b"\0", b""):
        return None
    try:
        document = yaml.load(_text(file), yaml.BaseLoader)  # all is text, so a class called 'no' stays that
        if not (isinstance(document, dict) and "names" in document):
            return None
        found = Description(
            file, {index: clean_name(name.strip()) for index, name in _by_class(document["names"]).items()}
        )
        if "kpt_shape" in document:
            count, numbers = map(int, document["kpt_shape"])
            if not (0 < count <= 10_000 and numbers in (2, 3)):
                raise ValueError("kpt_shape should be a number of keypoints, and 2 or 3")
            found.pose = count, numbers
            found.keypoints = {
                i: tuple(clean_name(n.strip()) for n in names)
                for i, names in _by_class(document.get("kpt_names") or {}).items()
            }
        for split in _SPLITS:
            for place in filter(None, value if isinstance(value := document.get(split), list) else [value]):
                if place.endswith(".txt"):
                    found.listed |= _listed(file.parent, {split: place})
                elif folder := _telling(place)[-1:]:
                    # A set that validates on its own training images holds nothing out.
                    found.folders.setdefault(folder, split.replace("valid", "val"))
        found.folders |= {
            (folder,): clean_name(split.strip()) or None for folder, split in (document.get("splits") or {}).items()
        }
    except (yaml.YAMLError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise GmmexError(f"{file.name} cannot be read ({' '.join(str(error).split())})") from None
    return found
