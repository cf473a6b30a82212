"""A match as a picture: its box, with some of what lies round it."""

from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from gmmex.gui.common import theme
from gmmex.gui.common.pictures import on_screen
from gmmex.gui.common.session import Session
from gmmex.records import ObjectBox
from gmmex.workflows.dataset.contents import read_objects
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box


def match_crop(
    session: Session, image_id: int, box: Box, taken: tuple[Box, ...] = (), surround: float = 0.2, side: int = 160
) -> QImage | None:
    """Return a picture of a match in its surroundings, or None while it is being made.

    Labelled objects and the `taken` boxes are drawn too, so that a second box on one thing shows as such. `surround` is
    the margin on each side, as a share of the box's size.
    """
    if (image := session.images.get(image_id)) is None:
        return None

    def make() -> QImage:
        wanted = boxes.grown(box, surround * boxes.size(box) + 1)
        region = boxes.rounded(boxes.intersection(wanted, (0, 0, image.width, image.height)))
        picture = session.pictures.cut(image, region, side=side, enlarge=True)
        zoom = picture.width() / max(1, region[2] - region[0])
        view = QTransform().scale(zoom, zoom).translate(-region[0], -region[1])
        others = [*taken, *(shape.box for shape in read_objects(session.project, image_id))]
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            width = 2.5 + side / 300  # it is shown at half its size
            painter.setPen(QPen(QColor(theme.LIGHT.accent), width))
            painter.drawRects([on_screen(view, other) for other in others])
            for pen in (QPen(QColor(0, 0, 0, 70), 2 * width), QPen(QColor(theme.EXEMPLAR), width)):
                painter.setPen(pen)
                painter.drawRect(on_screen(view, box))
        return picture

    return session.pictures.get((image_id, box, taken, session.counts[ObjectBox].get(image_id), surround, side), make)
