"""From the files and folders that a user names to a list of images, each with its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from gmmex.formats import images, labels, models, other_files, yolo_sets
from gmmex.formats.locating import Folders, files_under, folded, is_image
from gmmex.formats.matching import ImageMatch, ImageMatcher, settle_rivals
from gmmex.formats.models import ModelFile
from gmmex.formats.reading import ImageAnnotations, NotLabels
from gmmex.formats.report import Report
from gmmex.formats.splits import split_of_folders, standard_split
from gmmex.formats.voc import ImageSets, is_image_set
from gmmex.formats.yolo_descriptions import Description, may_be_description
from gmmex.records import Category
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.progress import Progress


@dataclass
class Entry:
    """One image to import, with what every label file says about it."""

    path: Path
    annotation_sets: list[ImageAnnotations] = field(default_factory=list)
    split: str | None = None
    folder_split: str | None = None  # the split that one of its folders is named after
    embedded: Callable[[], bytes] | None = None  # if the image is inside a label file, and not at `path`

    def read(self) -> bytes:
        """Return the image file's bytes."""
        return self.embedded() if self.embedded else images.read_bytes(self.path)


@dataclass
class Collection:
    """Everything that an import found."""

    entries: dict[Path, Entry] = field(default_factory=dict)  # by real path
    categories: dict[str, Category] = field(default_factory=dict)  # those declared, in order, with the id 0
    models: list[ModelFile] = field(default_factory=list)
    report: Report = field(default_factory=Report)

    def entry(self, path: Path) -> Entry:
        """Return the entry of an image, which is made if need be."""
        real_path = path.resolve()
        if real_path not in self.entries:
            self.entries[real_path] = Entry(path.parent.resolve() / path.name)
        return self.entries[real_path]

    def declare(self, category: Category) -> None:
        """Add a category. One that an earlier file declared keeps its place, and gains keypoints if it has none."""
        known = self.categories.setdefault(category.name, category)
        if category.keypoints and not known.keypoints:  # as when a file of poses follows a file of boxes
            self.categories[category.name] = replace(
                known, keypoints=category.keypoints, skeleton=category.skeleton, mirror_pairs=category.mirror_pairs
            )


def gather(paths: Sequence[Path], image_folder: Path | None, split: str | None, progress: Progress) -> Collection:
    """Read the labels and find the images, without opening those.

    `image_folder` is where the labels' images are, if the user has said. `split` is given to every image, unless the
    files have splits of their own and it is one of them: relabelling their held-out images would leak those into
    training.
    """
    for path in [*paths, *filter(None, [image_folder])]:
        if not path.exists():
            raise GmmexError(f"{path} does not exist.")
    gatherer = _Gatherer(image_folder and image_folder.resolve(), progress)
    for path in paths:
        if path.is_dir():
            gatherer.add_folder(path.resolve())
        else:
            gatherer.add_file(path.parent.resolve() / path.name)
    collection = gatherer.finish()
    if split := standard_split(split):
        _impose_split(collection, split)
    return collection


def _impose_split(collection: Collection, split: str) -> None:
    """Give the images the split that the user asked for."""
    files_use_it = any(entry.split == split for entry in collection.entries.values())
    for entry in collection.entries.values():
        if files_use_it and entry.split not in (None, split):
            collection.report.kept_split(entry.split)
        else:
            entry.split = split


class _Gatherer:
    """Builds a collection. Images are added as they are met, and the label files are read once all are known."""

    def __init__(self, image_folder: Path | None, progress: Progress) -> None:
        self._collection = Collection()
        self._report = self._collection.report
        self._progress = progress
        self._image_folder = image_folder
        self._folders = folders = Folders()
        self._matcher = ImageMatcher(folders, image_folder)
        self._descriptions = yolo_sets.Descriptions(folders, self._matcher, self._report)
        self._label_files: dict[Path, Path] = {}  # each with the folder that was being imported
        self._named_files: set[Path] = set()  # the label files that the user named one by one
        self._unused_files: list[Path] = []

    def add_folder(self, folder: Path) -> None:
        """Add everything in a folder, except what a YOLO training run has written there."""
        self._progress.report("Reading labels", 0)
        files = list(files_under(folder))
        self._descriptions.discover(files, folder)
        for file in files:
            if self._descriptions.is_run_output(file, folder):
                self._report.pass_over(file, "outputs of YOLO runs")
            elif is_image(file):
                self._collection.entry(file).folder_split = _split_inside(folder, file)
            elif is_image_set(file):
                continue
            elif file.suffix.lower() in labels.SUFFIXES:
                self._label_files.setdefault(file, folder)
            else:
                self._unused_files.append(file)

    def add_file(self, file: Path) -> None:
        """Add a file that the user named. One of an unknown suffix is taken for an image."""
        suffix = file.suffix.lower()
        if suffix == ".onnx":
            self._report.skip(file, "ONNX is only written; a model is imported from its .npz")
        elif suffix == models.SUFFIX:
            self._collection.models.append(ModelFile.read(file))
        elif may_be_description(file):
            try:
                self._add_description(self._descriptions.choose(file))
            except (GmmexError, OSError) as error:
                self._report.skip(file, getattr(error, "strerror", error))
        elif suffix in labels.SUFFIXES:
            self._label_files.setdefault(file, file.parent)
            self._named_files.add(file)
        elif is_image(file) or other_files.kind_of(file) == other_files.OTHER_FILES:
            self._collection.entry(file)
        else:
            self._report.skip(file, f"{other_files.kind_of(file)} cannot be imported")

    def _add_description(self, description: Description) -> None:
        """Add what a YOLO description names, or else the folder that it describes."""
        if not description.names_places:
            self.add_folder(description.folder)
            return
        members = self._descriptions.members(description)
        if not (members.images or members.label_files):
            raise GmmexError("none of the images that it names was found; correct its paths, or import its folder")
        for image in members.images:
            self._collection.entry(image)
        for file in members.label_files:
            self._label_files.setdefault(file, description.folder)
        self._unused_files += members.other_files

    def finish(self) -> Collection:
        """Read the label files, give their labels to the images, and work out the splits."""
        matches: list[ImageMatch] = []
        for done, (file, imported) in enumerate(self._label_files.items()):
            self._progress.report("Reading labels", done / len(self._label_files))
            matches += filter(None, (self._match(annotations, imported) for annotations in self._read(file, imported)))
        for match, refusal in settle_rivals(matches):
            if refusal:
                self._report.skip(match.annotations.source, refusal)
                continue
            self._collection.entry(match.image).annotation_sets.append(match.annotations)
            if match.repair:
                self._report.repaired[match.repair] += 1
        self._apply_descriptions()
        self._assign_splits()
        self._list_unused_files()
        return self._collection

    def _read(self, file: Path, imported: Path) -> list[ImageAnnotations]:
        """Read one label file, and declare its categories."""
        try:
            parsed = labels.read_labels(file, lambda: self._descriptions.of(file, imported), self._report)
        except GmmexError as error:
            if isinstance(error, NotLabels) and file not in self._named_files:
                self._unused_files.append(file)
            else:
                self._report.skip(file, error)
            return []
        for category in [*self._descriptions.new_categories(), *parsed.categories.values()]:
            self._collection.declare(category)
        return parsed.annotation_sets

    def _match(self, annotations: ImageAnnotations, imported: Path) -> ImageMatch | None:
        """Find the annotated image's file. If there is none, that is reported, unless the label file holds it."""
        try:
            match = self._matcher.match(annotations, imported)
            if annotations.optional and not match.is_expected:
                raise GmmexError("it is empty, and lies beside no image")
            is_certain = match.is_expected or self._image_folder is not None
            if annotations.embedded and not is_certain and annotations.embedded() != images.read_bytes(match.image):
                raise GmmexError("another image has the same name")
            return match
        except GmmexError as error:
            if annotations.embedded:
                entry = self._collection.entry(annotations.source.with_suffix(_image_suffix(annotations)))
                entry.embedded = annotations.embedded
                entry.folder_split = _split_inside(imported, annotations.source)
                entry.annotation_sets.append(annotations)
            elif annotations.optional:
                self._unused_files.append(annotations.source)
            else:
                self._report.skip(annotations.source, error)
            return None

    def _apply_descriptions(self) -> None:
        """Give the images that YOLO descriptions name their splits. Those with no label file are background."""
        # An image is not known to be empty if a file that could not be used may hold its labels.
        unplaced = [*self._unused_files, *(file for file, _ in self._report.skipped)]
        doubtful_stems = {folded(file.stem) for file in unplaced if file.suffix.lower() in labels.SUFFIXES}
        for description in self._descriptions.in_use():
            members = self._descriptions.members(description)
            for image, split in members.images.items():
                entry = self._collection.entries.get(image.resolve())
                if entry is None:
                    continue
                if entry.split is None:
                    entry.split = split
                if (
                    not entry.annotation_sets
                    and members.is_labelled(split)
                    and folded(image.stem) not in doubtful_stems
                ):
                    entry.annotation_sets.append(ImageAnnotations(description.source, [image.name], split=split))
        for category in self._descriptions.new_categories():
            self._collection.declare(category)

    def _assign_splits(self) -> None:
        """Give each image the split that its files name, or else the one that its folder is named after."""
        image_sets = ImageSets(self._folders)
        for entry in self._collection.entries.values():
            named = [entry.split, *(annotations.split for annotations in entry.annotation_sets)]
            named += [
                image_sets.split_of(annotations.source)
                for annotations in entry.annotation_sets
                if annotations.named_after_image
            ]
            # Where files disagree, the image is held out.
            entry.split = max(filter(None, named), key=lambda split: split != "train", default=None)
            entry.split = entry.split or image_sets.split_of(entry.path)
            if "" not in named:
                entry.split = entry.split or entry.folder_split

    def _list_unused_files(self) -> None:
        """Report the files that gave the import nothing."""
        used = self._descriptions.used_files() | self._collection.entries.keys()
        for file in sorted(set(self._unused_files) - used):
            self._report.pass_over(file, other_files.kind_of(file))


def _split_inside(imported: Path, file: Path) -> str | None:
    """Return the split that a folder between the imported one and a file is named after."""
    return split_of_folders(file.parent.relative_to(imported).parts)


def _image_suffix(annotations: ImageAnnotations) -> str:
    """Return a suffix for the image that a label file holds."""
    suffix = PureWindowsPath(*annotations.names).suffix
    return suffix if suffix.lower() in images.SUFFIXES else ".png"
