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
    """`focus` is the result whose details are shown."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.plot: ThemedPlot | None = None
        self.details = Table((), ())

    def show_results(self, results: Sequence[Any], focus: Any) -> None:
        raise NotImplementedError

    def open_object(self, scored_on: "EvaluationSet", index: int) -> None:
        instance = scored_on.data.instances[index]
        self.session.show_place(scored_on.data.images[instance.image].id, instance.box)


def card(heading: QWidget, content: QWidget) -> QWidget:
    return widgets.frame(widgets.column(heading, content, margin=theme.GAP + theme.SMALL, grow=content), "card")


def legend_name(scored_on: "EvaluationSet") -> str:
    return html.escape(scored_on.info.name)
