"""The project's images, with their filters."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QFrame, QLineEdit

from gmmex.gui import theme, widgets
from gmmex.gui.session import Session
from gmmex.gui.tiles import Tile, TileView
from gmmex.records import ImageInfo
from gmmex.wording import counted


class ImageList(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.search = QLineEdit(placeholderText="Filter by name", clearButtonEnabled=True)
        self.kind = widgets.combo(8)
        self._count = widgets.label(role="muted")
        self.tiles = TileView(session.pictures, self._describe, QSize(56, 44), beside=True)
        self.tiles.placeholder = "No image matches."
        self.tiles.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setProperty("role", "panel")
        below = widgets.row(self.kind, self._count, grow=self.kind)
        self.setLayout(widgets.column(self.search, below, self.tiles, margin=theme.GAP))
        self.search.textChanged.connect(self._filter)
        self.kind.activated.connect(self._filter)
        self.tiles.chosen.connect(session.select_image)
        session.contents_changed.connect(self._refill)
        session.image_changed.connect(self._mark)

    def _describe(self, image_id: int) -> Tile:
        session, image = self._session, self._session.images[image_id]
        objects, exemplars = session.object_counts.get(image_id), session.exemplar_counts.get(image_id)
        facts = [
            image.split,
            objects and counted(objects, "box"),
            exemplars and f"★{exemplars}",
            image.reviewed and "✓",
        ]
        detail = "  ".join(str(fact) for fact in facts if fact) or "no labels"
        tip = f"{image.name}\n{image.width} × {image.height} pixels"
        return Tile([session.pictures.thumbnail(image)], image.name, detail, tip)

    def _refill(self) -> None:
        kinds = [("All images", "all"), ("With exemplars", "exemplars"), ("Without boxes", "empty")]
        splits = [(f"Split: {split}", f"split {split}") for split in self._session.splits]
        widgets.fill(self.kind, kinds + splits, self.kind.currentData())
        self._filter()

    def _filter(self) -> None:
        session, kind, text = self._session, self.kind.currentData(), self.search.text().strip().casefold()

        def wanted(image: ImageInfo) -> bool:
            if kind == "exemplars":
                return bool(session.exemplar_counts.get(image.id))
            if kind == "empty":
                return not session.object_counts.get(image.id)
            return kind in ("all", f"split {image.split}")

        shown = [image.id for image in session.images.values() if text in image.name.casefold() and wanted(image)]
        self.tiles.set_items(shown)
        self._count.setText(f"{len(shown):,}")
        self._mark()

    def _mark(self) -> None:
        self.tiles.mark(self._session.image_id)

    def step(self, by: int) -> None:
        if shown := self.tiles.items:
            current = self._session.image_id
            position = shown.index(current) + by if current in shown else 0
            self._session.select_image(shown[min(max(position, 0), len(shown) - 1)])
