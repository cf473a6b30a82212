"""A match as a picture: its box, with some of what lies round it."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter, QPen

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
            for pen in (QPen(QColor(0, 0, 0, 110), side / 48), QPen(QColor("white"), side / 110)):
                painter.setPen(pen)
                painter.drawRect(rect)
        return picture

    return session.pictures.get((image.digest, box, surround, side), make)
