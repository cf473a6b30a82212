"""The one rule that matches annotations to their image, in every label format.

1. The image has up to two names. A file that describes one image (VOC, YOLO, LabelMe) gives it its own name, which
   comes first, because the name recorded inside goes stale when files are renamed. The recorded name comes second.
2. Each name is looked up in the folders where the image is expected, and only then searched for further afield. If an
   expected folder holds other images, the search stays inside it: a namesake elsewhere is another image.
3. A search that leaves two equally good images is refused.
4. Annotations that cannot be about the same image never share one. The best match keeps it, and a tie is refused.
"""

import heapq
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from gmmex.formats import images
from gmmex.formats.locating import (
    IMAGE_FOLDER_NAMES,
    LABEL_FOLDER_NAMES,
    Folders,
    files_under,
    folded,
    shared_length,
)
from gmmex.formats.reading import LABEL_SUFFIXES, ImageAnnotations
from gmmex.formats.splits import split_named, split_of_folders
from gmmex_core.errors import GmmexError

# Label Studio puts eight hexadecimal digits before an uploaded file's name. Eight that spell a date are left alone.
_UPLOAD_PREFIX = re.compile(r"^(?!(?:19|20)\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)")
_CURRENT_FOLDER = PurePosixPath()


@dataclass(frozen=True)
class ImageMatch:
    """An image that some annotations may be about."""

    annotations: ImageAnnotations
    image: Path
    imported: Path  # the folder that was being imported
    is_expected: bool  # the image lies where its annotations lead one to expect it, and no search was needed
    strength: tuple[int, ...]  # of two matches with one image, the greater is the better
    repair: str | None  # what the user should be told about a match that is not plain


@dataclass(frozen=True)
class _ImageName:
    """One name that an annotated image may have."""

    stems: tuple[str, ...]  # folded
    file_name: str  # preferred among the files that have one of the stems
    folder: PurePosixPath  # the folders before the name, as the label file records them
    any_suffix: bool  # the name says nothing reliable about the suffix
    repair: str | None = None


def _image_names(annotations: ImageAnnotations) -> list[_ImageName]:
    """Return the names to try for an annotated image, best first."""
    names = []
    for text in annotations.names:
        path = PurePosixPath(text.strip().replace("\\", "/"))
        has_suffix = path.suffix[1:].isalpha() or path.suffix.lower() in images.SUFFIXES
        stems: tuple[str, ...] = (folded(path.stem), folded(path.name)) if has_suffix else (folded(path.name),)
        names.append(_ImageName(stems, path.name, path.parent, path.suffix.lower() not in images.SUFFIXES))
    if annotations.named_after_image:
        names = _with_own_name(annotations.source, names)
    repair = "images were found without the prefix that Label Studio gave their names"
    for name in [name for name in names if _UPLOAD_PREFIX.match(name.file_name)]:
        stems = tuple(folded(unquote(_UPLOAD_PREFIX.sub("", stem))) for stem in name.stems)
        names.append(_ImageName(stems, _UPLOAD_PREFIX.sub("", name.file_name), _CURRENT_FOLDER, True, repair))
    return names


def _with_own_name(label_file: Path, recorded: list[_ImageName]) -> list[_ImageName]:
    """Put a label file's own name before the name that it records."""
    own = PurePosixPath(label_file.stem)
    stems: tuple[str, ...] = (folded(own.name),)
    if own.suffix.lower() in images.SUFFIXES:  # as in a.jpg.xml
        stems += (folded(own.stem),)
    if not recorded:
        return [_ImageName(stems, own.name, _CURRENT_FOLDER, True)]
    inside = recorded[0]
    if set(stems) & set(inside.stems):
        return [replace(inside, stems=stems, any_suffix=True)]
    file_name = own.name + PurePosixPath(inside.file_name).suffix
    by_own_name = "label files record another image's name, and were matched by their own"
    by_recorded_name = "label files have no image of their own name, and were matched by the name that they record"
    return [_ImageName(stems, file_name, inside.folder, True, by_own_name), replace(inside, repair=by_recorded_name)]


def _telling_folders(folder: Path | PurePosixPath) -> tuple[str, ...]:
    """Return the folder names that tell one image from its namesakes, innermost first."""
    names = (folded(name) for name in reversed(folder.parts))
    return tuple(name for name in names if name not in ("..", *IMAGE_FOLDER_NAMES, *LABEL_FOLDER_NAMES))


class _ImageIndex:
    """The images under some folders, arranged so that a search does not visit every namesake."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._by_ending: dict[tuple[str, ...], set[Path]] = {}
        self._by_ancestor: dict[tuple[str, Path], set[Path]] = {}
        for root in roots:
            for image in files_under(root, images.SUFFIXES):
                stem = folded(image.stem)
                folders = _telling_folders(image.parent)
                for depth in range(len(folders) + 1):
                    self._by_ending.setdefault((stem, *folders[:depth]), set()).add(image)
                for ancestor in image.parents:
                    self._by_ancestor.setdefault((stem, ancestor), set()).add(image)

    def with_longest_ending(self, stem: str, folders: tuple[str, ...]) -> set[Path]:
        """Return the images of a stem whose paths end in the most of these folders, given innermost first."""
        endings = ((stem, *folders[:depth]) for depth in range(len(folders), -1, -1))
        return next(filter(None, map(self._by_ending.get, endings)), set())

    def nearest(self, stem: str, candidates: set[Path], label_file: Path) -> set[Path]:
        """Return the candidates that share the most of their path with a label file."""
        below = (candidates & self._by_ancestor.get((stem, ancestor), set()) for ancestor in label_file.parents)
        return next(filter(None, below), candidates)


@dataclass(frozen=True)
class _ExpectedFolders:
    """Where the images of some annotations should be."""

    groups: list[list[Path]]  # likeliest first; the folders of one group are equally likely
    occupied: tuple[Path, ...]  # the likeliest that hold any images, to which a search is confined


class ImageMatcher:
    """Finds the image that some annotations are about."""

    def __init__(self, folders: Folders, image_folder: Path | None) -> None:
        """`image_folder` is where the user said that the images are, if they did."""
        self._folders = folders
        self._image_folder = image_folder
        self._index = cache(_ImageIndex)
        self._expected = cache(self._expected_folders)

    def match(self, annotations: ImageAnnotations, imported: Path) -> ImageMatch:
        """Find the annotated image while `imported` is read. Raises `GmmexError` if there is none, or several."""
        names = _image_names(annotations)
        # The subset of a file that describes one image is already spelt out by the folder that the file is in.
        subset, split = ("", None) if annotations.named_after_image else (annotations.subset, annotations.split)
        expected = [
            self._expected(
                annotations.source.parent, imported, name.folder, subset, split, annotations.named_after_image
            )
            for name in names
        ]
        for rank, name in enumerate(names):
            for closeness, group in enumerate(expected[rank].groups):
                if found := self._look_in(group, name):
                    return _single_match(annotations, imported, found, name, rank, closeness)
        for rank, name in enumerate(names):
            if found := self._search(annotations, name, expected[rank].occupied or self._search_roots(imported, split)):
                return _single_match(annotations, imported, found, name, rank, None)
        if self._image_folder:
            raise GmmexError(f"the image {annotations.image_name} was not found in {self._image_folder}")
        raise GmmexError(f"the image {annotations.image_name} was not found; name the folder of images")

    def _base_folders(self, label_folder: Path, imported: Path, named_after_image: bool) -> list[Path]:
        """Return the folders that an image's recorded path may start from, likeliest first."""
        if self._image_folder is None:
            mirrored = self._folders.image_folders_for(label_folder)
            bases = [*mirrored, label_folder, *self._folders.image_folders_in(label_folder)]
            if folded(label_folder.name) in LABEL_FOLDER_NAMES:
                bases.append(label_folder.parent)
            return bases
        if named_after_image and label_folder.is_relative_to(imported):
            inner = [
                name for name in label_folder.relative_to(imported).parts if folded(name) not in LABEL_FOLDER_NAMES
            ]
            return [self._image_folder.joinpath(*inner)]
        return [self._image_folder]

    def _expected_folders(
        self,
        label_folder: Path,
        imported: Path,
        recorded_folder: PurePosixPath,
        subset: str,
        split: str | None,
        named_after_image: bool,
    ) -> _ExpectedFolders:
        """Work out where the images should be that label files in a folder record under some path."""
        groups: list[list[Path]] = []
        subset_groups: list[list[Path]] = []
        relative_folder = _CURRENT_FOLDER if recorded_folder.is_absolute() else recorded_folder
        for base in self._base_folders(label_folder, imported, named_after_image):
            listing = self._folders.listing(base)
            subset_folder = listing.subfolder(subset)
            subset_folders = [subset_folder] if subset_folder else listing.split_folders.get(split or "", [])
            in_subset = [_joined(folder, relative_folder) for folder in subset_folders]
            in_base = [_joined(base, relative_folder)]
            # A path that leads from the label file to an image means that image, whatever subset folders there are.
            groups += [in_base, in_subset] if base == label_folder else [in_subset, in_base]
            subset_groups.append(in_subset)
            if named_after_image:
                groups.append([base])
        occupied: tuple[Path, ...] = ()
        for group in [*subset_groups, *groups]:
            # A folder round the imported one, such as a home folder, holds pictures that have nothing to do with it.
            inner = (folder for folder in group if folder == self._image_folder or folder not in imported.parents)
            if occupied := tuple(folder for folder in inner if self._folders.listing(folder).images):
                break
        if recorded_folder.is_absolute() and self._image_folder is None:
            groups.insert(len(groups) if named_after_image else 0, [Path(recorded_folder)])
        return _ExpectedFolders(groups, occupied)

    def _look_in(self, folders: Sequence[Path], name: _ImageName) -> set[Path]:
        """Return the images of a name that lie directly in some folders."""
        listings = [self._folders.listing(folder) for folder in folders]
        named = {file for listing in listings if (file := listing.file(name.file_name))}
        if named := {file for file in named if file.suffix.lower() not in LABEL_SUFFIXES}:
            return named
        if not name.any_suffix:
            return set()
        return {image for listing in listings for stem in name.stems for image in listing.images.get(stem, ())}

    def _search_roots(self, imported: Path, split: str | None) -> tuple[Path, ...]:
        """Return the folders that are searched for an image that no expected folder accounts for."""
        if self._image_folder:
            return (self._image_folder,)
        of_split = self._folders.listing(imported.parent).split_folders.get(split or "", [])
        return tuple(dict.fromkeys([imported, *self._folders.image_folders_in(imported.parent), *of_split]))

    def _search(self, annotations: ImageAnnotations, name: _ImageName, roots: tuple[Path, ...]) -> set[Path]:
        """Return the images under some folders that fit a name best."""
        index = self._index(roots)
        for stem in name.stems:
            found = index.with_longest_ending(stem, _wanted_folders(annotations, name))
            if not annotations.named_after_image:
                found = _preferring(found, lambda image: _lies_in_subset(image, annotations))
                found = _preferring(found, lambda image: folded(image.name) == folded(name.file_name))
            found = index.nearest(stem, found, annotations.source)
            found = {
                image
                for image in found
                if image.parent == self._image_folder or not _in_other_split(image, annotations)
            }
            found = _preferring(found, lambda image: folded(image.name) == folded(name.file_name))
            found = _preferring(found, lambda image: _lies_in_subset(image, annotations))
            if found := _preferring(found, lambda image: folded(image.parent.name) in IMAGE_FOLDER_NAMES):
                return found
        return set()


def _joined(folder: Path, relative: PurePosixPath) -> Path:
    """Join two paths, leaving no `..` in the result."""
    return Path(os.path.normpath(folder / relative))


def _preferring(candidates: set[Path], is_better: Callable[[Path], bool]) -> set[Path]:
    """Return the candidates that pass a test, or all of them if none does."""
    return set(filter(is_better, candidates)) or candidates


def _wanted_folders(annotations: ImageAnnotations, name: _ImageName) -> tuple[str, ...]:
    """Return the folders that the image's path should end in, innermost first."""
    recorded = _telling_folders(name.folder)
    return _telling_folders(annotations.source.parent) if annotations.named_after_image and not recorded else recorded


def _lies_in_subset(image: Path, annotations: ImageAnnotations) -> bool:
    """Tell whether one of the folders just above an image is named after its annotations' subset or split."""
    folders = image.parent.parts[-3:]
    if annotations.subset and folded(annotations.subset) in map(folded, folders):
        return True
    return annotations.split is not None and annotations.split in map(split_named, folders)


def _in_other_split(image: Path, annotations: ImageAnnotations) -> bool:
    """Tell whether an image and a label file lie in folders that are named after different splits."""
    common = shared_length(image.parent.parts, annotations.source.parent.parts)
    splits = {split_of_folders(file.parent.parts[common:][-3:]) for file in (image, annotations.source)}
    return len(splits - {None}) == 2


def _single_match(
    annotations: ImageAnnotations, imported: Path, found: set[Path], name: _ImageName, rank: int, closeness: int | None
) -> ImageMatch:
    """Make a match of the one image that was found.

    `rank` is the name's place among the image's names. `closeness` is the place of the image's folder among the
    expected ones, or None if the image was found by a search.
    """
    found = _preferring(found, lambda image: name.file_name in (image.stem, image.name))
    if len(found) > 1:
        first, second = heapq.nsmallest(2, found)
        raise GmmexError(f"its image could be {first} or {second}; name the folder of images")
    (image,) = found
    folders = _telling_folders(image.parent)
    repair = name.repair
    if closeness is None and (recorded := _telling_folders(name.folder)) and recorded[0] not in folders:
        repair = repair or "images were found by name, in another folder than their labels record"
    strength = (
        -rank,
        closeness is not None,
        _lies_in_subset(image, annotations),
        shared_length(folders, _wanted_folders(annotations, name)),
        -(closeness or 0),
        name.file_name in (image.stem, image.name),
    )
    return ImageMatch(annotations, image, imported, closeness is not None, strength, repair)


def _identity(annotations: ImageAnnotations) -> tuple[object, ...]:
    """Return what tells the image that some annotations mean from the images that their rivals mean."""
    return (annotations.source,) if annotations.named_after_image else (*annotations.names, annotations.subset)


def settle_rivals(matches: Sequence[ImageMatch]) -> Iterator[tuple[ImageMatch, str | None]]:
    """Yield each match, with the reason for refusing it or else None.

    Rivals are annotations that mean different images and found the same one: two entries of one file, or two files of
    one format that each describe one image.
    """
    rivals: dict[tuple[object, ...], list[ImageMatch]] = {}
    for match in matches:
        source = match.annotations.source
        family = (match.imported, source.suffix.lower()) if match.annotations.named_after_image else source
        rivals.setdefault((match.image, family), []).append(match)
    for group in rivals.values():
        ranked = sorted(group, key=lambda match: match.strength, reverse=True)
        best = ranked[0]
        runner_up = next(
            (match for match in ranked if _identity(match.annotations) != _identity(best.annotations)), None
        )
        for match in group:
            if _identity(match.annotations) != _identity(best.annotations):
                yield match, _refusal(match, best)
            elif runner_up and runner_up.strength == best.strength:
                yield match, _refusal(match, runner_up)
            else:
                yield match, None


def _refusal(match: ImageMatch, rival: ImageMatch) -> str:
    """Say why a match loses its image to a rival that is at least as good."""
    annotations = rival.annotations
    other = (
        str(annotations.source)
        if annotations.named_after_image
        else f"the entry {PurePosixPath(annotations.subset, *annotations.names)}"
    )
    if rival.strength == match.strength:
        return f"{match.image} could be its image or that of {other}; import them apart, each with its folder of images"
    return f"the image {match.annotations.image_name} was not found; {match.image} belongs to {other}"
