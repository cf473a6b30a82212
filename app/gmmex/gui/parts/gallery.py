"""A model's parts, each as its exemplar beside its filter's picture."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame

from gmmex.gui import theme, widgets
from gmmex.gui.pictures import tones
from gmmex.gui.session import Session
from gmmex.gui.tiles import Tile, TileView
from gmmex_core.parts import Part, Status

_ORDERS: dict[str, Callable[[Part], float]] = {
    "In order": lambda part: 0,
    "Widest margin first": lambda part: -part.margin,
    "Best objective first": lambda part: -part.objective,
    "Most positives first": lambda part: -len(part.positives),
}


def part_tile(session: Session, index: int, part: Part) -> Tile:
    exemplar = part.positives[0]
    pictures = [session.crop(exemplar.image, exemplar.box), session.pictures.get(part, lambda: tones(part.picture))]
    detail = f"γ {part.margin:.2f}" if part.status == Status.CONVERGED else f"⚠ {part.status}"
    return Tile(pictures, f"Part {index}", detail, "The exemplar, and the picture of what the filter looks for")


class Gallery(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.order = widgets.combo()
        self.order.addItems(list(_ORDERS))
        self.tiles = TileView(session.pictures, lambda i: part_tile(session, i, session.parts[i]), QSize(130, 64))
        self.setProperty("role", "panel")
        self.setLayout(widgets.column(self.order, self.tiles, margin=theme.GAP))
        self.order.activated.connect(self._refill)
        self.tiles.chosen.connect(session.select_part)
        session.model_changed.connect(self._refill)
        session.part_changed.connect(self._mark)

    def _refill(self) -> None:
        parts, key = self._session.parts, _ORDERS[self.order.currentText()]
        self.tiles.set_items(sorted(range(len(parts)), key=lambda index: key(parts[index])))
        self._mark()

    def _mark(self) -> None:
        self.tiles.mark(self._session.part_index)
