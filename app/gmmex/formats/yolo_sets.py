"""Deciding which YOLO description speaks for a label file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from gmmex.formats import yolo_descriptions
from gmmex.formats.locating import IMAGE_FOLDER_NAMES, Folders, folded, shared_length
from gmmex.formats.matching import ImageMatcher
from gmmex.formats.mirror_pairs import pairs_from_flip_indices
from gmmex.formats.report import Report
from gmmex.formats.splits import split_named
from gmmex.formats.yolo_descriptions import Description, may_be_description, precedence, read_description
from gmmex.formats.yolo_members import Members, find_members
from gmmex.records import Category
from gmmex_core.errors import GmmexError

SUFFIXES = yolo_descriptions.SUFFIXES

_MAX_LEVELS = 5  # of folders above a label file, in which its description is sought
_RUN_FOLDERS = ("detect", "segment", "pose", "obb", "classify", "train", "val", "predict")  # inside `runs`


@dataclass(frozen=True)
class LabelContext:
    """What a YOLO label file does not say about itself."""

    description: Description | None  # of its classes and keypoints
    split: str | None  # None if no description names the file, and empty if one says that it has no split


class Descriptions:
    """The YOLO descriptions that one import meets."""

    def __init__(self, folders: Folders, matcher: ImageMatcher, report: Report) -> None:
        self._folders = folders
        self._matcher = matcher
        self._report = report
        self._in_folder = cache(self._read_folder)
        self._nearest = cache(self._find_nearest)
        self._combined = cache(_with_names_of)
        self._members: dict[Description, Members] = {}
        self._naming: dict[Path, list[Description]] = {}  # by label file, the descriptions that name it
        self._chosen: dict[Path, Description] = {}  # by folder, those that the user named
        self._in_use: dict[Description, None] = {}
        self._declared: set[Description] = set()
        self._new_categories: list[Category] = []
        self._used_files: set[Path] = set()

    def choose(self, file: Path) -> Description:
        """Read a description that the user has named, which takes precedence over any other."""
        description = read_description(file, self._folders)
        if description is None:
            raise GmmexError("it names no classes")
        self._chosen[description.folder] = description
        self._use(description)
        return description

    def discover(self, files: Sequence[Path], imported: Path) -> None:
        """Read the descriptions among an imported folder's files. A faulty one is reported with its label files."""
        for folder in dict.fromkeys(file.parent for file in files if may_be_description(file)):
            found = self._in_folder(folder)
            if isinstance(found, GmmexError) or folder in self._chosen:
                continue
            for description in found:
                if any(image.is_relative_to(imported) for image in self.members(description).images):
                    self._use(description)

    def is_run_output(self, file: Path, imported: Path) -> bool:
        """Tell whether a file is one that YOLO wrote under `runs` while it trained or predicted."""
        inner = file.parts[len(imported.parts) : -1]
        if "runs" not in inner[:-1] or inner[inner.index("runs") + 1] not in _RUN_FOLDERS:
            return False
        return bool(self._in_use) and not any(
            file in members.images or file in members.label_files for members in self._members.values()
        )

    def members(self, description: Description) -> Members:
        """Return the files that a description names."""
        if description not in self._members:
            self._members[description] = find_members(description, self._folders, self._matcher)
            for file in self._members[description].label_files:
                self._naming.setdefault(file, []).append(description)
        return self._members[description]

    def of(self, file: Path, imported: Path) -> LabelContext:
        """Return a label file's classes and split. Raises `GmmexError` if its description is faulty or ambiguous."""
        nearest = self._nearest(file.parent, imported)  # this also reads the descriptions above the file
        naming = self._best_naming(file)
        if naming and self._is_chosen(naming):
            nearest = ()
        if isinstance(nearest, GmmexError):
            raise nearest
        if naming is None:
            description = _agreed(nearest)
            split = None
        else:
            description = naming
            split = self.members(naming).label_files[file]
            self._use(naming)
            if nearest and self._overrides_names(nearest[0], naming):
                description = self._combined(naming, _agreed(nearest))
        if description:
            self._declare(description)
        return LabelContext(description, split)

    def in_use(self) -> list[Description]:
        """Return the descriptions that name some of what is being imported."""
        for description in self._in_use:
            if not self.members(description).label_files and description.names_places:
                self._declare(description)
        return list(self._in_use)

    def new_categories(self) -> list[Category]:
        """Return the categories of the descriptions that have come into use since the last call."""
        categories = self._new_categories
        self._new_categories = []
        return categories

    def used_files(self) -> set[Path]:
        """Return the descriptions, lists of names and lists of images that the import has used."""
        return self._used_files

    def _use(self, description: Description) -> None:
        """Note that a description's places count, and report those that are missing."""
        if description in self._in_use:
            return
        self._in_use[description] = None
        self._used_files |= {description.source, description.names_file, *(place.path for place in description.places)}
        name = description.source.name
        if missing := list(dict.fromkeys(description.missing_places)):
            self._report.repaired[f"of the places that {name} names were not found: {', '.join(missing)}"] = len(
                missing
            )
        if count := self.members(description).missing_images:
            self._report.repaired[f"of the images that {name} lists were not found"] += count

    def _declare(self, description: Description) -> None:
        """Note that a description's classes are in use."""
        if description in self._declared:
            return
        self._declared.add(description)
        self._used_files |= {description.source, description.names_file}
        self._new_categories += description.categories()
        indices = description.flip_indices
        if indices and pairs_from_flip_indices(indices, list(map(str, indices))) is None:
            self._report.skip(description.source, "its flip_idx is left out: it does not pair the keypoints")

    def _overrides_names(self, nearest: Description, naming: Description) -> bool:
        """Tell whether a bare list of classes names some labels' classes, in place of the description that names them.

        It does if the user chose it, or if it is nearer to the labels, which were then drawn with it.
        """
        return not nearest.names_places and (self._is_chosen(nearest) or naming.folder in nearest.folder.parents)

    def _is_chosen(self, description: Description) -> bool:
        return self._chosen.get(description.folder) is description

    def _best_naming(self, file: Path) -> Description | None:
        """Return the description that names a label file: the user's choice, or else the nearest."""

        def closeness(description: Description) -> tuple[bool, int, int]:
            shared = shared_length(description.folder.parts, file.parts)
            return self._is_chosen(description), shared, -precedence(description.source)

        naming = self._naming.get(file, [])
        best = max(map(closeness, naming), default=None)
        return _agreed([description for description in naming if closeness(description) == best])

    def _find_nearest(self, label_folder: Path, imported: Path) -> tuple[Description, ...] | GmmexError:
        """Return the descriptions in the nearest folder that has any which may be about a folder of labels.

        One that lies outside what is imported may be another set's, so it counts only if the labels are in its own
        `labels` folder.
        """
        above = (label_folder, *label_folder.parents)
        if chosen := next((self._chosen[folder] for folder in above if folder in self._chosen), None):
            return (chosen,)
        candidates: list[tuple[Description, ...] | GmmexError] = []
        for folder in above[:_MAX_LEVELS]:
            found = self._in_folder(folder)
            if not (folder.is_relative_to(imported) or folder / "labels" in above):
                continue
            if isinstance(found, GmmexError):
                candidates.append(found)
            else:
                candidates.append(tuple(description for description in found if _covers(description, label_folder)))
        return next(filter(None, candidates), ())

    def _read_folder(self, folder: Path) -> tuple[Description, ...] | GmmexError:
        """Read the descriptions that lie directly in a folder, of the kind that takes precedence."""
        files = sorted(filter(may_be_description, set(self._folders.listing(folder).files.values())))
        try:
            for rank in sorted(set(map(precedence, files))):
                read = (read_description(file, self._folders) for file in files if precedence(file) == rank)
                if found := tuple(filter(None, read)):
                    for description in found:
                        self.members(description)
                    return found
        except GmmexError as error:
            return error
        except OSError as error:
            return GmmexError(f"a description in {folder} cannot be read ({error.strerror})")
        return ()


def _agreed(descriptions: Sequence[Description]) -> Description | None:
    """Return the first of some equally good descriptions, provided that they name the same classes."""
    if any(description.class_names != descriptions[0].class_names for description in descriptions):
        names = " and ".join(description.source.name for description in descriptions)
        raise GmmexError(f"{names} name different classes; import the right one")
    return descriptions[0] if descriptions else None


def _with_names_of(description: Description, names: Description) -> Description:
    """Return a description with the class names of another."""
    return replace(description, names_file=names.names_file, class_names=names.class_names, has_names=names.has_names)


def _covers(description: Description, label_folder: Path) -> bool:
    """Tell whether labels that a description does not name are still part of its set, as an unnamed split is."""
    set_folders = list(_set_folders(description))
    return not set_folders or label_folder.is_relative_to(os.path.commonpath(set_folders))


def _set_folders(description: Description) -> Iterator[Path]:
    """Yield the folder that holds each named place's set, which is `pets` for `pets/images/train`."""
    for place in description.places:
        if place.is_list or not place.path.is_relative_to(description.folder):
            continue
        folder = description.folder
        for name in place.path.relative_to(folder).parts[:-1]:
            if folded(name) in IMAGE_FOLDER_NAMES or split_named(name):
                break
            folder /= name
        yield folder
