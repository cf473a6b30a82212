"""Finding the images and label files that a YOLO description names."""

import os
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from gmmex.formats.locating import Folders, files_under, is_image
from gmmex.formats.matching import ImageMatcher
from gmmex.formats.reading import ImageAnnotations
from gmmex.formats.splits import split_named
from gmmex.formats.yolo_descriptions import Description, Place, may_be_description, named_text, possible_paths
from gmmex_core.errors import GmmexError


@dataclass
class Members:
    """The files that a description names, with their splits."""

    images: dict[Path, str] = field(default_factory=dict)
    label_files: dict[Path, str] = field(default_factory=dict)
    other_files: list[Path] = field(default_factory=list)  # that lie in the named folders
    missing_images: int = 0  # listed, but found neither as an image nor as a label file

    @cached_property
    def _labelled_splits(self) -> set[str]:
        return set(self.label_files.values())

    def is_labelled(self, split: str) -> bool:
        """Tell whether a split has been labelled, so that an image in it with no label file is background.

        A set with no label files has not been, and a test split is often published without its labels.
        """
        return "test" in self._labelled_splits if split == "test" else bool(self._labelled_splits)


def find_members(description: Description, folders: Folders, matcher: ImageMatcher) -> Members:
    """List what a description names. A file that is in several places has the split of the most specific."""
    members = Members()
    for place in sorted(description.places, key=_generality):
        if place.is_list:
            _add_listed(members, place, description, folders, matcher)
        else:
            _add_folder(members, place, folders)
    return members


def _generality(place: Place) -> tuple[bool, int, bool, bool]:
    """Order places with lists before folders, and inner folders before outer ones.

    If several splits name one place, train comes first: a set that validates on its training images holds nothing out.
    Between val and test, the place's own name decides.
    """
    depth = 0 if place.is_list else len(place.path.parts)
    return not place.is_list, -depth, place.split != "train", split_named(place.path.stem) != place.split


def _add_folder(members: Members, place: Place, folders: Folders) -> None:
    """Add the files at any depth in a folder of images, and in the folder of labels that mirrors it."""
    for folder in (place.path, *folders.label_folders_for(place.path)):
        for file in files_under(folder):
            if is_image(file) and folder == place.path:
                members.images.setdefault(file, place.split)
            elif file.suffix.lower() == ".txt" and not may_be_description(file):
                members.label_files.setdefault(file, place.split)
            else:
                members.other_files.append(file)


def _add_listed(
    members: Members, place: Place, description: Description, folders: Folders, matcher: ImageMatcher
) -> None:
    """Add the images that a text file lists, one on each line, and their label files."""

    @cache
    def possible_folders(written: PurePosixPath) -> list[Path]:
        starts = dict.fromkeys((place.path.parent, description.folder))
        candidates = (path.parent for start in starts for path in possible_paths(f"{written}/file", start))
        return [folder for folder in candidates if os.path.isdir(folder) or folders.label_folders_for(folder)]  # noqa: PTH112 (unlike Path's, it takes any text)

    for line in filter(None, map(str.strip, named_text(place.path).splitlines())):
        written = PurePosixPath(line.replace("\\", "/"))
        image = None
        label_file = None
        for folder in possible_folders(written.parent):
            image = folders.listing(folder).file(written.name)
            label_file = _label_file(folder, written.stem, folders)
            if image or label_file:
                break
        else:
            try:
                image = matcher.match(ImageAnnotations(place.path, [line], split=place.split), description.folder).image
            except GmmexError:
                members.missing_images += 1
                continue
            label_file = _label_file(image.parent, image.stem, folders)
        if image and is_image(image):
            members.images.setdefault(image, place.split)
        if label_file:
            members.label_files.setdefault(label_file, place.split)


def _label_file(image_folder: Path, stem: str, folders: Folders) -> Path | None:
    """Return an image's label file, which is in the mirroring folder of labels, or else beside the image."""
    places = (*folders.label_folders_for(image_folder), image_folder)
    return next(filter(None, (folders.listing(folder).file(f"{stem}.txt") for folder in places)), None)
