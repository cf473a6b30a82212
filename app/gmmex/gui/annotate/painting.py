"""How shapes look on the canvas. Lines keep their width at any zoom."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from gmmex.gui.annotate.geometry import keypoints_of
from gmmex.gui.common import theme
from gmmex.gui.common.pictures import on_screen
from gmmex.records import AnyShape, Category, ExemplarBox, Keypoint, Proposal

SHADOW = QColor(0, 0, 0, 130)


def colour_of(shape: AnyShape, categories: Mapping[int, Category]) -> QColor:
    """Return the colour that a shape is drawn in: its category's, or that of exemplars."""
    return (
        QColor(theme.EXEMPLAR)
        if isinstance(shape, ExemplarBox)
        else theme.category_colour(categories.get(shape.category_id))
    )


def outline(painter: QPainter, rect: QRectF, colour: QColor, *, dashed: bool = False, filled: bool = False) -> None:
    """Draw a rectangle with a dark edge, which keeps the line visible on any picture."""
    painter.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 36) if filled else Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(SHADOW, 4, j=Qt.PenJoinStyle.MiterJoin))
    painter.drawRect(rect)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(colour, 2, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine))
    painter.drawRect(rect)


def tag(painter: QPainter, corner: QPointF, text: str, colour: QColor) -> None:
    """Draw a caption on a coloured ground, given its lower left corner."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, 200)
    height = metrics.height() + 2
    rect = QRectF(corner.x() - 1, max(0, corner.y() - height), metrics.horizontalAdvance(text) + 10, height)
    painter.fillRect(rect, colour)
    painter.setPen(QColor("#111111"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def paint_shape(
    painter: QPainter,
    view: QTransform,
    shape: AnyShape,
    categories: Mapping[int, Category],
    marks: Sequence[str | None],
    *,
    named: bool,
) -> None:
    """Paint one shape. `marks` lists its keypoints that are selected or pointed at, with None for the box itself."""
    rect = on_screen(view, shape.box)
    colour = colour_of(shape, categories)
    name = categories[shape.category_id].name
    filled = None in marks
    if isinstance(shape, Proposal):
        outline(painter, rect, colour, filled=filled)
        painter.setPen(QPen(QColor("white"), 3, Qt.PenStyle.DotLine))
        painter.drawRect(rect)
        tag(painter, rect.topLeft(), f"{name}? {shape.score:.0%}" if named else f"{name}?", QColor("white"))
        paint_proposed(painter, view, shape.keypoints)
    elif isinstance(shape, ExemplarBox):
        outline(painter, rect, colour, filled=filled)
        tag(painter, rect.topLeft(), "exemplar", colour)
    else:
        outline(painter, rect, colour, dashed=shape.difficult or shape.crowd, filled=filled)
        if named:
            tag(painter, rect.topLeft(), name, colour)
    for point in sorted(keypoints_of(shape), key=lambda point: point.name in marks):
        centre = view.map(QPointF(point.x, point.y))
        radius = 5.5 if point.name in marks else 3.5
        painter.setPen(QPen(SHADOW.darker() if point.visible else colour, 1.5))
        painter.setBrush(colour if point.visible else SHADOW)
        painter.drawEllipse(centre, radius, radius)
        if point.name in marks:
            tag(painter, centre + QPointF(9, -4), point.name, colour)


def paint_proposed(painter: QPainter, view: QTransform, points: Sequence[Keypoint]) -> None:
    """Draw keypoints that are not labels yet, as crosses."""
    for pen in (QPen(SHADOW, 4), QPen(QColor("white"), 2)):
        painter.setPen(pen)
        for centre in (view.map(QPointF(point.x, point.y)) for point in points):
            painter.drawLines([QLineF(centre - arm, centre + arm) for arm in (QPointF(4, 4), QPointF(4, -4))])


def paint_handles(painter: QPainter, rect: QRectF) -> None:
    """Draw the eight handles by which a selected box is resized."""
    painter.setPen(QPen(QColor("#111111"), 1))
    painter.setBrush(QColor("white"))
    for x in (rect.left(), rect.center().x(), rect.right()):
        for y in (rect.top(), rect.center().y(), rect.bottom()):
            if QPointF(x, y) != rect.center():
                painter.drawRect(QRectF(x - 3.5, y - 3.5, 7, 7))
