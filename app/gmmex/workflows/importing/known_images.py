"""Applying an import to the images that the project has already: their labels, splits and finished marks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from gmmex.formats.reading import Label
from gmmex.formats.report import Report
from gmmex.records import HELD_OUT
from gmmex.store import images, labels
from gmmex.store.project import Project
from gmmex.workflows.dataset.edits import EditConflict, ReplaceRecords, SetImages
from gmmex.workflows.importing.earlier_imports import RecordLabels, encode_labels
from gmmex.workflows.importing.new_images import IMAGES_IN_A_TRANSACTION, OBJECTS_IN_A_TRANSACTION
from gmmex.workflows.importing.pictures import path_text
from gmmex.workflows.importing.planning import ImportPlan, KnownImage, Resolution, StoredLabels
from gmmex.workflows.importing.reconciling import Change
from gmmex.workflows.importing.transactions import ImportTransaction, ImportWriter
from gmmex_core.runtime.progress import Progress


@dataclass
class _Update:
    """What is to be done to one image, and what the summary says about it."""

    image_id: int
    stored: StoredLabels
    changes: Sequence[Change] = ()
    recorded: dict[str, str] | None = None  # what the files say, if that is not recorded yet
    columns: dict[str, Any] = field(default_factory=dict)  # new values for the image's row
    remark: str | None = None  # about its split
    edits_kept: bool = False


def update_known_images(writer: ImportWriter, plan: ImportPlan, progress: Progress) -> None:
    """Bring the images that the project has already up to date with the files, a batch at a time."""
    with writer.project.reading() as db:
        imported_splits = images.imported_splits(db)
        with_objects = labels.counts_by(db, "image_id")[0]

    def prepare(known: KnownImage) -> _Update:
        update = _label_update(writer.project, plan, known)
        _add_place(update, plan, known, imported_splits.get(known.image.id), known.image.id in with_objects)
        return update

    done = 0
    while done < len(plan.known):
        progress.report("Updating labels", done / len(plan.known))
        batch: list[_Update] = []
        for known in plan.known[done : done + IMAGES_IN_A_TRANSACTION]:
            batch.append(prepare(known))
            if sum(len(update.changes) for update in batch) >= OBJECTS_IN_A_TRANSACTION:
                break
        try:
            if any(update.changes or update.recorded or update.columns for update in batch):
                with writer.transaction() as transaction:
                    for update in batch:
                        _store(transaction, update)
        except EditConflict:  # a label was edited after it was compared, so the batch is compared again
            continue
        for update in batch:
            _count(update, plan.collection.report)
        done += len(batch)


def _label_update(project: Project, plan: ImportPlan, known: KnownImage) -> _Update:
    """Work out how one known image's labels change, by replacing or by merging."""
    image = known.image
    files = plan.informative(known.files)
    if not files:
        update = _Update(image.id, StoredLabels([], [], {}))
    else:
        stored, reconciliation = plan.compare(project, known)
        replacing = plan.options.undoes_edits or (
            plan.options.resolution is Resolution.REPLACE and reconciliation.disputed
        )
        update = _Update(image.id, stored, reconciliation.replacing if replacing else reconciliation.merging)
        update.edits_kept = not replacing and reconciliation.would_undo_edits
        recorded = stored.earlier | {file.source: encode_labels(file.labels) for file in files}
        update.recorded = None if recorded == stored.earlier else recorded
        # Files that only confirm the project's labels, as its own export does, do not show that those are complete.
        newly_empty = not (stored.objects or reconciliation.repeated or any(file.labels for file in files))
        complete = reconciliation.covers_all and not all(file.partial for file in files)
        if (update.changes or newly_empty) and complete and not (image.finished or plan.options.partial):
            update.columns["finished"] = True
        coco_id = next((file.coco_id for file in files if file.coco_id is not None), None)
        if update.recorded and image.coco_id is None and coco_id is not None:
            update.columns["coco_id"] = coco_id
    if plan.options.partial and known.files and image.finished:
        update.columns["finished"] = False
    return update


def _add_place(
    update: _Update, plan: ImportPlan, known: KnownImage, imported_split: str | None, has_objects: bool
) -> None:
    """Follow an image's file if it has moved, and give the image the split that the import asks for if it may."""
    found = known.recognised
    own = known.image.split
    wanted = known.recognised.picture.entry.split
    path = path_text(found.picture.path)
    is_copy = found.stored_path not in (path, path_text(found.picture.entry.path))
    same_name = PurePosixPath(found.stored_path).name == PurePosixPath(path).name
    if is_copy and found.same_bytes and same_name and not Path(found.stored_path).exists():
        update.columns["path"] = path
        is_copy = False
    if not wanted or wanted == own:
        return
    changed_by_user = wanted == imported_split and not plan.options.undoes_edits
    if own and (changed_by_user or (own in HELD_OUT and wanted not in HELD_OUT)):
        update.remark = f"images kept their own split, '{own}'"
    elif is_copy and (own or has_objects):
        update.remark = f"images were copies of ones that the project has, which were not moved to '{wanted}'"
    elif not changed_by_user:
        update.remark = f"images moved to the split '{wanted}'"
        update.columns |= {"split": wanted, "imported_split": wanted}


def _store(transaction: ImportTransaction, update: _Update) -> None:
    """Store one image's update, unless the image has been removed meanwhile."""
    if not images.has_images(transaction.db, [update.image_id]):
        return  # it has been removed meanwhile
    if update.changes:
        before, after = [], []
        for change in update.changes:
            old = None if change.stored is None else update.stored.objects[change.stored]
            if old:
                before.append(old)
            if change.label:
                after.append(transaction.object_box(change.label, update.image_id, old.id if old else None))
        transaction.apply(ReplaceRecords(before, after))
    if update.recorded:
        transaction.apply(RecordLabels(update.image_id, update.recorded))
    for column, value in update.columns.items():
        transaction.apply(SetImages(column, {update.image_id: value}))


def _count(update: _Update, report: Report) -> None:
    """Add one image's update to the import's report."""
    report.already_there += 1
    added: list[Label] = []
    deleted = 0
    for change in update.changes:
        if change.label is None:
            deleted += 1
        elif change.stored is None:
            added.append(change.label)
        else:
            old_names = {point.name for point in update.stored.labels[change.stored].keypoints}
            report.keypoints += sum(point.name not in old_names for point in change.label.keypoints)
            report.changed += 1
    report.count_labels(added)
    report.deleted += deleted
    if update.edits_kept:
        report.edited_images += 1
    if update.remark:
        report.repaired[update.remark] += 1
    if update.columns.get("finished"):
        report.count_finished(empty=not added and deleted == len(update.stored.objects))
    elif "finished" in update.columns:
        report.repaired["images are no longer marked as finished"] += 1
