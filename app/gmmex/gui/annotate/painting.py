"""How shapes look on the canvas. Lines keep their width at any zoom."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from gmmex.gui import theme
from gmmex.gui.annotate.geometry import keypoints_of
from gmmex.gui.editor import Selection
from gmmex.records import Category, ExemplarBox, ObjectBox, Shape
from gmmex_core.boxes import Box

_SHADOW = QColor(0, 0, 0, 130)
_NAMED = 6  # with more shapes than this, only the selected one and the one under the pointer are named


def on_screen(view: QTransform, box: Box) -> QRectF:
    return view.mapRect(QRectF(QPointF(box[0], box[1]), QPointF(box[2], box[3])))


def colour_of(shape: Shape) -> QColor:
    return QColor(theme.EXEMPLAR) if isinstance(shape, ExemplarBox) else theme.category_colour(shape.category_id)


def outline(painter: QPainter, rect: QRectF, colour: QColor, *, dashed: bool = False, filled: bool = False) -> None:
    """A dark edge keeps the line visible on any picture."""
    painter.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 36) if filled else Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(_SHADOW, 4, j=Qt.PenJoinStyle.MiterJoin))
    painter.drawRect(rect)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(colour, 2, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine))
    painter.drawRect(rect)


def tag(painter: QPainter, corner: QPointF, text: str, colour: QColor) -> None:
    """A caption whose lower left corner is given."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, 200)
    height = metrics.height() + 2
    rect = QRectF(corner.x() - 1, max(0, corner.y() - height), metrics.horizontalAdvance(text) + 10, height)
    painter.fillRect(rect, colour)
    painter.setPen(QColor("#111111"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def paint_shapes(
    painter: QPainter,
    view: QTransform,
    shapes: Sequence[Shape],
    categories: Mapping[int, Category],
    selection: Selection | None,
    hover: Selection | None,
) -> None:
    for shape in sorted(shapes, key=lambda each: bool(selection and selection.holds(each))):
        marks = [mark for mark in (selection, hover) if mark and mark.holds(shape)]
        rect, colour = on_screen(view, shape.box), colour_of(shape)
        ignored = isinstance(shape, ObjectBox) and (shape.difficult or shape.crowd)
        outline(painter, rect, colour, dashed=ignored, filled=any(mark.keypoint is None for mark in marks))
        if marks or len(shapes) <= _NAMED or isinstance(shape, ExemplarBox):
            name = "exemplar" if isinstance(shape, ExemplarBox) else categories[shape.category_id].name
            tag(painter, rect.topLeft(), name, colour)
        if selection == Selection.of(shape):
            _paint_handles(painter, rect)
        named = {mark.keypoint for mark in marks}
        for point in sorted(keypoints_of(shape), key=lambda each: each.name in named):
            centre, radius = view.map(QPointF(point.x, point.y)), 5.5 if point.name in named else 3.5
            painter.setPen(QPen(_SHADOW.darker() if point.visible else colour, 1.5))
            painter.setBrush(colour if point.visible else _SHADOW)
            painter.drawEllipse(centre, radius, radius)
            if point.name in named:
                tag(painter, centre + QPointF(9, -4), point.name, colour)


def _paint_handles(painter: QPainter, rect: QRectF) -> None:
    painter.setPen(QPen(QColor("#111111"), 1))
    painter.setBrush(QColor("white"))
    for x in (rect.left(), rect.center().x(), rect.right()):
        for y in (rect.top(), rect.center().y(), rect.bottom()):
            if QPointF(x, y) != rect.center():
                painter.drawRect(QRectF(x - 3.5, y - 3.5, 7, 7))
