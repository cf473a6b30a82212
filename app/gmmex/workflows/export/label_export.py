"""Writing a project's labels, with their images, for other programs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from gmmex.formats.labels import FORBIDDEN_IN_FILE_NAMES, WRITERS, YOLO_FORMATS
from gmmex.formats.reading import Label
from gmmex.formats.splits import SPLITS
from gmmex.formats.writing import ExportDataset, ExportImage
from gmmex.formats.yolo_export import validation_split
from gmmex.records import ImageInfo
from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.export.exported_images import exported_bytes, file_names
from gmmex.workflows.output_files import folder_writer
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.progress import Progress


@dataclass(frozen=True)
class ExportSummary:
    """What an export wrote, and what its user should know before training on it."""

    images: int
    objects: int
    lost: dict[str, int]  # what the format cannot hold
    unfinished: int  # images that have labels, and may have objects without one
    val_is_train: bool  # the format needs a `val`, and no image is held out
    warnings: list[str]  # the last two facts, as sentences

    def summary(self, folder: Path) -> list[str]:
        """Return the export's report, one sentence on each line."""
        lines = [f"Wrote {counted(self.images, 'image')} and {counted(self.objects, 'object')} to {folder}."]
        if self.lost:
            lost = ", ".join(f"{what} ({count:,})" for what, count in self.lost.items())
            lines.append(f"The format cannot hold: {lost}.")
        return lines + self.warnings


def export_warnings(kind: str, labelled: Sequence[ImageInfo]) -> list[str]:
    """Say what would mislead someone who trains on an export of these images, which have labels or are finished."""
    warnings = []
    if _val_is_train(kind, labelled):
        warnings.append(
            "No labelled image is in val or test, so `val` names the training images, and its scores will be too high."
        )
    if unfinished := sum(not image.finished for image in labelled):
        verb = "is" if unfinished == 1 else "are"
        warnings.append(
            f"{counted(unfinished, 'labelled image')} {verb} unfinished:"
            " other tools will take the objects that have no box for background."
        )
        if kind in YOLO_FORMATS:
            warnings.append("YOLO cannot mark an image as unfinished, so import this export as partly labelled.")
    return warnings


def _val_is_train(kind: str, labelled: Sequence[ImageInfo]) -> bool:
    """Return whether the format needs a validation split, and only the training images can fill it."""
    return kind in YOLO_FORMATS and bool(labelled) and validation_split(image.split for image in labelled) is None


def export_labels(
    project: Project,
    folder: Path,
    kind: str,
    progress: Progress,
    *,
    split: str | None = None,
    keypoints: bool = True,
    overwrite: bool = False,
) -> ExportSummary:
    """Write the images of one split, or all of them, and their labels into a folder in the format `kind`."""
    with project.reading() as db:
        chosen = selection.in_split(images.list_images(db), split) if split else images.list_images(db)
        categories = {category.id: category for category in list_categories(db)}
        objects = labels.list_objects(db)
    if not chosen:
        raise GmmexError("The project has no images yet.")
    if not keypoints:
        categories = {key: replace(category, keypoints=()) for key, category in categories.items()}
    names = file_names(project, chosen, FORBIDDEN_IN_FILE_NAMES.get(kind, ""))
    exported = {
        image.id: ExportImage(name, (image.width, image.height), image.split, image.finished, [], image.coco_id)
        for image, name in zip(chosen, names, strict=True)
    }
    for shape in objects:
        if shape.image_id in exported:
            name = categories[shape.category_id].name
            points = shape.keypoints if keypoints else ()
            label = Label(name, shape.box, points, shape.difficult, shape.crowd, shape.coco_id)
            exported[shape.image_id].labels.append(label)

    labelled = [image for image in chosen if image.finished or exported[image.id].labels]
    by_name = {category.name: category for category in categories.values()}
    dataset = ExportDataset([exported[image.id] for image in labelled], by_name)
    files = dict(WRITERS[kind](dataset)) | _unlabelled_files(exported.values(), dataset)
    _check_for_copies(folder, files)
    sources = {exported[image.id]: image for image in chosen}
    with folder_writer(folder, files, overwrite) as write:
        for done, (name, content) in enumerate(files.items()):
            progress.report("Writing the files", done / len(files))
            write(name, content.encode() if isinstance(content, str) else exported_bytes(project, sources[content]))
    return ExportSummary(
        images=len(chosen),
        objects=sum(len(image.labels) for image in dataset.images),
        lost={what: count for what, count in dataset.lost.items() if count},
        unfinished=sum(not image.finished for image in labelled),
        val_is_train=_val_is_train(kind, labelled),
        warnings=export_warnings(kind, labelled),
    )


def _unlabelled_files(exported: Collection[ExportImage], dataset: ExportDataset) -> dict[str, ExportImage]:
    """Give the images that a data set leaves out a folder of their own. Among the others they would pass for empty."""
    files = {}
    labelled = set(dataset.images)
    for image in exported:
        if image in labelled:
            continue
        if image.split in SPLITS:
            files[f"unlabelled/{image.split}/{image.name}"] = image
        else:
            files[f"unlabelled/{image.name}"] = image
            if image.split:
                dataset.lost["other splits of unlabelled images"] += 1
    return files


def _check_for_copies(folder: Path, files: Collection[str]) -> None:
    """Refuse a folder in which an earlier export holds an image under another split, as it would then be in both."""
    places = {PurePosixPath(name).name: name for name in files}
    for old in (path for top in ("images", "labels", "unlabelled") for path in (folder / top).glob("*/*")):
        if old.name in places and folder / places[old.name] != old:
            raise GmmexError(f"{old} now belongs in {places[old.name]}, and would be in both. Choose another folder.")
