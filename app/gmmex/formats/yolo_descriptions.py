"""Parsing the files that describe a YOLO data set: its classes, its keypoints, and where each split's images are.

Ultralytics keeps these in a YAML file. Darknet has a list of class names, a list of images for each split, and a
.data file that names those lists.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from gmmex.formats.locating import Folders
from gmmex.formats.mirror_pairs import pairs_from_flip_indices
from gmmex.formats.reading import clean_name, label_bytes, label_text, numbered_keypoints
from gmmex.formats.splits import SPLITS, split_named, standard_split
from gmmex.formats.yolo_rows import KeypointShape, looks_like_labels
from gmmex.records import Category
from gmmex_core.errors import GmmexError

MAX_CLASSES = 100_000
YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = frozenset((*YAML_SUFFIXES, ".names", ".data"))

_NAME_LISTS = ("classes.txt", "_darknet.labels")
_VAGUE_NAME_LIST = "labels.txt"  # which other programs write too


@dataclass(frozen=True)
class Place:
    """A folder of images, or a text file that lists images, with their split."""

    path: Path
    split: str  # empty if the images have none
    is_list: bool


@dataclass(eq=False)
class Description:
    """What one file says about a YOLO data set."""

    source: Path
    names_file: Path  # the file that names the classes, which may be another
    class_names: dict[int, str]
    has_names: bool = True  # False if the classes are only counted
    keypoint_shape: KeypointShape | None = None
    keypoint_names: dict[int, tuple[str, ...]] = field(default_factory=dict)  # by class
    flip_indices: list[int] | None = None
    names_places: bool = False  # the file itself says where images are
    places: list[Place] = field(default_factory=list)  # those that exist
    missing_places: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.source.parent

    def keypoint_names_of(self, class_index: int) -> tuple[str, ...]:
        """Return the names of a class's keypoints, which are numbers unless the description gives others."""
        if self.keypoint_shape is None:
            return ()
        if class_index in self.keypoint_names:
            return self.keypoint_names[class_index]
        return numbered_keypoints(self.keypoint_shape.keypoints)

    def categories(self) -> list[Category]:
        """Return a category for every class number, unused ones too, so that an export keeps the numbers."""
        categories = []
        for index in range(max(self.class_names, default=-1) + 1):
            name = self.class_names.get(index, numbered_class(index))
            keypoints = self.keypoint_names_of(index)
            pairs = pairs_from_flip_indices(self.flip_indices, keypoints)
            categories.append(Category(0, name, keypoints, mirror_pairs=pairs))
        return categories


def numbered_class(index: int) -> str:
    """Return the name of a class that no file names."""
    return f"class {index}"


def precedence(file: Path) -> int:
    """Rank the kinds of description. Of those in one folder, only the kind with the lowest rank counts."""
    if file.suffix.lower() in YAML_SUFFIXES:
        return 0
    if file.suffix.lower() == ".data":
        return 1
    return 3 if file.name.lower() == _VAGUE_NAME_LIST else 2


def may_be_description(file: Path) -> bool:
    """Tell whether a file has the name of a description, and is not the label file of an image of that name."""
    if file.name.lower() not in (*_NAME_LISTS, _VAGUE_NAME_LIST):
        return file.suffix.lower() in SUFFIXES
    try:
        return not looks_like_labels(file)
    except OSError:
        return True  # reading it will report the cause


def read_description(file: Path, folders: Folders) -> Description | None:
    """Parse a description. Returns None for a file about something else, and raises `GmmexError` for a faulty one."""
    if file.suffix.lower() in YAML_SUFFIXES:
        return _read_yaml(file, folders)
    if file.suffix.lower() == ".data":
        return _read_darknet_data(file, folders)
    description = Description(file, file, _read_class_names(file))
    _add_lists_beside(description, folders)
    return description


def named_text(file: Path) -> str:
    """Read a file that belongs to a description. An error names the file, since it is reported for other files."""
    try:
        return label_text(file)
    except GmmexError as error:
        raise GmmexError(f"in {file.name}, {error}") from None


def possible_paths(written: str, folder: Path) -> list[Path]:
    """Return what a path in a description may mean, likeliest first. `folder` holds the description.

    Such paths often start from wherever the set was trained, so ever shorter endings are tried under the folder. An
    ending never drops the name of a split, lest `val/images` be taken for `images`.
    """
    path = PurePosixPath(written.strip().replace("\\", "/"))
    parts = path.parts
    last_start = len(parts) - 2 if len(parts) >= 2 and split_named(parts[-2]) else len(parts) - 1
    endings = [parts[start:] for start in range(1, last_start + 1) if ".." not in parts[start:]]
    candidates = [folder / path, *(folder.joinpath(*ending) for ending in endings)]
    # Ultralytics starts from a folder called `datasets`, and Darknet from the folder above its `cfg` or `data`.
    if len(parts) > 1:
        candidates.append(folder / "datasets" / path)
    if len(parts) > 1 and parts[0] in ("cfg", "data"):
        candidates.append(folder.parent / path)
    return [Path(os.path.normpath(candidate)) for candidate in candidates]


def _read_class_names(file: Path) -> dict[int, str]:
    """Read a list with one class on each line."""
    names = [clean_name(line) for line in named_text(file).rstrip().splitlines()]
    if "" in names:
        # Some tools count a blank line as a class and others do not, so the later classes' numbers are unknown.
        raise GmmexError(f"line {names.index('') + 1} of {file.name} is blank; remove it, or name that class")
    return dict(enumerate(names))


def _add_place(description: Description, written: str, split: str, folders: Folders, *, is_list: bool) -> None:
    """Add a place that the description names. A folder counts if either it or its folder of labels exists."""
    description.names_places = True
    for path in possible_paths(written, description.folder):
        listing = folders.listing(path.parent)
        found = listing.file(path.name) if is_list else listing.subfolder(path.name)
        if found or (not is_list and (path == description.folder or folders.label_folders_for(path))):
            description.places.append(Place(found or path, split, is_list))
            return
    description.missing_places.append(written)


def _add_lists_beside(description: Description, folders: Folders) -> None:
    """Add lists such as `Train.txt` that lie beside a description, for the splits that it does not name itself."""
    listing = folders.listing(description.folder)
    named_splits = {place.split for place in description.places}
    named_files = {place.path for place in description.places}
    for file in sorted(set(listing.files.values()) - named_files):
        split = split_named(file.stem) if file.suffix.lower() == ".txt" else None
        if split and split not in named_splits and not looks_like_labels(file):
            description.places.append(Place(file, split, is_list=True))


def _read_darknet_data(file: Path, folders: Folders) -> Description | None:
    """Parse a .data file, whose lines are `key = value`."""
    with file.open("rb") as opened:
        lines = opened.read(1 << 16).decode("utf-8-sig", "replace").splitlines()
    pairs = (line.partition("=") for line in lines)
    settings = {key.strip().lower(): value.strip().strip("\"'") for key, _, value in pairs}
    written = settings.get("names", "")
    if names_file := next((path for path in possible_paths(written, file.parent) if path.is_file()), None):
        description = Description(file, names_file, _read_class_names(names_file))
    elif settings.get("classes", "").isdecimal():
        description = _counted_classes(file, int(settings["classes"][:9]), folders)
        if written:
            description.missing_places.append(written)
    else:
        return None
    for key, value in settings.items():
        if value and (split := split_named(key)):
            _add_place(description, value, split, folders, is_list=True)
    _add_lists_beside(description, folders)
    return description


def _read_yaml(file: Path, folders: Folders) -> Description | None:
    """Parse Ultralytics' YAML file."""
    import yaml

    content = label_bytes(file).replace(b"\0", b"").lower()
    if b"names" not in content and b"nc:" not in content:
        return None
    try:
        document = yaml.load(named_text(file), yaml.BaseLoader)  # all is text, so a class called 'no' stays that
        if not isinstance(document, dict):
            return None
        document = {key.lower(): value for key, value in document.items() if value not in ("", "null", "~")}
        # A YAML file that defines a network counts its classes too.
        if "names" not in document and ("nc" not in document or "backbone" in document):
            return None
        description = _classes_from_yaml(file, document, folders)
        _add_keypoints_from_yaml(description, document)
        _add_places_from_yaml(description, document, folders)
    except (yaml.YAMLError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise GmmexError(f"{file.name} cannot be read ({' '.join(str(error).split())})") from None
    return description


def _by_class(values: Sequence[Any] | Mapping[str, Any]) -> dict[int, Any]:
    """Convert a list, or a map from class numbers, to a map."""
    if isinstance(values, str):
        raise ValueError(f"'{values}' should be a list, or a map from class numbers")
    if isinstance(values, Mapping):
        by_class = {int(key): value for key, value in values.items()}
    else:
        by_class = dict(enumerate(values))
    if not all(0 <= index < MAX_CLASSES for index in by_class):
        raise ValueError(f"classes should be numbered from 0 to {MAX_CLASSES - 1:,}")
    return by_class


def _classes_from_yaml(file: Path, document: dict[str, Any], folders: Folders) -> Description:
    """Start a description with the classes that a YAML file names or counts."""
    if "names" in document:
        names = {index: clean_name(name.strip()) for index, name in _by_class(document["names"]).items()}
        return Description(file, file, {index: name for index, name in names.items() if name})
    return _counted_classes(file, int(document["nc"]), folders)


def _counted_classes(file: Path, count: int, folders: Folders) -> Description:
    """Start a description from a file that only counts its classes. A list beside it may name them."""
    beside = (path for path in folders.listing(file.parent).files.values() if may_be_description(path))
    if name_lists := sorted((path for path in beside if precedence(path) > 1), key=precedence):
        return Description(file, name_lists[0], _read_class_names(name_lists[0]))
    indices = range(min(count, MAX_CLASSES))
    return Description(file, file, {index: numbered_class(index) for index in indices}, has_names=False)


def _add_keypoints_from_yaml(description: Description, document: dict[str, Any]) -> None:
    """Add the number, names and mirror order of the keypoints that a YAML file declares."""
    if "kpt_shape" not in document:
        return
    shape = description.keypoint_shape = KeypointShape(*map(int, document["kpt_shape"]))
    if not (0 < shape.keypoints <= 10_000 and shape.values_each in (2, 3)):
        raise ValueError("kpt_shape should be a number of keypoints, and 2 or 3")
    for index, listed in _by_class(document.get("kpt_names") or {}).items():
        names = description.keypoint_names[index] = tuple(clean_name(name.strip()) for name in listed)
        if len(set(names)) < len(names):
            raise ValueError(f"kpt_names names a keypoint of class {index} twice")
    if document.get("flip_idx"):
        description.flip_indices = [int(index) for index in document["flip_idx"]]


def _add_places_from_yaml(description: Description, document: dict[str, Any], folders: Folders) -> None:
    """Add what `train`, `val` and `test` name. gmmex's own key `splits` gives some folders another split."""
    own_splits = {folder: standard_split(split) or "" for folder, split in document.get("splits", {}).items()}
    root = PurePosixPath(document.get("path", "").replace("\\", "/"))
    for split in SPLITS:
        for value in (value for key, value in document.items() if split_named(key) == split):
            for written in filter(None, value if isinstance(value, list) else [value]):
                path = root / written.replace("\\", "/")
                is_list = path.suffix.lower() == ".txt"
                _add_place(description, str(path), own_splits.get(path.name, split), folders, is_list=is_list)
