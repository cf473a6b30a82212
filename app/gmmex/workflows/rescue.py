"""Saving what can be read from a damaged project as a new project. The damaged file is left as it is."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gmmex.formats import images as image_files
from gmmex.records import ModelInfo
from gmmex.store import categories, images, labels, models, salvage
from gmmex.store.project import Connection, Project, project_draft
from gmmex.wording import counted
from gmmex.workflows.models.loading import load_stored_model
from gmmex.workflows.tables import save_csv
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.progress import Progress


@dataclass(frozen=True)
class RescueSummary:
    """What the new project holds, and a sentence on each thing that it lacks."""

    images: int
    objects: int
    models: list[str]
    losses: list[str]

    def summary(self, path: Path) -> list[str]:
        saved = f"{counted(self.images, 'image')}, {counted(self.objects, 'object')}"
        saved += f" and {counted(len(self.models), 'model')}"
        return [f"Saved {saved} to {path}.", *(self.losses or ["Nothing was found to be missing."])]


def rescue(damaged: Path, path: Path, progress: Progress) -> RescueSummary:
    """Write the new project to `path`. Boxes whose pictures are lost go into a CSV file beside it."""
    table_path = path.with_name(f"{path.stem}-boxes-without-pictures.csv")
    if not damaged.is_file():
        raise GmmexError(f"There is no project at {damaged}.")
    for target in filter(Path.exists, (path, table_path)):
        raise GmmexError(f"{target} exists. Choose another name for the rescued project.")
    with project_draft(path) as draft:
        with salvage.salvaging(damaged, draft, progress.span(0, 0.7)) as (db, found):
            lost_pictures = _check_pictures(db, progress.span(0.7, 1))
            loose_boxes = salvage.boxes_without_pictures(db)
        losses = []
        if found.tables_with_gaps:
            losses.append(f"Some rows of these tables could not be read: {', '.join(sorted(found.tables_with_gaps))}.")
        if lost_pictures:
            losses.append(f"Lost, and no longer where they were imported from: {counted(lost_pictures, 'picture')}.")
        if loose_boxes:
            save_csv(table_path, ("image", "category", "x0", "y0", "x1", "y1"), loose_boxes)
            losses.append(f"Wrote {counted(len(loose_boxes), 'box')} of lost pictures to {table_path}.")
        with Project(draft) as project, project.writing() as db:
            for category in categories.list_categories(db):
                categories.ensure_category(db, category.name, sorted(categories.placed_names(db, category.id)))
            losses += _unfinish_images(db, found) + _delete_broken_models(db)
            totals = labels.totals(db)
            return RescueSummary(totals["images"], totals["objects"], models.names_of(models.list_models(db)), losses)


def _check_pictures(db: Connection, progress: Progress) -> int:
    """Check each picture against its hash, and read a damaged one again from its source. Returns how many are lost."""
    sources = salvage.image_sources(db)
    lost = 0
    for done, (digest, source) in enumerate(sources):
        progress.report("Checking the pictures", done / len(sources))
        data = salvage.stored_bytes(db, digest)
        if data is not None and hashlib.sha256(data).hexdigest() == digest:
            continue
        replacement = None
        with suppress(GmmexError, ValueError):
            original = image_files.inspect(image_files.read_bytes(Path(source)))
            if original.digest == digest:
                replacement = original.thumbnail, original.data
        salvage.replace_file(db, digest, replacement)
        lost += replacement is None
    return lost


def _unfinish_images(db: Connection, found: salvage.Salvage) -> list[str]:
    """Take the finished mark from images that may have lost boxes, whose objects would be learned as background."""
    doubtful = [
        image.id
        for image in images.list_images(db)
        if image.finished and (found.images_missing_boxes is None or image.id in found.images_missing_boxes)
    ]
    if not doubtful:
        return []
    images.set_field(db, "finished", dict.fromkeys(doubtful, False))
    return [f"No longer marked finished, since boxes may be missing: {counted(len(doubtful), 'image')}."]


def _delete_broken_models(db: Connection) -> list[str]:
    """Delete the models that have lost rows, and return a sentence that names them if there are any."""
    broken = [info.name for info in models.list_models(db) if not _is_whole(db, info)]
    models.delete_models(db, broken)
    return [f"These models must be trained again: {', '.join(broken)}."] if broken else []


def _is_whole(db: Connection, info: ModelInfo) -> bool:
    """Return whether a model loads, with all its parts and its detector."""
    try:
        model, _ = load_stored_model(db, info)
    except (GmmexError, ValueError, KeyError, IndexError, TypeError, EOFError):
        return False
    return bool(model.detector) == bool(info.detector) and not salvage.has_missing_parts(db, info.id)
