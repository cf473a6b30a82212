"""The pictures that an import's files hold, and the labels that belong to each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gmmex.formats.collection import Entry
from gmmex.formats.fitting import SizeMismatch, fitted
from gmmex.formats.image_frames import frame_path
from gmmex.formats.images import ImageFileContents, frames_of
from gmmex.formats.reading import ImageAnnotations, Label
from gmmex.formats.report import Report
from gmmex_core.errors import GmmexError

PictureKey = tuple[Path, int]  # a file, and a frame of it


@dataclass(frozen=True)
class Picture:
    """An image file, or one frame of a file that has several."""

    entry: Entry
    frame: int = 0
    frame_count: int = 1

    @property
    def key(self) -> PictureKey:
        return self.entry.path, self.frame

    @property
    def path(self) -> Path:
        """The file's path. A frame's has its number added, as in `stack_t003.tif`."""
        return frame_path(self.entry.path, self.frame, self.frame_count)

    @property
    def annotation_sets(self) -> list[ImageAnnotations]:
        """A file's labels belong to its first frame."""
        return self.entry.annotation_sets if self.frame == 0 else []


@dataclass(frozen=True)
class FileLabels:
    """What one label file says about one picture, in the pixels of the upright picture."""

    source: str
    labels: list[Label]
    partial: bool  # the picture may have objects that have no label here
    coco_id: int | None


def path_text(path: Path) -> str:
    """A path as the project stores it."""
    return path.as_posix().encode(errors="replace").decode()


def read_pictures(
    entries: Iterable[Entry], on_error: Callable[[Path, GmmexError], object]
) -> Iterator[tuple[Picture, bytes, bytes]]:
    """Yield each picture with its own bytes, and with those of the whole file that holds it."""
    for entry in entries:
        try:
            file = entry.read()
            frames = frames_of(file)
            for frame, data in enumerate(frames):
                yield Picture(entry, frame, len(frames)), data, file
        except GmmexError as error:
            on_error(entry.path, error)


def labels_of(picture: Picture, contents: ImageFileContents, report: Report, *, ignore_size: bool) -> list[FileLabels]:
    """Check each file's labels against their picture. Those that do not fit it go to the report."""
    by_source: dict[str, FileLabels] = {}
    for annotations in picture.annotation_sets:
        try:
            labels = _fitted(annotations, contents, report, ignore_size)
        except GmmexError as error:
            report.skip(annotations.source, f"the labels of {picture.path.name}: {error}")
            if isinstance(error, SizeMismatch):
                report.wrong_size += 1
            continue
        source = path_text(annotations.source)
        if source in by_source:  # the file lists the picture twice
            by_source[source].labels.extend(labels)
        else:
            # A picture all of whose boxes were faulty is not known to be empty.
            partial = annotations.partial or (bool(annotations.labels) and not labels)
            by_source[source] = FileLabels(source, labels, partial, annotations.coco_id)
    return list(by_source.values())


def _fitted(
    annotations: ImageAnnotations, contents: ImageFileContents, report: Report, ignore_size: bool
) -> list[Label]:
    try:
        return list(fitted(annotations, contents, report))
    except SizeMismatch:
        if not ignore_size:
            raise
        report.repaired["images had labels for another size, which were taken as they are"] += 1
        return list(fitted(replace(annotations, size=None), contents, report))
