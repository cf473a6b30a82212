"""The page of part localisation results: each part's average precision."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from gmmex.gui.common import widgets
from gmmex.gui.common.plots import SERIES, ThemedPlot, pen_of
from gmmex.gui.common.session import Session
from gmmex.gui.evaluate.page import Page, card, legend_name
from gmmex.gui.evaluate.table_view import TableView

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.model_scores import PartResult


class PartPage(Page):
    """A plot of every model's parts by their AP, beside one model's table."""

    plot: ThemedPlot

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot = ThemedPlot("Parts, best first", "Average precision (%)")
        self.table = TableView()
        self.plot.legend((-8, 4))
        self._title = widgets.ElidedLabel("heading")
        left = card(widgets.label("Each part's AP", "heading"), self.plot)
        right = card(self._title, self.table)
        right.setFixedWidth(330)
        self.setLayout(widgets.row(left, right, grow=left))
        self.table.row_clicked.connect(
            lambda row: session.show_part(self._focus.scored_on.part_numbers[row], self._focus.scored_on.info)
        )

    def show_results(self, results: Sequence["PartResult"], focus: "PartResult") -> None:
        """Plot every result's parts, the best first, and tabulate those of `focus`."""
        self._focus = focus
        self.plot.clear()
        for result, colour in zip(results, cycle(SERIES), strict=False):
            ap = result.scores.ap
            order = result.ranked()
            style = {
                "pen": pen_of(colour),
                "symbolBrush": colour,
                "symbolPen": None,
                "symbolSize": 5 if len(order) > 40 else 10,
            }
            curve = self.plot.plot(np.arange(1, len(order) + 1), ap[order], name=legend_name(result.scored_on), **style)
            curve.sigPointsClicked.connect(
                lambda _, spots, event, result=result, order=order: self.session.show_part(
                    result.scored_on.part_numbers[order[spots[0].index()]], result.scored_on.info
                )
            )
        most = max(len(result.scored_on.part_numbers) for result in results)
        best = max(np.nanmax(result.scores.ap) for result in results)
        self.plot.setRange(xRange=(0, most + 1), yRange=(0, max(1.1 * best, 1)))
        self.plot.getAxis("bottom").setTicks(
            [[(rank, str(rank)) for rank in range(1, most + 1)]] if most < 10 else None
        )
        self._title.setText(f"The parts of {focus.scored_on.info.name}")
        self.details = focus.table()
        self.table.show_table(self.details)
