"""Removing images and categories, as steps that can be undone.

A removed image's bytes stay in the project, where undoing finds them, until `delete_unused_files` is called.
"""

import hashlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gmmex.formats.image_encoding import portable_bytes
from gmmex.records import Category, ImageInfo
from gmmex.store import categories, images, models, removal
from gmmex.store.project import Connection, Project
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.edits import EditConflict, Step
from gmmex_core.errors import GmmexError
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_FILES_IN_A_TRANSACTION = 50


@dataclass(frozen=True)
class RemoveImages:
    """Remove images with all their boxes. Later imports leave out those that are `unwanted`."""

    image_ids: Sequence[int]
    unwanted: bool = True

    def apply(self, db: Connection) -> "Restore":
        return Restore(removal.remove_images(db, self.image_ids, unwanted=self.unwanted), self)


@dataclass(frozen=True)
class RemoveCategory:
    """Remove a category with its boxes and models. With `only_if_unused`, one that has any of those stays."""

    category_id: int
    only_if_unused: bool = False

    def apply(self, db: Connection) -> "Restore":
        if self.only_if_unused and categories.is_used(db, self.category_id):
            return Restore({}, self)
        return Restore(removal.delete_rows(db, "categories", [self.category_id]), self)


@dataclass(frozen=True)
class RemoveModels:
    """Remove models with their parts."""

    model_ids: Sequence[int]

    def apply(self, db: Connection) -> "Restore":
        return Restore(removal.delete_rows(db, "models", self.model_ids), self)


@dataclass(frozen=True)
class Restore:
    """Put back the rows that a removal deleted."""

    rows: removal.DeletedRows
    removed_by: Step

    def apply(self, db: Connection) -> Step:
        if not removal.restore_rows(db, self.rows):
            raise EditConflict("What was removed cannot be put back, since the project has changed meanwhile.")
        removal.forget_removed_images(db, [row["id"] for row in self.rows.get("images", ())])
        return self.removed_by

    def count(self, table: str) -> int:
        return len(self.rows.get(table, ()))

    def describe(self) -> str:
        """Say what the removal took, as in "2 images, 14 objects, 1 exemplar"."""
        nouns = {"images": "image", "objects": "object", "exemplars": "exemplar", "models": "model"}
        counts = [counted(self.count(table), noun) for table, noun in nouns.items() if self.count(table)]
        return ", ".join(counts) or "no labels"


class CategoryHasModels(GmmexError):
    """Removing a category would delete its models, and the user has not agreed to that."""


@dataclass(frozen=True)
class RemovalSummary:
    """What `remove_for_good` removed."""

    images: list[ImageInfo]
    categories: list[Category]
    models: list[str]
    deleted: list[Restore]  # what went with the images, and then with each category

    def count(self, table: str) -> int:
        return sum(step.count(table) for step in self.deleted)

    def summary(self) -> list[str]:
        """Say what was removed, one sentence on each line."""
        of_images, *of_categories = self.deleted
        lines = [f"Removed {of_images.describe()}."] if self.images else []
        for category, step in zip(self.categories, of_categories, strict=True):
            lines.append(f"Removed the category '{category.name}', with {step.describe()}.")
        return lines


def remove_for_good(
    project: Project,
    image_names: Sequence[str],
    category_names: Sequence[str],
    progress: Progress,
    *,
    with_models: bool,
) -> RemovalSummary:
    """Remove images and categories by name, and delete the images' bytes. If a name is unknown, nothing is removed."""
    with project.reading() as db:
        all_images = images.list_images(db)
        all_categories = categories.list_categories(db)
        chosen_images = list(dict.fromkeys(selection.find_image(db, all_images, name) for name in image_names))
        chosen_categories = list(
            dict.fromkeys(selection.find_category(all_categories, name) for name in category_names)
        )
        lost_models = [model.name for model in models.list_models(db) if model.category in chosen_categories]
    if lost_models and not with_models:
        raise CategoryHasModels(f"Nothing was removed, since these models would be deleted: {', '.join(lost_models)}.")
    with project.writing() as db:
        deleted = [RemoveImages([image.id for image in chosen_images]).apply(db)]
        deleted += [RemoveCategory(category.id).apply(db) for category in chosen_categories]
    remember_exported_copies(project, progress)
    delete_unused_files(project, {image.digest for image in chosen_images})
    return RemovalSummary(chosen_images, chosen_categories, lost_models, deleted)


def remember_exported_copies(project: Project, progress: Progress) -> None:
    """Note the digests of the files that exports make of removed images, while their bytes are still there.

    An import can then recognise such a file, although there are no pixels left to compare it with.
    """
    with project.reading() as db:
        pending = [image for image in removal.list_removed_images(db) if image.exported_digests is None]

    def exported_digests(image: removal.RemovedImage) -> list[str]:
        with suppress(GmmexError):  # its bytes have been deleted already
            with project.reading() as db:
                data = images.image_bytes(db, image.digest)
            return [hashlib.sha256(portable_bytes(data)).hexdigest()]
        return []

    for start in range(0, len(pending), _FILES_IN_A_TRANSACTION):
        progress.report("Removing images", start / len(pending))
        batch = pending[start : start + _FILES_IN_A_TRANSACTION]
        digests = list(thread_map(exported_digests, batch, uses_blas=False))
        with project.writing() as db:
            removal.set_exported_digests(db, {image.id: own for image, own in zip(batch, digests, strict=True)})


def delete_unused_files(project: Project, only: Collection[str] | None = None) -> None:
    """Delete the bytes of removed images, or `only` of those with these digests. Their removal is then final."""
    with project.reading() as db:
        unused = [digest for digest in removal.unused_files(db) if only is None or digest in only]
    for start in range(0, len(unused), _FILES_IN_A_TRANSACTION):
        with project.writing() as db:
            removal.delete_unused_files(db, unused[start : start + _FILES_IN_A_TRANSACTION])
