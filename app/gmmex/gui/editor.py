"""Edits to the labels. Each is one transaction, and can be undone and redone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from gmmex.gui.session import Session
from gmmex.records import DEFAULT_CATEGORY, HELD_OUT, Category, ExemplarBox, ObjectBox, Shape
from gmmex.store import images, labels
from gmmex.workflows.selection import category_under
from gmmex_core import boxes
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
    """On one image, the shapes `before` give way to those `after`, or one of its fields changes."""

    text: str
    image_id: int
    before: Sequence[Shape] = ()
    after: Sequence[Shape] = ()
    field: tuple[str, Any, Any] | None = None  # its name, and its values before and after

    def reversed(self) -> "Edit":
        field = (self.field[0], self.field[2], self.field[1]) if self.field else None
        return replace(self, before=self.after, after=self.before, field=field)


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
        olds, news = (
            list(filter(None, side)) for side in zip((before, after), *self._adopted(before, after), strict=True)
        )
        edit = Edit(text, self._session.image_id, olds, news)
        if stored := self._apply(edit):
            if text == "nudge" and self.done and (self.done[-1].text, self.done[-1].after) == (text, edit.before):
                stored = replace(stored, before=self.done.pop().before)
            self._record(stored)
            self.select(Selection.of(stored.after[0], keypoint) if after else None)

    def _adopted(self, before: Shape | None, after: Shape | None) -> list[tuple[Shape, Shape]]:
        """An exemplar belongs to the object round it, so a new or relabelled object takes in those that it holds."""
        if not isinstance(after, ObjectBox) or (before and before.category_id == after.category_id):
            return []
        objects = [after, *(shape for shape in self.shapes if isinstance(shape, ObjectBox) and shape != before)]
        return [
            (shape, replace(shape, category_id=after.category_id))
            for shape in self.shapes
            if isinstance(shape, ExemplarBox)
            and boxes.contains(after.box, *boxes.centre(shape.box))
            and category_under(objects, shape.box) == after.category_id != shape.category_id
        ]

    def toggle_reviewed(self) -> None:
        if image := self._session.image:
            self._set(Edit("review mark", image.id, field=("reviewed", image.reviewed, not image.reviewed)))

    def toggle_held_out(self) -> None:
        if image := self._session.image:
            back = "train" if "train" in self._session.splits else None
            self._set(
                Edit(
                    "split change", image.id, field=("split", image.split, back if image.split in HELD_OUT else "test")
                )
            )

    def _set(self, edit: Edit) -> None:
        if self._apply(edit):
            self._record(edit)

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
        session, values = self._session, {edit.field[0]: edit.field[2]} if edit.field else {}
        try:
            with session.project.writing() as db:
                if not set(edit.before) <= set(labels.shapes_on(db, edit.image_id)):
                    raise GmmexError("An import or another program has changed this label meanwhile.")
                labels.remove_shapes(db, edit.before)
                stored = replace(edit, after=labels.add_shapes(db, edit.after))
                if values:
                    images.update_image(db, edit.image_id, **values)
        except GmmexError as error:
            self.failed.emit("The edit was not saved", str(error))
            self._read_shapes()
            return None
        if values:
            session.images[edit.image_id] = replace(session.images[edit.image_id], **values)
        if "split" in values:
            session.contents_changed.emit()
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
