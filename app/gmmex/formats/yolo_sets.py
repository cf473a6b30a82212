"""What a YOLO data set says about its label files: class names, keypoints and splits.

Ultralytics keeps these in a YAML file. Darknet has a list of names, lists of images, and a .data file that names them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from gmmex.formats.locating import shared_length
from gmmex.formats.reading import clean_name, label_text
from gmmex_core.errors import GmmexError

SUFFIXES = frozenset((".yaml", ".yml", ".names", ".data"))
NAME_LISTS = ("classes.txt", "_darknet.labels")
_SPLITS = {"train": "train", "val": "val", "valid": "val", "test": "test"}
_DEPTH = 5  # folders above a label file

Place = tuple[str, ...]  # the parts of a path that tell one split from another, the last first


def _place(path: str) -> Place:
    parts = PurePosixPath(path.strip().replace("\\", "/")).parts
    return tuple(part for part in reversed(parts) if part not in ("..", "images", "labels"))


@dataclass
class Description:
    source: Path | None = None
    root: Path = field(default_factory=Path)
    names: dict[int, str] = field(default_factory=dict)
    pose: tuple[int, int] | None = None  # keypoints, and numbers for each
    keypoints: dict[int, tuple[str, ...]] = field(default_factory=dict)
    folders: dict[Place, str] = field(default_factory=dict)  # with their splits
    listed: dict[str, dict[Place, str]] = field(default_factory=dict)  # by stem

    def split_of(self, file: Path) -> str | None:
        """That of the listed image or the folder whose path is most like the file's. Empty if it is to have none."""
        own = _place((file.relative_to(self.root) if file.is_relative_to(self.root) else file).parent.as_posix())
        if listed := self.listed.get(file.stem):
            return listed[max(listed, key=lambda place: (shared_length(place, own), listed[place] != "train"))]
        likeness = {
            place: max((shared_length(place, own[i:]) for i in range(len(own))), default=0) for place in self.folders
        }
        best = max(likeness, key=lambda place: (likeness[place], self.folders[place] != "train"), default=None)
        return self.folders[best] if best and likeness[best] else None

    def add_list(self, name: str, split: str) -> None:
        """A set that validates on its own training images holds nothing out, so the first list to name one counts."""
        places = self.root / name, self.root / PurePosixPath(name.replace("\\", "/")).name
        for file in [place for place in places if place.is_file()][:1]:
            for last, *folders in filter(None, map(_place, _text(file).splitlines())):
                self.listed.setdefault(PurePosixPath(last).stem, {}).setdefault(tuple(folders), split)


class Descriptions:
    def __init__(self) -> None:
        self._in = cache(_read_folder)
        self._named: dict[Path, Description] = {}

    def name(self, file: Path) -> Path:
        """Use this description, which the user has named. Returns the folder that it describes."""
        read = {".yaml": _from_yaml, ".yml": _from_yaml, ".data": _from_data}.get(file.suffix.lower(), _from_list)
        if (found := read(file)) is None:
            raise GmmexError("it names no classes")
        self._named[found.root] = found
        return found.root

    def of(self, file: Path, imported: Path) -> Description:
        """Raises `GmmexError` if the nearest is faulty."""
        nearest, *others = [*self._above(file, imported), Description()]
        if nearest.source is None:
            return nearest
        # A list of classes beside the labels does not hide the splits that are given further up.
        splits = next((each for each in (nearest, *others) if each.split_of(file) is not None), nearest)
        return replace(nearest, root=splits.root, folders=splits.folders, listed=splits.listed)

    def _above(self, file: Path, imported: Path) -> Iterator[Description]:
        """One that lies outside what is imported may be another set's: it counts if it speaks of the file."""
        if named := next((self._named[folder] for folder in file.parents if folder in self._named), None):
            yield named
            return
        some = False
        for folder in file.parents[:_DEPTH]:
            inside, found = folder.is_relative_to(imported), self._in(folder)
            if isinstance(found, GmmexError):
                if inside and not some:
                    raise found
            elif found and (inside or found.split_of(file) is not None or folder / "labels" in file.parents):
                some = True
                yield found


def _read_folder(folder: Path) -> Description | GmmexError | None:
    kinds = (("*.yaml", "*.yml"), _from_yaml), (("*.data",), _from_data), (("*.names", *NAME_LISTS), _from_list)
    try:
        for patterns, read in kinds:
            files = sorted(
                file for pattern in patterns for file in folder.glob(pattern) if file.name[0] != "." and file.is_file()
            )
            found = list(filter(None, map(read, files)))
            if any(each.names != found[0].names for each in found):
                listed = " and ".join(file.name for file in files)
                raise GmmexError(f"{listed} name different classes; import the right one")
            if found:
                return replace(found[0], root=folder)
    except GmmexError as error:
        return error
    return None


def _text(file: Path) -> str:
    try:
        return label_text(file)
    except GmmexError as error:
        raise GmmexError(f"in {file.name}, {error}") from None


def _from_list(file: Path, lists: dict[str, str] | None = None) -> Description:
    names = {index: name for index, line in enumerate(_text(file).splitlines()) if (name := clean_name(line))}
    found = Description(file, file.parent, names)
    for key, split in _SPLITS.items():
        for name in filter(None, [(lists or {}).get(key), f"{key}.txt"]):
            found.add_list(name, split)
    return found


def _from_data(file: Path) -> Description | None:
    """None if it is about something else, or its list of names is not beside it."""
    with file.open("rb") as opened:
        lines = opened.read(1 << 16).decode("utf-8-sig", "replace").splitlines()
    keys = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    names = file.parent / PurePosixPath(keys.get("names", "").replace("\\", "/")).name
    return _from_list(names, keys) if names.is_file() else None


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
        root = (file.parent / document.get("path", "")).resolve()
        names = {i: name for i, text in _by_class(document["names"]).items() if (name := clean_name(text.strip()))}
        found = Description(file, root if root.is_dir() else file.parent, names)
        if "kpt_shape" in document:
            count, numbers = map(int, document["kpt_shape"])
            if not (0 < count <= 10_000 and numbers in (2, 3)):
                raise ValueError("kpt_shape should be a number of keypoints, and 2 or 3")
            found.pose = count, numbers
            named = _by_class(document.get("kpt_names") or {})
            found.keypoints = {i: tuple(clean_name(name.strip()) for name in names) for i, names in named.items()}
        found.folders = {
            (folder,): clean_name(split.strip()) for folder, split in (document.get("splits") or {}).items()
        }
        for key, split in _SPLITS.items():
            for place in filter(None, value if isinstance(value := document.get(key), list) else [value]):
                if place.endswith(".txt"):
                    found.add_list(place, split)
                else:
                    found.folders.setdefault(_place(place), split)
    except (yaml.YAMLError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise GmmexError(f"{file.name} cannot be read ({' '.join(str(error).split())})") from None
    return found
