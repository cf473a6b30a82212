"""From the files and folders that a user names to a list of images, each with its labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath

from gmmex.formats import images, labels, models, yolo_sets
from gmmex.formats.locating import ImageLocator, files_under
from gmmex.formats.models import ModelFile
from gmmex.formats.reading import NotLabels, Reading, Sheet, split_in
from gmmex.formats.report import Report
from gmmex.formats.voc import ImageSets
from gmmex.records import Category
from gmmex_core.errors import GmmexError
from gmmex_core.progress import Progress


@dataclass
class Entry:
    path: Path
    sheets: list[Sheet] = field(default_factory=list)
    split: str | None = None
    folder_split: str | None = None  # that the names of its folders speak of
    embedded: Callable[[], bytes] | None = None  # if the image is inside a label file, and not at `path`

    def read(self) -> bytes:
        return self.embedded() if self.embedded else images.read_bytes(self.path)


@dataclass
class Collection:
    entries: dict[Path, Entry] = field(default_factory=dict)  # by real path
    categories: dict[str, Category] = field(default_factory=dict)  # those declared, in order, with the id 0
    models: list[ModelFile] = field(default_factory=list)
    report: Report = field(default_factory=Report)

    def entry(self, path: Path) -> Entry:
        return self.entries.setdefault(path.resolve(), Entry(path.parent.resolve() / path.name))


def gather(paths: Sequence[Path], image_folder: Path | None, split: str | None, progress: Progress) -> Collection:
    """Read the labels and find the images, without opening those.

    `split` is given to every image, unless the files have splits of their own and it is one of them:
    relabelling their held-out images would leak those into training.
    """
    for path in [*paths, *filter(None, [image_folder])]:
        if not path.exists():
            raise GmmexError(f"{path} does not exist.")
    collection, locator = Collection(), ImageLocator(image_folder and image_folder.resolve())
    descriptions = yolo_sets.Descriptions()
    for path in paths:
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        if path.is_file() and path.suffix.lower() == ".onnx":
            collection.report.skip(path, "ONNX is only written; a model is imported from its .npz")
            continue
        if path.is_file() and path.suffix.lower() == models.SUFFIX:
            collection.models.append(ModelFile.read(path))
            continue
        if path.is_file() and (path.suffix.lower() in yolo_sets.SUFFIXES or path.name in yolo_sets.NAME_LISTS):
            try:
                path = descriptions.name(path)
            except (GmmexError, OSError) as error:
                collection.report.skip(path, getattr(error, "strerror", error))
                continue
        files = list(files_under(path, images.SUFFIXES | labels.SUFFIXES)) if path.is_dir() else [path]
        folder = path if path.is_dir() else path.parent
        for done, file in enumerate(files):
            progress.report("Reading labels", done / len(files))
            if file.suffix.lower() not in labels.SUFFIXES:
                collection.entry(file).folder_split = _split_of_folders(file, folder) if file is not path else None
                continue
            try:
                reading = labels.read_labels(file, partial(descriptions.of, imported=folder), collection.report)
                _add_labels(collection, reading, folder, locator)
            except GmmexError as error:
                if file is path or not isinstance(error, NotLabels):
                    collection.report.skip(file, error)

    image_sets, entries = ImageSets(), collection.entries.values()
    for entry in entries:
        listed = (sheet.split or image_sets.split_of(sheet.source) for sheet in entry.sheets)
        entry.split = max(filter(None, listed), key=lambda s: s != "train", default=None)
        entry.split = entry.split or image_sets.split_of(entry.path)
        if not any(sheet.split == "" for sheet in entry.sheets):
            entry.split = entry.split or entry.folder_split
    own = {entry.split for entry in entries}
    for entry in entries if split else ():
        if entry.split not in (None, split) and split in own:
            collection.report.kept_split(entry.split)
        else:
            entry.split = split
    return collection


def _add_labels(collection: Collection, reading: Reading, imported: Path, locator: ImageLocator) -> None:
    collection.categories |= reading.categories
    located = []
    for sheet in reading.sheets:
        try:
            path, exact = locator.locate(sheet, imported)
            if sheet.embedded and not exact and sheet.embedded() != images.read_bytes(path):
                raise GmmexError("another image has the same name")
            located += [(sheet, path, exact)] * (exact or not sheet.optional)
        except GmmexError as error:
            if sheet.embedded:
                entry = collection.entry(sheet.source.with_suffix(_suffix_of(sheet.names[0])))
                entry.embedded, entry.folder_split = sheet.embedded, _split_of_folders(sheet.source, imported)
                entry.sheets.append(sheet)
            elif not sheet.optional:
                collection.report.skip(sheet.source, error)
    claims = Counter(path for _, path in {(sheet.names[0], path) for sheet, path, _ in located})
    for sheet, path, exact in located:
        if exact or claims[path] == 1:
            collection.entry(path).sheets.append(sheet)
        else:
            collection.report.skip(sheet.source, f"the image {sheet.names[0]} was not found; {path} may be another's")


def _split_of_folders(file: Path, imported: Path) -> str | None:
    """From the folders inside the imported one."""
    return next(filter(None, (split_in(name, whole=True) for name in file.relative_to(imported).parts[-2::-1])), None)


def _suffix_of(name: str) -> str:
    return suffix if (suffix := PureWindowsPath(name).suffix).lower() in images.SUFFIXES else ".png"
