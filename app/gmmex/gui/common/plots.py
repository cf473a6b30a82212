"""pyqtgraph plots in the window's colours."""

from pathlib import Path

import PySide6.QtWidgets  # noqa: F401  (pyqtgraph takes whichever Qt is loaded first)

# isort: split
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF
from PySide6.QtGui import QColor, QGuiApplication, QImage, QPaintDevice, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from gmmex.gui.common import theme
from gmmex_core.runtime.atomic_files import replacing

pg.setConfigOptions(antialias=True, imageAxisOrder="row-major")

# Okabe and Ito's colours that show on both light and dark.
SERIES = BLUE, ORANGE, GREEN, *_ = (
    "#2f8fe0",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#b5a800",
    "#8a93a0",
)
GREY = SERIES[-1]


def pen_of(colour: str, width: float = 2) -> QPen:
    """Make a pen whose width is in logical pixels.

    pyqtgraph's own are device pixels, which at 200% are half as large.
    """
    return pg.mkPen(colour, width=width * QGuiApplication.primaryScreen().devicePixelRatio())


class ThemedPlot(pg.PlotWidget):
    """A plot with named axes, in the theme's colours, that cannot be zoomed or panned."""

    def __init__(self, x: str, y: str) -> None:
        super().__init__(background=None, enableMenu=False)
        self._names = {"bottom": x, "left": y}
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setStyleSheet("background: transparent")
        self.getPlotItem().layout.setContentsMargins(0, theme.GAP, theme.MARGIN, theme.SMALL)
        self._recolour()

    def _recolour(self) -> None:
        """Give the axes the current theme's colours."""
        for side, name in self._names.items():
            axis = self.getAxis(side)
            axis.setPen(theme.colours.border)
            axis.setTextPen(theme.colours.muted)
            axis.setLabel(name, color=theme.colours.muted)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, maxTextLevel=0)

    def legend(self, corner: tuple[int, int]) -> pg.LegendItem:
        """Add a legend. `corner` is its offset from the nearest corner: negative from the right or the bottom."""
        return self.addLegend(offset=corner, labelTextColor=GREY, verSpacing=-4)

    def save(self, path: Path) -> None:
        """Write the plot as SVG if the name ends so, and otherwise as PNG at twice the size."""

        def paint(device: QPaintDevice, area: QRectF) -> None:
            with QPainter(device) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.fillRect(area, QColor(theme.colours.panel))
                self.scene().render(painter, area, self.sceneRect())

        with replacing(path) as draft:
            draft.touch()  # Qt would fail to write without saying why
            if path.suffix.lower() == ".svg":
                drawing = QSvgGenerator()
                drawing.setFileName(str(draft))
                drawing.setResolution(self.logicalDpiX())
                drawing.setSize(self.size())
                drawing.setViewBox(self.rect())
                paint(drawing, QRectF(self.rect()))
                del drawing  # closes the file
            else:
                image = QImage(2 * self.size(), QImage.Format.Format_RGB32)
                paint(image, QRectF(image.rect()))
                if not image.save(str(draft), "PNG"):  # type: ignore[call-overload]
                    raise OSError(f"{path} could not be written.")

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange and "_names" in vars(self):
            self._recolour()
        super().changeEvent(event)
