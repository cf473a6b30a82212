"""The canvas: turns the mouse and keys into the tools' gestures, and paints the labels."""

from PySide6.QtCore import QEvent, QLineF, QPointF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen

from gmmex.gui.annotate import geometry, painting
from gmmex.gui.annotate.detection_overlay import DetectionOverlay
from gmmex.gui.annotate.geometry import Grip
from gmmex.gui.annotate.proposals import ProposalController
from gmmex.gui.annotate.reconstruction_overlay import ReconstructionOverlay
from gmmex.gui.annotate.shape_painter import Drag, ShapePainter
from gmmex.gui.annotate.tools import Tools
from gmmex.gui.annotate.viewer import Viewer
from gmmex.gui.common import theme
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.pictures import on_screen
from gmmex.gui.common.session import Session
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

_GRAB_RADIUS = 7  # screen pixels within which a side or a keypoint can be taken hold of
_CLICK_RADIUS = 4  # and within which a press and release is a click
_SEVERAL = Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.ControlModifier
_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
_CURSORS: dict[tuple[int, ...], Qt.CursorShape] = {
    (): Qt.CursorShape.SizeAllCursor,
    **dict.fromkeys([(0,), (2,)], Qt.CursorShape.SizeHorCursor),
    **dict.fromkeys([(1,), (3,)], Qt.CursorShape.SizeVerCursor),
    **dict.fromkeys([(0, 1), (2, 3)], Qt.CursorShape.SizeFDiagCursor),
    **dict.fromkeys([(2, 1), (0, 3)], Qt.CursorShape.SizeBDiagCursor),
}


class Canvas(Viewer):
    """The image with its labels, on which the user draws, selects and drags."""

    step_wanted = Signal(int)  # through the images

    def __init__(self, session: Session, editor: Editor, tools: Tools) -> None:
        super().__init__(session)
        self._editor = editor
        self._tools = tools
        self.overlay = ReconstructionOverlay(session, editor)
        self.overlay.changed.connect(self.update)
        self.detections = DetectionOverlay(session)
        self.detections.changed.connect(self.update)
        self.proposals = ProposalController(session, editor, self.detections)
        self.proposals.changed.connect(self.update)
        self._shape_painter = ShapePainter(editor)
        self._hidden = False
        self._place: Box | None = None  # a match that the user came here to see
        self._pointer: QPointF | None = None
        self._grip: Grip | None = None  # under the pointer, or held
        self._gesture = ""  # pan, drag, draw, point or gather, while a button is down
        self._start = (0.0, 0.0)
        self._moved = False
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        editor.selection_changed.connect(self.update)
        editor.changed.connect(self._abandon)
        tools.changed.connect(self._abandon)
        session.image_changed.connect(self._forget_place)
        session.place_wanted.connect(self._show_place)

    def set_labels_hidden(self, hidden: bool) -> None:
        self._hidden = hidden
        self._abandon()

    def _show_place(self, box: Box) -> None:
        self._place = box
        self.update()

    def _forget_place(self) -> None:
        self._place = None

    def _abandon(self) -> None:
        """End any gesture without acting on it."""
        self._gesture = ""
        self._hover()

    def _hover(self) -> None:
        """Find what a press would take hold of. While drawing, that is only what was just drawn, or a keypoint."""
        tool = self._tools.tool
        selected = self._editor.selected
        grip = None
        if self._pointer is not None and not self._hidden:
            x, y = self.to_image(self._pointer)
            radius = _GRAB_RADIUS / self.view.m11()
            index = self._editor.index
            grip = geometry.grip_at(index.at(index.near(boxes.grown((x, y, x, y), radius))), selected, x, y, radius)
        if grip and tool != "select":
            corner = grip.shape is selected and len(grip.sides) == 2 and tool in type(selected).__name__.lower()
            grip = grip if corner or (tool == "keypoint" and grip.keypoint and not self._tools.keypoint_name) else None
        self._grip = grip
        idle = Qt.CursorShape.ArrowCursor if tool == "select" else Qt.CursorShape.CrossCursor
        self.setCursor(_CURSORS[grip.sides] if grip else idle)
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Start the gesture that the button, the tool and the place call for."""
        if self._gesture or self.session.image is None:
            return
        self._pointer = event.position()
        self._start = self.to_image(event.position())
        self._moved = False
        self._hover()
        tool = self._tools.tool
        if event.button() != Qt.MouseButton.LeftButton:
            self._gesture = "pan"
        elif tool == "select" and event.modifiers() & _SEVERAL:
            self._gesture = "gather"
        elif self._grip or tool == "select":
            self._tools.select(self._grip)
            self._gesture = "drag" if self._grip else "pan"
        else:
            self._gesture = "point" if tool == "keypoint" else "draw"

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Continue the gesture, or else find what is under the pointer."""
        if self._gesture == "pan" and self._pointer is not None:
            self.pan_by(event.position() - self._pointer)
        self._pointer = event.position()
        if self._gesture:
            self._moved |= (self._pointer - self.view.map(QPointF(*self._start))).manhattanLength() > _CLICK_RADIUS
            self.update()
        else:
            self._hover()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """Finish the gesture: select, move, draw, or place a keypoint."""
        self.mouseMoveEvent(event)
        x, y = self._start
        width, height = self.image_size
        if self._gesture == "gather":
            if box := self._drawn():
                self._tools.selection_editor.select_within(box)
            elif self._grip:
                self._editor.toggle(self._grip.shape)
        elif self._grip and (drag := self._drag()):
            if drag.reshaped:
                self._tools.finish_drag(self._grip, drag.reshaped)
            else:
                self._tools.selection_editor.move("move", *drag.shift)
        elif box := self._drawn():
            self._tools.draw(box)
        elif self._gesture == "point" and 0 <= x <= width and 0 <= y <= height:
            self._tools.place_keypoint(x, y, visible=not event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        elif self._tools.tool == "select" and not self._moved and event.button() == Qt.MouseButton.LeftButton:
            self.detections.select_at(x, y)
        self._abandon()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Open the part that explains this place in the reconstruction, if there is one."""
        if self._tools.tool == "select" and (found := self.overlay.explain(*self.to_image(event.position()))):
            self.session.show_part(found[0])
        else:
            self.mousePressEvent(event)

    def leaveEvent(self, event: QEvent) -> None:
        if not self._gesture:
            self._pointer = None
            self._hover()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Nudge or change image with the arrows, and choose a category with a digit."""
        categories = list(self.session.categories)
        digit = event.key() - Qt.Key.Key_1
        step = _ARROWS.get(Qt.Key(event.key()))
        if step and not self._editor.selected_count:
            self.step_wanted.emit(sum(step))
        elif step:
            length = 10 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
            self._tools.selection_editor.move("nudge", length * step[0], length * step[1])
        elif 0 <= digit < min(9, len(categories)):
            self._tools.choose_category(categories[digit])
        else:
            super().keyPressEvent(event)

    def _drag(self) -> Drag | None:
        """Return what the drag in progress would do to the selected shapes."""
        if not (self._gesture == "drag" and self._moved and self._grip and self._pointer is not None):
            return None
        x, y = self.to_image(self._pointer)
        editor = self._editor
        dx, dy = x - self._start[0], y - self._start[1]
        if editor.selected_count > 1:
            return Drag(shift=geometry.common_shift(editor.index.corners[editor.selection], dx, dy, self.image_size))
        return Drag(reshaped=geometry.dragged(self._grip, dx, dy, self.image_size))

    def _drawn(self) -> Box | None:
        """Return the box that is being dragged out, if one is."""
        if not (self._gesture in ("draw", "gather") and self._moved and self._pointer is not None):
            return None
        return geometry.drawn(*self._start, *self.to_image(self._pointer), self.image_size)

    def paint_over(self, painter: QPainter) -> None:
        """Paint the reconstruction, the labels, the detections and the gesture in progress."""
        editor = self._editor
        grip = self._grip
        tool = self._tools.tool
        self.overlay.paint(painter, self.view)
        if not self._hidden:
            hover = None if self.overlay.layers else grip
            painter.setOpacity(0.55 if self.detections.passing and tool == "select" else 1)
            self._shape_painter.paint(painter, self.view, self.size(), self.session.categories, hover, self._drag())
            painting.paint_proposed(painter, self.view, self.proposals.keypoints)
            painter.setOpacity(1)
        self.detections.paint(painter, self.view)
        if self._pointer is not None and not self._gesture and tool == "select":
            self.overlay.paint_explanation(painter, self.view, *self.to_image(self._pointer))
        if self._place:
            rect = on_screen(self.view, self._place)
            painting.outline(painter, rect, QColor("white"), dashed=True)
            painting.tag(painter, rect.topLeft(), "match", QColor("white"))
        if (box := self._drawn()) and self._gesture == "gather":
            painting.outline(painter, on_screen(self.view, box), QColor("white"), dashed=True)
        elif box:
            colour = (
                QColor(theme.EXEMPLAR)
                if tool == "exemplar"
                else theme.category_colour(self.session.categories.get(editor.category_id or 0))
            )
            rect = on_screen(self.view, box)
            painting.outline(painter, rect, colour, filled=True)
            painting.tag(painter, rect.topLeft(), f"{box[2] - box[0]:.0f} × {box[3] - box[1]:.0f}", colour)
        elif tool == "keypoint" and self._pointer is not None and not grip and (name := self._tools.next_keypoint()):
            painting.tag(painter, self._pointer + QPointF(14, 30), name, QColor("white"))
        elif tool in ("object", "exemplar") and self._pointer is not None and not grip:
            x, y = round(self._pointer.x()) + 0.5, round(self._pointer.y()) + 0.5
            for pen in (QPen(QColor(0, 0, 0, 110), 1), QPen(QColor(255, 255, 255, 200), 1, Qt.PenStyle.DashLine)):
                painter.setPen(pen)
                painter.drawLines([QLineF(x, 0, x, self.height()), QLineF(0, y, self.width(), y)])
