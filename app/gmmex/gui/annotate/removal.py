"""Removing images and categories in the window."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from gmmex.gui.common import dialogs
from gmmex.gui.common.history import History
from gmmex.gui.common.session import Session
from gmmex.records import Category
from gmmex.workflows.dataset.edits import Edit, Step
from gmmex.workflows.dataset.removing import RemoveCategory, RemoveImages, Restore, remember_exported_copies

_UNDO = "Ctrl+Z undoes this, until the project is closed."


def remove_images(session: Session, history: History, image_ids: Sequence[int]) -> None:
    """Remove images as an undoable edit, and say what went with them."""
    if removed := _commit(history, RemoveImages(image_ids), image_ids[0]):
        session.notice.emit(f"Removed {removed}. {_UNDO}")
        session.jobs.start(session, lambda job: remember_exported_copies(session.project, job.progress))


def remove_category(parent: QWidget, session: Session, history: History, category: Category) -> None:
    """Ask whether to remove a category, and do so as an undoable edit."""
    models = [model.name for model in session.models if model.category.id == category.id]
    text = "Its boxes and exemplars go from every image."
    if models:
        text += f" These models go too: {', '.join(models)}."
    if dialogs.confirm(parent, f"Remove the category '{category.name}'?", f"{text}\n{_UNDO}", "Remove") and (
        removed := _commit(history, RemoveCategory(category.id))
    ):
        session.notice.emit(f"Removed the category '{category.name}', with {removed}. {_UNDO}")


def _commit(history: History, step: Step, image_id: int | None = None) -> str | None:
    """Make a removal, and say what it took. Returns None if it could not be stored."""
    reverse = history.commit(Edit("removal", [step], image_id))
    return restore.describe() if reverse and isinstance(restore := reverse.steps[0], Restore) else None
