"""Making edits, each in one transaction, and undoing and redoing them."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from gmmex.gui.session import Session
from gmmex.workflows.edits import Conflict, Edit, SetCategory, SetImages, Swap
from gmmex_core.errors import GmmexError


class History(QObject):
    changed = Signal(object)  # the edit that would take back what was just done, or None if that failed
    returned = Signal(object)  # an edit was undone or redone, and the user should see it
    failed = Signal(str, str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.done: list[Edit] = []  # each takes one edit back
        self.undone: list[Edit] = []

    def commit(self, edit: Edit) -> Edit | None:
        """Returns its reverse, or None if it could not be stored. A run of nudges is undone as one."""
        if reverse := self._apply(edit):
            last, first = self.done[-1].steps[0] if self.done else None, edit.steps[0]
            nudged = bool(self.done) and edit.text == self.done[-1].text == "nudge"
            if nudged and isinstance(last, Swap) and isinstance(first, Swap) and last.before == first.before:
                reverse = replace(self.done.pop(), steps=[Swap(first.after, last.after)])
            self.done.append(reverse)
            self.undone.clear()
        self.changed.emit(reverse)
        return reverse

    def undo(self) -> None:
        self._step(self.done, self.undone)

    def redo(self) -> None:
        self._step(self.undone, self.done)

    def _step(self, source: list[Edit], target: list[Edit]) -> None:
        if reverse := self._apply(source[-1], source.pop):
            source.pop()
            target.append(reverse)
            self.returned.emit(reverse)
        self.changed.emit(reverse)

    def _apply(self, edit: Edit, on_conflict: Callable[[], object] = lambda: None) -> Edit | None:
        session = self._session
        try:
            with session.project.writing() as db:
                reverse = edit.apply(db)
        except GmmexError as error:
            if isinstance(error, Conflict):  # one that can never be applied must not block those before it
                on_conflict()
            self.failed.emit("The edit was not saved", str(error))
            return None
        for step in edit.steps:
            if isinstance(step, Swap):
                session.count(step.after, step.before)
            elif isinstance(step, SetImages):
                for image, value in step.values.items():
                    session.images[image] = replace(session.images[image], **{step.field: value})
                if step.field == "split":
                    session.contents_changed.emit()
            else:
                session.reload_categories()
                changed = step.category.id if isinstance(step, SetCategory) else None
                if session.model and any(changed in (None, each.category.id) for each in session.models):
                    session.load_model(session.model.name)
        return reverse
