"""What the pages of results have in common."""

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QWidget

from gmmex.gui import theme, widgets
from gmmex.gui.plots import Plot
from gmmex.gui.session import Session
from gmmex.workflows.tables import Table

if TYPE_CHECKING:
    from gmmex.workflows.basis import Basis


class Page(QWidget):
    """`focus` is the result whose details are shown."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.plot: Plot | None = None
        self.details = Table((), ())

    def show_results(self, results: Sequence[Any], focus: Any) -> None:
        raise NotImplementedError

    def open_object(self, basis: "Basis", index: int) -> None:
        instance = basis.data.instances[index]
        self.session.show_place(basis.data.images[instance.image].id, instance.box)


def card(heading: QWidget, content: QWidget) -> QWidget:
    return widgets.frame(widgets.column(heading, content, margin=theme.GAP + theme.SMALL, grow=content), "card")


def legend_name(basis: "Basis") -> str:
    return html.escape(basis.info.name)
