"""One picture with a caption."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QLayout, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.pictures import Pictures
from gmmex.gui.common.tiles import draw_fitted


class _View(QWidget):
    """A widget that paints whatever picture a function gives."""

    def __init__(self, picture: Callable[[], QImage | None]) -> None:
        super().__init__()
        self._picture = picture

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            draw_fitted(painter, self.rect(), self._picture())


def titled_picture(
    pictures: Pictures, title: str, size: QSize, picture: Callable[[], QImage | None], tip: str = ""
) -> QLayout:
    """Lay out a picture above its title. `picture` is called at each paint, so update the parent when it changes."""
    view = _View(picture)
    caption = widgets.label(title, "muted")
    view.setFixedSize(size)
    view.setToolTip(tip)
    pictures.arrived.connect(view.update)
    caption.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return widgets.column(view, caption, gap=theme.SMALL)
