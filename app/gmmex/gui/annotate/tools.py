"""What the drawing tools do to the labels."""

from dataclasses import replace
from typing import Literal

from PySide6.QtCore import QObject, Signal

from gmmex.gui.annotate import geometry
from gmmex.gui.annotate.geometry import Grip
from gmmex.gui.annotate.selection_editor import SelectionEditor
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.session import Session
from gmmex.records import HELD_OUT, AnyShape, Category, ExemplarBox, Keypoint, ObjectBox
from gmmex.workflows.dataset.selection import category_under
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.limits import box_fault

Tool = Literal["select", "object", "keypoint", "exemplar"]


class Tools(QObject):
    """The current tool, and what drawing or clicking with it does."""

    changed = Signal()  # the tool, or the keypoint that is placed next

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(editor)
        self._session = session
        self._editor = editor
        self.tool: Tool = "select"
        self.keypoint_name = ""
        self.selection_editor = SelectionEditor(session, editor)

    def choose(self, tool: Tool) -> None:
        """Choose a tool. Choosing Select a second time clears the selection."""
        if tool == self.tool == "select":
            self._editor.select()
        self.tool = tool
        self.changed.emit()

    def choose_category(self, category_id: int) -> None:
        """Choose the category to draw in. With the Select tool, the selected shapes move to it too."""
        self._editor.choose_category(category_id)
        if self.tool == "select":
            self.selection_editor.relabel(category_id)

    def _usable(self, shape: AnyShape) -> bool:
        """Return whether a shape is large enough to keep, and tell the user what is wrong with an exemplar."""
        fault = box_fault(shape.box) if isinstance(shape, ExemplarBox) else None
        if fault and max(boxes.extent(shape.box)) >= geometry.SMALLEST:
            self._session.notice.emit(f"That cannot be an exemplar: {fault}.")
        return not fault and min(boxes.extent(shape.box)) >= geometry.SMALLEST

    def draw(self, box: Box) -> None:
        """Add an object or an exemplar. An exemplar takes the category of the object under it."""
        editor = self._editor
        image = self._session.image
        assert image is not None
        shape = (ExemplarBox if self.tool == "exemplar" else ObjectBox)(None, image.id, 0, box)
        if not self._usable(shape):
            return
        under = category_under(editor.index.objects_at(*boxes.centre(box)), box) if self.tool == "exemplar" else None
        editor.change(f"new {self.tool}", (None, replace(shape, category_id=under or editor.drawing_category())))
        if under:
            editor.choose_category(under)
        if self.tool == "exemplar" and image.split in HELD_OUT:
            self._session.notice.emit(f"This image is held out for '{image.split}', so training leaves it alone.")

    def finish_drag(self, grip: Grip, result: AnyShape) -> None:
        """Store the shape that a drag has made, if it is usable."""
        if grip.keypoint is not None or self._usable(result):
            self._editor.change("resize" if grip.sides else "move", (grip.shape, result), keypoint=grip.keypoint)

    def keypoint_category(self) -> Category | None:
        """Return the category whose keypoints are on offer."""
        shape = self._editor.selected
        return self._session.categories.get(shape.category_id if shape else self._editor.category_id or 0)

    def place_keypoint(self, x: float, y: float, visible: bool = True) -> None:
        """Place the next keypoint on the selected object if it is near, or else on the smallest round the point."""
        editor = self._editor
        owner = self._editor.selected
        if not (
            isinstance(owner, ObjectBox) and boxes.contains(boxes.grown(owner.box, boxes.size(owner.box) / 5), x, y)
        ):
            owner = min(editor.index.objects_at(x, y), key=lambda shape: boxes.area(shape.box), default=None)
        if owner is None:
            self._session.notice.emit("A keypoint belongs to an object. Draw an object box (R), then click inside it.")
            return
        category = self._session.categories[owner.category_id]
        offered = self.keypoint_category()
        carried_over = offered and offered.id != category.id and self.keypoint_name in offered.keypoints
        name = self.keypoint_name if self.keypoint_name and not carried_over else _next_name(category, owner)
        category = editor.ensure_category(category.name, [name])
        placed = geometry.with_keypoint(owner, name, Keypoint(name, round(x, 1), round(y, 1), visible))
        editor.change("keypoint", (owner, placed), keypoint=name)
        self.keypoint_name = (
            _next_name(category, placed, name) if len(placed.keypoints) < len(category.keypoints) else ""
        )
        self.changed.emit()

    def next_keypoint(self) -> str:
        """Return the name of the keypoint that a click would place on the selected object."""
        shape = self._editor.selected
        category = self.keypoint_category()
        if self.keypoint_name or category is None:
            return self.keypoint_name
        return _next_name(category, shape) if isinstance(shape, ObjectBox) else next(iter(category.keypoints), "")

    def skip_keypoint(self) -> None:
        """Leave the next keypoint unplaced, and offer the one after it."""
        category = self.keypoint_category()
        name = self.next_keypoint()
        if category and name in category.keypoints:
            self.keypoint_name = category.keypoints[(category.keypoints.index(name) + 1) % len(category.keypoints)]
            self.changed.emit()

    def select(self, grip: Grip | None) -> None:
        """Select what the pointer has taken hold of. Taking one of several selected boxes keeps them all."""
        editor = self._editor
        if grip is None:
            editor.select()
        elif not (
            editor.selected_count > 1
            and grip == Grip(grip.shape)
            and editor.selection[editor.index.mask_of([grip.shape])].any()
        ):
            editor.select(grip.shape, keypoint=grip.keypoint)


def _next_name(category: Category, shape: ObjectBox, after: str = "") -> str:
    """Return the category's next keypoint that the object lacks, or a new name if it has them all."""
    start = category.keypoints.index(after) + 1 if after else 0
    placed = {point.name for point in shape.keypoints}
    fresh = (f"point {number}" for number in range(len(category.keypoints) + 1, 2 * len(placed) + 999))
    return next(
        name for name in (*category.keypoints[start:], *category.keypoints[:start], *fresh) if name not in placed
    )
