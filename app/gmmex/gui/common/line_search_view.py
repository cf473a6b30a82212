"""An animation of one part's line search for its best margin."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QSlider, QStackedLayout, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.plots import BLUE, GREEN, GREY, ORANGE, ThemedPlot, pen_of, pg
from gmmex.wording import counted
from gmmex_core.parts.part import SearchStep, parabola

_PACE = 380  # milliseconds a step: the solver itself is too quick to watch


class LineSearchView(QWidget):
    """Plots of the objective at each margin tried, and of the margin as the solver goes on, with a replay."""

    caught_up = Signal()  # the last step has been shown for a moment

    def __init__(self) -> None:
        super().__init__()
        self.steps: Sequence[SearchStep] = ()
        self._objective = ThemedPlot("Margin γ", "Objective f(γ)")
        self._convergence = ThemedPlot("Solver iterations", "Margin γ")
        tint = QColor(BLUE)
        tint.setAlpha(26)
        self._region = pg.LinearRegionItem(movable=False, brush=tint, pen=pg.mkPen(None))
        self._curve = pg.PlotCurveItem(pen=pen_of(ORANGE))
        self._points = pg.ScatterPlotItem(pen=None)
        self._path = pg.PlotDataItem(pen=pen_of(BLUE), symbolBrush=BLUE, symbolPen=None, symbolSize=8)
        for item in (self._region, self._curve, self._points):
            self._objective.addItem(item, ignoreBounds=True)
        self._convergence.addItem(self._path)

        self.replay = widgets.button("Replay", "replay", self.play)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(1)
        self.slider.setFixedWidth(140)
        self._caption = widgets.ElidedLabel()
        self._timer = QTimer(self, interval=_PACE)
        self._timer.timeout.connect(self._advance)
        self.slider.valueChanged.connect(self._draw)
        self.slider.actionTriggered.connect(self._timer.stop)

        keys = ("■", "trust region", "#a9cff2"), ("━", "parabola", ORANGE), ("●", "its three points", ORANGE)
        legend = widgets.row(theme.LARGE * 2, gap=theme.SMALL)
        for mark, text, colour in (*keys, ("●", "newest solve", BLUE), ("★", "best", GREEN)):
            symbol = widgets.label(mark)
            symbol.setStyleSheet(f"color: {colour}")
            legend.addLayout(widgets.row(symbol, widgets.label(text, "muted"), theme.GAP, gap=theme.SMALL))
        legend.addStretch()
        plots = widgets.row(self._objective, self._convergence)
        plots.setStretch(0, 5)
        plots.setStretch(1, 3)
        controls = widgets.row(self.replay, self.slider, self._caption, grow=self._caption)
        self._plots = QStackedLayout(self)
        nothing = widgets.label("The search for a max-margin filter's best margin is shown here.", "muted")
        nothing.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._plots.addWidget(nothing)
        self._plots.addWidget(widgets.frame(widgets.column(legend, plots, controls, grow=plots)))
        self.show_search(())

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    def show_search(self, steps: Sequence[SearchStep], *, keep_place: bool = False) -> None:
        """Show all of a search's steps. With `keep_place`, they continue the search that is being played."""
        self.steps = steps
        self.slider.setRange(1, max(1, len(steps)))
        for control in (self.replay, self.slider):
            control.setEnabled(len(steps) > 1)
        if keep_place:
            self._timer.start()
        else:
            self._timer.stop()
            self.slider.setValue(len(steps))
        self._plots.setCurrentIndex(bool(steps))
        if steps:
            margins = [edge for step in steps for edge in step.region]
            objectives = [step.objective for step in steps]
            low, high = min(margins) * 0.99, max(margins) * 1.01
            spread = max(np.ptp(objectives), 1e-3 * high)
            self._objective.setRange(
                xRange=(low, high), yRange=(min(objectives) - 0.15 * spread, max(objectives) + 0.3 * spread)
            )
            self._convergence.setRange(xRange=(0, 1.05 * sum(step.iterations for step in steps)), yRange=(low, high))
        self._draw()

    def play(self) -> None:
        self.slider.setValue(1)
        self._timer.start()

    def _advance(self) -> None:
        """Play the next step, or signal that the last has been seen."""
        if self.slider.value() < len(self.steps):
            self.slider.setValue(self.slider.value() + 1)
        else:
            self._timer.stop()
            self.caught_up.emit()

    def _draw(self) -> None:
        """Draw the steps up to the slider's, with the trust region and the parabola of the last."""
        shown = self.steps[: self.slider.value()]
        self._region.setVisible(bool(shown))
        self._path.setData(np.cumsum([step.iterations for step in shown]), [step.margin for step in shown])
        self._curve.setData([], [])
        if not shown:
            self._points.clear()
            self._caption.setText("")
            return
        last = shown[-1]
        best = max(shown, key=lambda step: step.objective)
        self._region.setRegion(last.region)
        if last.pattern:
            low, high = self._objective.viewRange()[0]
            span = np.linspace(low, high, 120)
            self._curve.setData(span, np.polyval(parabola([shown[index] for index in last.pattern]), span))
        ended = len(shown) == len(self.steps)
        spots = []
        for index, step in enumerate(shown):
            if ended and step is best:
                style = {"size": 20, "symbol": "star", "brush": GREEN}
            elif step is last:
                style = {"size": 11, "symbol": "o", "brush": BLUE}
            else:
                style = {"size": 11, "symbol": "o", "brush": ORANGE if index in last.pattern else GREY}
            spots.append({"pos": (step.margin, step.objective), **style})
        self._points.setData(spots)
        told = best if ended else last
        lead = f"Best of {counted(len(shown), 'solve')}" if ended else f"Solve {len(shown)} of {len(self.steps)}"
        self._caption.setText(f"{lead}: γ = {told.margin:.3f}, f = {told.objective:.4f}")
