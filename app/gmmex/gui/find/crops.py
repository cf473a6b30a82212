"""A match as a picture: its box, with some of what lies round it."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from gmmex.gui import theme
from gmmex.gui.session import Session
from gmmex_core import boxes
from gmmex_core.boxes import Box


def framed(session: Session, image_id: int, box: Box, surround: float = 0.2, side: int = 160) -> QImage | None:
    """`surround` is the margin on each side, as a share of the box's size."""
    if (image := session.images.get(image_id)) is None:
        return None

    def make() -> QImage:
        region = boxes.rounded(
            boxes.intersection(boxes.grown(box, surround * boxes.size(box) + 1), (0, 0, image.width, image.height))
        )
        picture = session.pictures.cut(image, region, side=side, enlarge=True)
        zoom = picture.width() / max(1, region[2] - region[0])
        rect = QRectF(
            (box[0] - region[0]) * zoom, (box[1] - region[1]) * zoom, *(zoom * each for each in boxes.extent(box))
        )
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            width = 2.5 + side / 300  # it is shown at half its size
            for pen in (QPen(QColor(0, 0, 0, 70), 2 * width), QPen(QColor(theme.EXEMPLAR), width)):
                painter.setPen(pen)
                painter.drawRect(rect)
        return picture

    return session.pictures.get((image.digest, box, surround, side), make)
