"""Making edits, each in one transaction, and undoing and redoing them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from gmmex.gui.common.session import Session
from gmmex.workflows.dataset.edits import Edit, EditConflict, ReplaceRecords, SetCategory, SetImages, Step, apply_edit
from gmmex_core.errors import GmmexError


class History(QObject):
    """Stores the user's edits, and keeps the stacks for undo and redo."""

    changed = Signal(object)  # the edit that would take back what was just done, or None if anything may have changed
    returned = Signal(object)  # an edit was undone or redone, and the user should see it
    failed = Signal(str, str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.done: list[Edit] = []  # each takes one edit back
        self.undone: list[Edit] = []
        session.edited_in_background.connect(self._record)

    def commit(self, edit: Edit) -> Edit | None:
        """Store an edit, and return its reverse, or None if it could not be stored.

        A run of nudges is undone as one.
        """
        if reverse := self._apply(edit):
            last, first = self.done[-1].steps[0] if self.done else None, edit.steps[0]
            nudged = bool(self.done) and edit.text == self.done[-1].text == "nudge"
            if (
                nudged
                and isinstance(last, ReplaceRecords)
                and isinstance(first, ReplaceRecords)
                and last.before == first.before
            ):
                reverse = replace(self.done.pop(), steps=[ReplaceRecords(first.after, last.after)])
            self.done.append(reverse)
            self.undone.clear()
        self.changed.emit(reverse)
        return reverse

    def _record(self, reverse: Edit) -> None:
        """Take note of an edit that a job has stored, so that it can be undone."""
        self.done.append(reverse)
        self.undone.clear()
        self.changed.emit(None)

    def undo(self) -> None:
        self._step(self.done, self.undone)

    def redo(self) -> None:
        self._step(self.undone, self.done)

    def _step(self, source: list[Edit], target: list[Edit]) -> None:
        """Apply the top edit of one stack, and push its reverse onto the other."""
        if reverse := self._apply(source[-1], source.pop):
            source.pop()
            target.append(reverse)
            self.returned.emit(reverse)
        self.changed.emit(reverse)

    def _apply(self, edit: Edit, on_conflict: Callable[[], object] = lambda: None) -> Edit | None:
        """Store an edit and update the session, or report why that failed and return None."""
        session = self._session
        try:
            reverse = apply_edit(session.project, edit)
        except GmmexError as error:
            if isinstance(error, EditConflict):  # one that can never be applied must not block those before it
                on_conflict()
            self.failed.emit("The edit was not saved", str(error))
            return None
        self._update_session(edit.steps)
        return reverse

    def _update_session(self, steps: Sequence[Step]) -> None:
        """Bring the session up to date with steps that have been stored. After the usual ones, little is read again."""
        session = self._session
        if not all(map(_is_usual, steps)):
            session.reload_now()
            session.load_model(session.model.name if session.model else None)
            return
        for step in steps:
            if isinstance(step, ReplaceRecords):
                session.count(step.after, step.before)
            elif isinstance(step, SetImages):
                for image in step.values.keys() & session.images.keys():
                    session.images[image] = replace(session.images[image], **{step.field: step.values[image]})
            elif isinstance(step, SetCategory):
                session.reload_categories()
                if session.model:  # it holds its category
                    session.load_model(session.model.name)
        if any(isinstance(step, SetImages) and step.field == "split" for step in steps):
            session.contents_changed.emit()


def _is_usual(step: Step) -> bool:
    """Return whether the session can follow a step without reading the whole project again."""
    return isinstance(step, ReplaceRecords | SetCategory) or (
        isinstance(step, SetImages) and step.field in ("finished", "split")
    )
