"""Recognising the pictures of an import that the project has, or once had.

A picture is the same as a stored image if it has the same bytes, or if it is that image encoded again. The second test
is exact, because two frames of a still scene can differ by less than a JPEG does from its original.
"""

import hashlib
import io
import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

import numpy as np
from PIL import Image, JpegImagePlugin

from gmmex.formats import images as image_files
from gmmex.formats.collection import Entry
from gmmex.formats.images import ImageFileContents
from gmmex.records import ImageInfo
from gmmex.store import images, removal
from gmmex.store.project import Project
from gmmex.store.removal import RemovedImage
from gmmex.workflows.dataset.pixels import pixels
from gmmex.workflows.export.exported_images import file_names
from gmmex.workflows.importing.pictures import Picture, path_text, read_pictures
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_MAX_NAMESAKES = 8  # a name that more images share, such as 0001.jpg, says nothing about which one is meant
_MAX_THUMBNAIL_DIFFERENCE = 8  # mean grey levels; pictures that differ by more are not worth decoding
_JPEG_START = b"\xff\xd8"
_EXPORT_NUMBER = re.compile(r"-\d+-*$")  # what an export adds to a name that is taken


@dataclass(frozen=True)
class Recognised:
    """A picture among the files, with the image that it is, or once was, in the project."""

    picture: Picture
    image: ImageInfo | RemovedImage
    stored_path: str
    same_bytes: bool
    contents: ImageFileContents | None  # without the bytes; None unless there are labels to check against it


@dataclass(frozen=True)
class _Identified:
    """A picture, with the digest of the stored file that shows the same."""

    picture: Picture
    digest: str
    same_bytes: bool
    contents: ImageFileContents | None


def recognise(project: Project, entries: Sequence[Entry], progress: Progress) -> list[Recognised]:
    """Match pictures to the project's images one to one, so that two files of an import never become one image."""
    stored = _StoredImages(project)
    if not stored.paths:
        return []
    position = {entry.path: index for index, entry in enumerate(entries)}
    pictures = read_pictures(entries, lambda path, error: None)  # a faulty file is reported when it is to be stored

    def identify(read: tuple[Picture, bytes, bytes]) -> tuple[Picture, _Identified | None]:
        with suppress(GmmexError):
            return read[0], stored.identify(*read)
        return read[0], None

    identified = []
    for picture, found in thread_map(identify, pictures, uses_blas=False):
        progress.report("Comparing with the project", position[picture.entry.path] / len(entries))
        if found:
            identified.append(found)
    return stored.assign(identified)


def _name_key(stem: str) -> str:
    """A name without its case and punctuation, which exports change."""
    return "".join(filter(str.isalnum, stem.casefold()))


def _stem_with_folder(path: PurePosixPath) -> str:
    return path.parent.name + path.stem


class _StoredImages:
    """The project's images, and those that were removed from it, indexed by their bytes and their names."""

    def __init__(self, project: Project) -> None:
        self._project = project
        with project.reading() as db:
            present = images.list_images(db)
            removed = removal.list_removed_images(db)
            self.paths = images.image_paths(db) | {image.id: image.path for image in removed}
        self._images: list[ImageInfo | RemovedImage] = [*present, *removed]
        self._originals = {copy: image.digest for image in removed for copy in image.exported_digests or ()}
        self._originals |= {image.digest: image.digest for image in self._images}
        self._exported_stems = {
            image.id: PurePosixPath(name).stem
            for image, name in zip(present, file_names(project, present), strict=True)
        }
        self._by_exported_stem = {self._exported_stems[image.id]: image for image in present}
        self._namesakes: dict[str, list[ImageInfo]] = defaultdict(list)
        for image in present:
            path = PurePosixPath(self.paths[image.id])
            for key in {
                _name_key(stem) for stem in (path.stem, _stem_with_folder(path), self._exported_stems[image.id])
            }:
                self._namesakes[key].append(image)

    def identify(self, picture: Picture, data: bytes, whole_file: bytes) -> _Identified | None:
        """Find the stored file that shows the same as a picture. Any thread may call this."""
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._originals and picture.frame == 0 and picture.frame_count > 1:
            digest = hashlib.sha256(whole_file).hexdigest()  # older projects hold the whole file, as its first frame
        original = self._originals.get(digest)
        candidates = [] if original else self._images_named_like(picture.path.stem)
        if not (original or candidates):
            return None
        if original and not picture.annotation_sets:
            return _Identified(picture, original, digest == original, None)
        contents = image_files.inspect(data)
        original = original or next((image.digest for image in candidates if self._is_encoding(contents, image)), None)
        if original is None:
            return None
        return _Identified(picture, original, digest == original, replace(contents, data=b"", thumbnail=b""))

    def _images_named_like(self, stem: str) -> list[ImageInfo]:
        found = [self._by_exported_stem[stem]] if stem in self._by_exported_stem else []
        for name in (stem, _EXPORT_NUMBER.sub("", stem)):
            namesakes = self._namesakes.get(_name_key(name), [])
            if len(namesakes) <= _MAX_NAMESAKES:
                found += namesakes
        return list(dict.fromkeys(found))

    def _is_encoding(self, contents: ImageFileContents, image: ImageInfo) -> bool:
        """Whether a file is a stored image encoded again, without loss or as a JPEG."""
        if contents.size != (image.width, image.height):
            return False
        with self._project.reading() as db:
            thumbnail = images.thumbnail_bytes(db, image.digest)
        if np.abs(_coarse(thumbnail) - _coarse(contents.thumbnail)).mean() > _MAX_THUMBNAIL_DIFFERENCE:
            return False
        original = pixels(self._project, image)
        copy = image_files.decode(contents.data)
        if np.array_equal(original, copy):
            return True
        return contents.data.startswith(_JPEG_START) and np.array_equal(_compressed_like(contents.data, original), copy)

    def assign(self, identified: Sequence[_Identified]) -> list[Recognised]:
        """Give each picture one of the images that show the same. Where there are several, paths and names decide."""
        paths = {image_id: PurePosixPath(path) for image_id, path in self.paths.items()}
        # Each round has a key for an image's id and one for a picture's path, and matches those whose keys are equal.
        rounds: list[tuple[Callable[[int], Hashable], Callable[[PurePosixPath], Hashable]]] = [
            (lambda image: paths[image], lambda path: path),
            (lambda image: paths[image].parts[-2:], lambda path: path.parts[-2:]),
            (self._exported_stems.get, lambda path: path.stem),
            (lambda image: _name_key(_stem_with_folder(paths[image])), lambda path: _name_key(path.stem)),
            (lambda image: paths[image].stem, lambda path: path.stem),
            (lambda image: None, lambda path: None),
        ]
        matched: dict[int, Recognised] = {}  # by image
        for image_key, picture_key in rounds:
            free: dict[Hashable, deque[ImageInfo | RemovedImage]] = defaultdict(deque)
            for image in self._images:
                if image.id not in matched:
                    free[image.digest, image_key(image.id)].append(image)
            unmatched = []
            for found in identified:
                if waiting := free.get((found.digest, picture_key(PurePosixPath(path_text(found.picture.path))))):
                    image = waiting.popleft()
                    path = self.paths[image.id]
                    matched[image.id] = Recognised(found.picture, image, path, found.same_bytes, found.contents)
                else:
                    unmatched.append(found)
            if not (identified := unmatched):
                break
        return [matched[image_id] for image_id in sorted(matched)]


def _coarse(thumbnail: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(thumbnail)).convert("L").resize((8, 8), Image.Resampling.BOX), float)


def _compressed_like(jpeg: bytes, original: np.ndarray) -> np.ndarray:
    """The pixels that result from compressing an image with the settings of an existing JPEG file."""
    model = JpegImagePlugin.JpegImageFile(io.BytesIO(jpeg))
    settings = {"qtables": model.quantization, "subsampling": JpegImagePlugin.get_sampling(model)}
    Image.fromarray(original).convert(model.mode).save(file := io.BytesIO(), "JPEG", **settings)
    return image_files.decode(file.getvalue())
