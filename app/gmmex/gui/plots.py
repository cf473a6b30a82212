"""pyqtgraph plots in the window's colours."""

import PySide6.QtWidgets  # noqa: F401  (pyqtgraph takes whichever Qt is loaded first)

# isort: split
import pyqtgraph as pg
from PySide6.QtCore import QEvent

from gmmex.gui import theme

pg.setConfigOptions(antialias=True, imageAxisOrder="row-major")


class Plot(pg.PlotWidget):
    """A still plot with named axes."""

    def __init__(self, x: str, y: str) -> None:
        super().__init__(background=None, enableMenu=False)
        self._names = {"bottom": x, "left": y}
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setStyleSheet("background: transparent")
        self.getPlotItem().layout.setContentsMargins(0, theme.GAP, theme.MARGIN, 0)
        self._recolour()

    def _recolour(self) -> None:
        for side, name in self._names.items():
            axis = self.getAxis(side)
            axis.setPen(theme.colours.border)
            axis.setTextPen(theme.colours.muted)
            axis.setLabel(name, color=theme.colours.muted)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(maxTickLevel=1, maxTextLevel=0)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange and "_names" in vars(self):
            self._recolour()
        super().changeEvent(event)
