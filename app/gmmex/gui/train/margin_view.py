"""A scatter plot of each searched part's best margin, against what was predicted before it was seen."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from gmmex.gui.common import widgets
from gmmex.gui.common.plots import BLUE, GREY, ORANGE, ThemedPlot, pen_of, pg
from gmmex.wording import counted
from gmmex_core.parts.part import Part, prediction_errors


class MarginView(QWidget):
    """The plot of predicted against optimal margins, in which a click opens a part."""

    part_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.plot = ThemedPlot("Optimal margin γ, by search", "Predicted margin")
        self.plot.legend((16, 4))
        self._exact = self.plot.plot(pen=pg.mkPen(GREY, style=Qt.PenStyle.DashLine), name="exact")
        self._naive = self.plot.plot(pen=pen_of(ORANGE), name="naive: the mean")
        self.points = pg.ScatterPlotItem(pen=None, brush=BLUE + "b0", size=7, name="a part not yet seen")
        self.plot.addItem(self.points)
        self.points.sigClicked.connect(lambda _, spots, event: self.part_clicked.emit(int(spots[0].data())))
        self.caption = widgets.ElidedLabel()
        self.setLayout(widgets.column(self.plot, self.caption, grow=self.plot))

    def show_parts(self, parts: Mapping[int, Part]) -> None:
        """Plot the parts that have a predicted margin, given by number, and state the mean error."""
        rows = [
            (i, part.margin, part.predicted_margin) for i, part in parts.items() if part.predicted_margin is not None
        ]
        numbers, optimal, predicted = np.array(rows).reshape(-1, 3).T
        self.plot.setVisible(bool(rows))
        self.caption.setAlignment(Qt.AlignmentFlag.AlignLeft if rows else Qt.AlignmentFlag.AlignCenter)
        self.points.setData(optimal, predicted, data=numbers)
        ends = [optimal.min() * 0.98, optimal.max() * 1.02] if rows else []
        self._exact.setData(ends, ends)
        self._naive.setData(ends, [optimal.mean() for _ in ends])
        if errors := prediction_errors(list(parts.values())):
            told = (
                f"Mean error {errors[0]:.3f} over {counted(len(rows), 'part')}, against {errors[1]:.3f} for the mean."
            )
            self.caption.setText(f"{told} Click a point to open its part.")
        else:
            self.caption.setText("Each part whose margin is searched adds a point. A model needs a few such parts.")
