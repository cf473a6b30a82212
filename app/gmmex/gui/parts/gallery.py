"""A model's parts, each as its exemplar beside its filter's picture. They can be sorted, filtered and disabled."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QListView

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.part_pictures import part_tile
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.wording import counted
from gmmex_core.parts.part import Part

if TYPE_CHECKING:
    pass

_ORDERS: dict[str, Callable[[Part, float], float]] = {
    "In order": lambda part, ap: 0,
    "Widest margin": lambda part, ap: -part.margin,
    "Best objective": lambda part, ap: -(part.objective or 0),
    "Most positives": lambda part, ap: -len(part.positives),
    "Best AP": lambda part, ap: -ap,
    "Worst AP": lambda part, ap: ap,
}
_FILTERS: dict[str, Callable[[Part, bool], bool]] = {
    "All parts": lambda part, disabled: True,
    "Enabled": lambda part, disabled: not disabled,
    "Disabled": lambda part, disabled: disabled,
    "Not converged": lambda part, disabled: part.failed_to_converge,
}


class PartGallery(QFrame):
    """The grid of the current model's parts, with its filter and its order."""

    selection_changed = Signal(list)

    def __init__(self, session: Session, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._commands = commands
        self.order = widgets.combo(6)
        self.filter = widgets.combo(6)
        self._count = widgets.ElidedLabel("muted")
        self.tiles = TileView(session.pictures, self._describe, QSize(130, 64))
        self.tiles.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.tiles.placeholder = "No part matches."
        self.disable = widgets.tool_button(commands["disable"], Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        below = widgets.row(theme.SMALL, self._count, self.disable, grow=self._count)
        self.setProperty("role", "panel")
        self.setLayout(widgets.column(widgets.row(self.filter, self.order), self.tiles, below, margin=theme.GAP))
        for combo in (self.order, self.filter):
            combo.activated.connect(self._refill)
        self.tiles.chosen.connect(session.select_part)
        self.tiles.selectionModel().selectionChanged.connect(self._follow_selection)
        session.model_changed.connect(self._offer)
        session.part_status_changed.connect(self._offer)
        session.part_changed.connect(self._mark)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_selection()
        self.tiles.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self._commands.bind({"disable": None})

    @property
    def _ap(self) -> dict[int, float]:
        """The average precision of each of the current model's parts by number, once it has been evaluated."""
        return self._session.part_ap.get(self._session.model.id if self._session.model else 0, {})

    def _describe(self, index: int) -> TileContent:
        """Describe a part's tile, with its AP or a note that it is disabled."""
        tile = part_tile(self._session, index, self._session.parts[index])
        if index in self._session.disabled:
            return replace(tile, detail="disabled", faded=True)
        return replace(tile, detail=f"AP {self._ap[index]:.1f}") if index in self._ap else tile

    def _offer(self) -> None:
        """Offer the filters and orders that the model's parts allow."""
        names = sorted({part.anchor.keypoint for part in self._session.parts if part.anchor and part.anchor.keypoint})
        filters = [*((text, text) for text in _FILTERS), *((f"On {name}", f"on {name}") for name in names)]
        widgets.fill(self.filter, filters, self.filter.currentData())
        widgets.fill(
            self.order, [(text, text) for text in _ORDERS if self._ap or "AP" not in text], self.order.currentData()
        )
        self._refill()

    def _refill(self) -> None:
        """List the parts that pass the filter, in the chosen order."""
        parts = self._session.parts
        disabled = self._session.disabled
        ap = self._ap
        chosen = self.filter.currentData()
        wanted = _FILTERS.get(chosen, lambda part, _: bool(part.anchor and f"on {part.anchor.keypoint}" == chosen))
        key = _ORDERS[self.order.currentData()]
        shown = [index for index, part in enumerate(parts) if wanted(part, index in disabled)]
        shown.sort(key=lambda index: key(parts[index], ap.get(index, 0)))
        if shown != self.tiles.items:
            self.tiles.clearSelection()
        self.tiles.set_items(shown)
        self._count.setText(counted(len(shown), "part") + (f", {len(disabled):,} disabled" if disabled else ""))
        self._mark()
        self._follow_selection()

    def _mark(self) -> None:
        self.tiles.mark(self._session.part_index)

    def _follow_selection(self) -> None:
        """Bind the command that disables or enables the selected parts."""
        selected = self.tiles.selected
        session = self._session
        enable = bool(selected) and session.disabled.issuperset(selected)
        self._commands["disable"].setIconText("Enable" if enable else "Disable")
        if self.isVisible():
            self._commands.bind({"disable": (lambda: session.set_enabled(selected, enable)) if selected else None})
        self.selection_changed.emit(selected)
