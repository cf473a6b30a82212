"""Bringing images and labels into a project."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from gmmex.formats import images as image_files
from gmmex.formats.collection import Collection, Entry
from gmmex.formats.fitting import fitted
from gmmex.formats.images import ImageFileContents
from gmmex.formats.reading import Label
from gmmex.formats.report import Report
from gmmex.records import HELD_OUT, ObjectBox
from gmmex.store import images, labels
from gmmex.store.categories import declare_category, ensure_category, list_categories
from gmmex.store.project import Connection, Project
from gmmex.workflows.model_import import import_model
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError
from gmmex_core.parallel import thread_map
from gmmex_core.progress import Progress, Stopped

_BATCH = (24, 16 << 20)  # images and bytes in one transaction: an edit in the window waits for no more
_SAME_BOX = 1.01  # pixels: formats disagree by one about where a box starts


def import_collection(
    project: Project, collection: Collection, progress: Progress, model: str | None = None, *, partial: bool = False
) -> Report:
    """Add what `gather` found. What the project has already is not doubled. A stop keeps what is done.

    `model` is the name for a model among them. With `partial`, the labels do not mark their images as finished.
    """
    report, entries = collection.report, list(collection.entries.values())
    report.models.update(import_model(project, file, model) for file in collection.models)
    with project.writing() as db:
        for category in collection.categories.values():
            declare_category(db, category)
    try:
        for done, batch in _batches(entries, report):
            with project.writing() as db:
                categories: dict[tuple[str, tuple[str, ...]], int] = {}
                for entry, contents in batch:
                    _add(db, entry, contents, collection, categories, partial)
            progress.report("Importing images", done / len(entries))
            time.sleep(0.002)  # a waiting writer gets its turn
    except Stopped:
        report.stopped = True
    return report


def _batches(entries: list[Entry], report: Report) -> Iterator[tuple[int, list[tuple[Entry, ImageFileContents]]]]:
    def inspect(entry: Entry) -> ImageFileContents | GmmexError:
        try:
            return image_files.inspect(entry.read())
        except GmmexError as error:
            return error

    batch: list[tuple[Entry, ImageFileContents]] = []
    results = thread_map(inspect, entries, uses_blas=False)
    for done, (entry, result) in enumerate(zip(entries, results, strict=True), 1):
        if isinstance(result, GmmexError):
            report.skip(entry.path, result)
        else:
            batch.append((entry, result))
        if len(batch) >= _BATCH[0] or sum(len(each.data) for _, each in batch) > _BATCH[1] or done == len(entries):
            yield done, batch
            batch = []


def _add(
    db: Connection,
    entry: Entry,
    contents: ImageFileContents,
    collection: Collection,
    categories: dict[tuple[str, tuple[str, ...]], int],
    partial: bool,
) -> None:
    report = collection.report
    image_id, known = _store_image(db, entry.path, contents)
    report.images += not known
    report.already_there += known
    own = images.split_of(db, image_id) if known else None
    if entry.split and entry.split not in HELD_OUT and own in HELD_OUT:
        report.kept_split(own)
    elif entry.split and entry.split != own:
        if known:
            report.repaired[f"images moved to the split '{entry.split}'"] += 1
        images.update_image(db, image_id, split=entry.split)
    present = labels.list_objects(db, image_id=image_id) if known else []
    names_of = {each.id: each.name for each in list_categories(db)} if present else {}
    for sheet in entry.sheets:
        try:
            found = list(fitted(sheet, contents, report))
        except GmmexError as error:
            report.skip(sheet.source, f"the labels of {entry.path.name}: {error}")
            continue
        if sheet.coco_id is not None and not known:
            images.update_image(db, image_id, coco_id=sheet.coco_id)
        if not (partial or sheet.partial):
            images.update_image(db, image_id, finished=True)
        unmatched, new = list(present), []
        for label in found:
            twin = next((each for each in unmatched if _same(each, label, names_of)), None)
            if twin:
                unmatched.remove(twin)
            points = tuple(point.name for point in label.keypoints)
            key = names_of[twin.category_id] if twin else label.category, points
            if twin is None or (label.keypoints and not twin.keypoints):
                categories[key] = categories.get(key) or ensure_category(db, *key).id
                names_of[categories[key]] = key[0]
            if twin is None:
                flags = label.difficult, label.crowd
                new.append(
                    ObjectBox(
                        None,
                        image_id,
                        categories[key],
                        label.box,
                        label.keypoints,
                        *flags,
                        label.box,
                        label.category,
                        label.coco_id,
                    )
                )
            elif label.keypoints and not twin.keypoints:
                labels.remove_shapes(db, [twin])
                present[present.index(twin)] = labels.add_shapes(db, [replace(twin, keypoints=label.keypoints)])[0]
                report.keypoints += len(label.keypoints)
        present += labels.add_shapes(db, new)
        report.objects += len(new)
        report.keypoints += sum(len(shape.keypoints) for shape in new)


def _store_image(db: Connection, source: Path, contents: ImageFileContents) -> tuple[int, bool]:
    """The image's id, and whether the project had it: the same bytes from the same place, or moved from it."""
    path = source.as_posix().encode(errors="replace").decode()
    twins = images.image_paths(db, contents.digest)
    for image_id, old in sorted(twins.items(), key=lambda twin: twin[1] != path):
        if old == path or (PurePosixPath(old).name == source.name and not Path(old).exists()):
            images.update_image(db, image_id, path=path)
            return image_id, True
    return images.add_image(db, path, contents.digest, contents.data, contents.thumbnail, contents.size), False


def _same(stored: ObjectBox, new: Label, names: dict[int, str]) -> bool:
    def near(box: Box | None) -> bool:
        return box is not None and all(abs(a - b) < _SAME_BOX for a, b in zip(box, new.box, strict=True))

    return new.category in (names[stored.category_id], stored.imported_in) and (
        near(stored.box) or near(stored.imported_as)
    )
