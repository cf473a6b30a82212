"""The page of detection results: precision against recall, AP by category, the mistakes and the confusion matrix."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QTabWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.plots import SERIES, ThemedPlot, pen_of
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.gui.evaluate.confusion_view import ConfusionView
from gmmex.gui.evaluate.page import Page, card, legend_name
from gmmex.gui.evaluate.table_view import TableView
from gmmex.workflows.tables import Table

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.detection_scores import DetectionResult, Mistake


class DetectionPage(Page):
    """The precision-recall curves of all models, beside one model's false positives and misses."""

    plot: ThemedPlot

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = ThemedPlot("Recall (%)", "Precision (%)")
        self.plot.legend((8, -8))
        self.false_positives, self.misses = (
            TileView(session.pictures, self._describe, QSize(124, 84)) for _ in range(2)
        )
        self.false_positives.placeholder = "No wrong detection passes the threshold."
        self.misses.placeholder = "Every object was found."
        self.by_category = TableView()
        self.figures = TableView()
        self.confusion = ConfusionView()
        self.tabs = QTabWidget()
        for view in (self.false_positives, self.misses, self.by_category, self.figures, self.confusion):
            self.tabs.addTab(widgets.frame(widgets.column(theme.SMALL, view)), "")
        self.tabs.setTabText(2, "By category")
        self.tabs.setTabText(3, "Figures")
        self.tabs.setTabText(4, "Confusion")
        titles = (
            widgets.label("Precision against recall", "heading"),
            widgets.label("Dots mark the default thresholds.", "muted"),
        )
        left = card(widgets.frame(widgets.column(*titles, gap=0)), self.plot)
        right = widgets.frame(widgets.column(self.tabs, margin=theme.GAP), "card")
        self.setLayout(layout := widgets.row(left, right))
        layout.setStretch(0, 4)
        layout.setStretch(1, 5)
        left.setMinimumWidth(320)
        right.setMinimumWidth(600)
        for gallery in (self.false_positives, self.misses):
            gallery.opened.connect(lambda mistake: session.show_place(mistake.image.id, mistake.box))

    def show_results(self, results: Sequence["DetectionResult"], focus: "DetectionResult") -> None:
        """Plot every result, and list the mistakes and figures of `focus`."""
        from gmmex.workflows.evaluate import detection_scores  # loaded by now, with the results

        self.plot.clear()
        for result, colour in zip(results, cycle(SERIES), strict=False):
            pen = pen_of(colour, 3 if result is focus else 1.5)
            self.plot.plot(*result.curve(), pen=pen, name=legend_name(result.scored_on))
            at = 100 * np.array([result.matching.at(result.threshold)])
            self.plot.plot(at[:, 1], at[:, 0], pen=None, symbolBrush=colour, symbolPen=None, symbolSize=10)
        self.plot.setRange(xRange=(0, 100), yRange=(0, 100), padding=0.04)
        for place, (title, gallery, mistakes) in enumerate(
            (
                ("False positives", self.false_positives, focus.false_positives()),
                ("Misses", self.misses, focus.misses()),
            )
        ):
            gallery.set_items(mistakes)
            self.tabs.setTabText(place, f"{title} ({len(mistakes):,})")
        self.details = detection_scores.table_of(
            [result for result in results if result.model_name == focus.model_name]
        )
        self.by_category.show_table(detection_scores.comparison(results))
        self.figures.show_table(focus.table().turned("figure"))
        self.confusion.show_matrix(focus.confusion)

    def shown_details(self) -> Table:
        """Return the confusion matrix while its tab is open, and otherwise the figures of each category."""
        matrix = self.confusion.matrix
        return matrix.table() if matrix and self.confusion.isVisible() else self.details

    def _describe(self, mistake: "Mistake") -> TileContent:
        score = f"{mistake.score:.0%}" if mistake.score >= 0 else ""
        tip = f"{mistake.image.name}\n{mistake.cause.capitalize()}. Click to see it in its image."
        return TileContent([self.session.crop(mistake.image.id, mistake.box)], mistake.cause, score, tip)
