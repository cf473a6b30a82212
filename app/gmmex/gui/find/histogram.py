"""The matches' probabilities, and the threshold among them."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QMouseEvent

from gmmex.gui.common.plots import BLUE, GREY, ORANGE, ThemedPlot, pen_of, pg


class Histogram(ThemedPlot):
    """A histogram of the matches' probabilities, in which a click or a drag sets the threshold."""

    moved = Signal(float)

    def __init__(self) -> None:
        super().__init__("Probability", "Matches")
        self._bars = pg.BarGraphItem(x0=[0], x1=[0], height=[0], pen=None)
        self._line = pg.InfiniteLine(pen=pen_of(ORANGE))
        self.addItem(self._bars)
        self.addItem(self._line, ignoreBounds=True)
        self.getAxis("left").setTicks([[(np.log10(1 + count), str(count)) for count in (1, 10, 100)]])
        self.getAxis("bottom").setTicks([[(share, f"{share:.0%}") for share in (0, 0.5, 1)]])
        self.setToolTip("Drag to set the threshold. Matches below it are hidden, and are not exported.")

    def show_probabilities(self, probabilities: Sequence[float], threshold: float) -> None:
        """Draw the probabilities on a logarithmic scale of counts, in grey below the threshold."""
        counts, edges = np.histogram(probabilities, 25, (0, 1))
        brushes = [BLUE if edge > threshold else GREY for edge in edges[1:]]
        self._bars.setOpts(
            x0=edges[:-1], x1=edges[1:], height=np.log10(1 + counts), brushes=brushes, pen=pg.mkPen(None)
        )
        self._line.setValue(min(max(threshold, edges[0]), edges[-1]))
        self.setRange(xRange=edges[[0, -1]], yRange=(0, np.log10(2 + counts.max())), padding=0.04)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self.moved.emit(self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).x())
