"""What the pages of results have in common."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.plots import ThemedPlot
from gmmex.gui.common.session import Session
from gmmex.workflows.tables import Table

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.evaluation_set import EvaluationSet


class Page(QWidget):
    """The base of the pages that each show the results of one task."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.plot: ThemedPlot | None = None
        self.details = Table((), ())

    def show_results(self, results: Sequence[Any], focus: Any) -> None:
        """Show every model's result, and the details of the one that is the `focus`."""
        raise NotImplementedError

    def shown_details(self) -> Table:
        """Return the table that is exported as the details."""
        return self.details

    def open_object(self, scored_on: "EvaluationSet", index: int) -> None:
        """Show one of the scored objects in its image."""
        instance = scored_on.data.instances[index]
        self.session.show_place(scored_on.data.images[instance.image].id, instance.box)


def card(heading: QWidget, content: QWidget) -> QWidget:
    """Put a widget under its heading, on a card."""
    return widgets.frame(widgets.column(heading, content, margin=theme.GAP + theme.SMALL, grow=content), "card")


def legend_name(scored_on: "EvaluationSet") -> str:
    return html.escape(scored_on.info.name)
