"""Edits to the labels. Each is one transaction, and can be undone and redone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from gmmex.gui.session import Session
from gmmex.records import DEFAULT_CATEGORY, Category, ObjectBox, Shape
from gmmex.store import images, labels
from gmmex_core.errors import GmmexError


@dataclass(frozen=True)
class Selection:
    """A shape of the current image, or one of its keypoints."""

    kind: type
    id: int | None
    keypoint: str | None = None

    @classmethod
    def of(cls, shape: Shape, keypoint: str | None = None) -> "Selection":
        return cls(type(shape), shape.id, keypoint)

    def holds(self, shape: Shape) -> bool:
        return type(shape) is self.kind and shape.id == self.id


@dataclass(frozen=True)
class Edit:
    """On one image, the shapes `before` give way to those `after`, or the reviewed flag is set."""

    text: str
    image_id: int
    before: Sequence[Shape] = ()
    after: Sequence[Shape] = ()
    reviewed: bool | None = None

    def reversed(self) -> "Edit":
        flag = None if self.reviewed is None else not self.reviewed
        return replace(self, before=self.after, after=self.before, reviewed=flag)


class Editor(QObject):
    changed = Signal()  # the current image's shapes, or the history
    selection_changed = Signal()
    category_changed = Signal()
    failed = Signal(str, str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.shapes: list[Shape] = []
        self.selection: Selection | None = None
        self.category_id: int | None = None  # of what is drawn next
        self.done: list[Edit] = []
        self.undone: list[Edit] = []
        session.image_changed.connect(self._open_image)
        session.contents_changed.connect(self._follow_contents)

    @property
    def selected(self) -> Shape | None:
        return next((shape for shape in self.shapes if self.selection and self.selection.holds(shape)), None)

    def select(self, selection: Selection | None) -> None:
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def choose_category(self, category_id: int | None) -> None:
        self.category_id = category_id
        self.category_changed.emit()

    def ensure_category(self, name: str, keypoint_names: Sequence[str] = ()) -> Category:
        with self._session.project.writing() as db:
            category = labels.ensure_category(db, name, keypoint_names)
        self._session.reload_categories()
        return category

    def drawing_category(self) -> int:
        """The chosen category. A project that has none gets one."""
        return self.category_id or self.ensure_category(DEFAULT_CATEGORY).id

    def change(self, text: str, before: Shape | None, after: Shape | None, keypoint: str | None = None) -> None:
        """Add, alter or remove a shape, and select what is left. A run of nudges is undone as one."""
        if before == after or self._session.image_id is None:
            return
        edit = Edit(text, self._session.image_id, [before] if before else [], [after] if after else [])
        if stored := self._apply(edit):
            if text == "nudge" and self.done and (self.done[-1].text, self.done[-1].after) == (text, edit.before):
                stored = replace(stored, before=self.done.pop().before)
            self._record(stored)
            self.select(Selection.of(stored.after[0], keypoint) if after else None)

    def toggle_reviewed(self) -> None:
        image = self._session.image
        if image and (stored := self._apply(Edit("review mark", image.id, reviewed=not image.reviewed))):
            self._record(stored)

    def _record(self, edit: Edit) -> None:
        self.done.append(edit)
        self.undone.clear()
        self._read_shapes()

    def undo(self) -> None:
        self._step(self.done, self.undone, backwards=True)

    def redo(self) -> None:
        self._step(self.undone, self.done, backwards=False)

    def _step(self, source: list[Edit], target: list[Edit], backwards: bool) -> None:
        edit = source.pop()  # one that can no longer be applied must not block those before it
        if self._apply(edit.reversed() if backwards else edit):
            target.append(edit)
            self._session.select_image(edit.image_id)
            self._read_shapes()

    def _apply(self, edit: Edit) -> Edit | None:
        """The edit as it was stored, with new shapes' ids. None if it could not be, and nothing has changed."""
        session = self._session
        try:
            with session.project.writing() as db:
                if not set(edit.before) <= set(labels.shapes_on(db, edit.image_id)):
                    raise GmmexError("An import or another program has changed this label meanwhile.")
                labels.remove_shapes(db, edit.before)
                stored = replace(edit, after=labels.add_shapes(db, edit.after))
                if edit.reviewed is not None:
                    images.update_image(db, edit.image_id, reviewed=edit.reviewed)
        except GmmexError as error:
            self.failed.emit("The edit was not saved", str(error))
            self._read_shapes()
            return None
        if edit.reviewed is not None:
            session.images[edit.image_id] = replace(session.images[edit.image_id], reviewed=edit.reviewed)
        return stored

    def _open_image(self) -> None:
        self.select(None)
        self._read_shapes()

    def _follow_contents(self) -> None:
        if self.category_id is None:
            self.choose_category(next(iter(self._session.categories), None))
        self._read_shapes()

    def _read_shapes(self) -> None:
        session = self._session
        if (image_id := session.image_id) is not None:
            with session.project.reading() as db:
                self.shapes = labels.shapes_on(db, image_id)
            if any(shape.category_id not in session.categories for shape in self.shapes):
                session.reload_categories()  # an import has added some
            session.object_counts[image_id] = sum(isinstance(shape, ObjectBox) for shape in self.shapes)
            session.exemplar_counts[image_id] = len(self.shapes) - session.object_counts[image_id]
        if self.selected is None:
            self.select(None)
        self.changed.emit()
