"""The project's images, with their filters."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QComboBox, QFrame, QLineEdit, QListView, QMenu, QToolButton

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.records import ExemplarBox, ImageInfo, ObjectBox, Proposal
from gmmex.wording import counted
from gmmex.workflows.dataset.contents import count_by_image

_CHOSEN = "To label next"
_STATES: dict[str, Callable[[Session, ImageInfo], object]] = {
    "All images": lambda session, image: True,
    "With boxes": lambda session, image: session.counts[ObjectBox].get(image.id),
    "Without boxes": lambda session, image: not session.counts[ObjectBox].get(image.id),
    "With proposals": lambda session, image: session.counts[Proposal].get(image.id),
    "With exemplars": lambda session, image: session.counts[ExemplarBox].get(image.id),
    "Finished": lambda session, image: image.finished,
    "Not finished": lambda session, image: not image.finished,
    _CHOSEN: lambda session, image: True,
}
_KINDS = {"With proposals": Proposal, "With exemplars": ExemplarBox}  # that a chosen category is asked of
# These stand in place of a split's name.
_ANY = 0
_NONE = 1


class ImageList(QFrame):
    """The list of images. It is filtered when a filter changes, not at each edit, so the current image stays in it."""

    def __init__(self, session: Session, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._chosen: Sequence[int] = ()  # to label next, in order
        self.search = QLineEdit(placeholderText="Filter by name", clearButtonEnabled=True)
        self.state, self.category, self.split = (widgets.combo(4) for _ in range(3))
        widgets.fill(self.state, [(name, name) for name in _STATES], None)
        self._count = widgets.label(role="muted")
        self.tiles = TileView(session.pictures, self._describe, QSize(56, 44), beside=True)
        self.tiles.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.tiles.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setProperty("role", "panel")
        self.menu = QMenu(self)
        self.menu.addActions([commands[name] for name in ("finish_listed", "unfinish_listed", "splits")])
        self.menu.addSeparator()
        self.menu.addAction(commands["remove_images"])
        self.more = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.more.setIconSize(widgets.ICON)
        self.more.setToolTip("Mark many images as finished, or remove some")
        self.more.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.more.setMenu(self.menu)
        theme.set_icon(self.more, "dots-vertical")
        self.tiles.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tiles.customContextMenuRequested.connect(lambda at: self.menu.popup(self.tiles.mapToGlobal(at)))
        rows = (
            widgets.row(self.search, widgets.tool_button(commands["splits"]), self.more, gap=theme.SMALL),
            widgets.row(self.state, self._count, grow=self.state),
            widgets.row(self.category, self.split, gap=theme.SMALL),
        )
        self.label_next = widgets.action_button("Label next", commands["label_next"])
        self.label_next.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(widgets.column(*rows, self.tiles, self.label_next, margin=theme.GAP, gap=theme.SMALL + 2))
        self.search.textChanged.connect(self._filter)
        for combo in self.filters:
            combo.activated.connect(self._filter)
        self.tiles.chosen.connect(session.select_image)
        session.contents_changed.connect(self._refill)
        session.image_changed.connect(self._mark)

    @property
    def filters(self) -> tuple[QComboBox, ...]:
        return self.state, self.category, self.split

    def _describe(self, image_id: int) -> TileContent:
        """Describe an image's tile: its thumbnail, split, counts and finished mark."""
        session = self._session
        image = self._session.images[image_id]
        objects, exemplars, proposals = (
            session.counts[kind].get(image_id) for kind in (ObjectBox, ExemplarBox, Proposal)
        )
        facts = [
            image.split,
            objects and counted(objects, "box"),
            proposals and f"{proposals}?",
            exemplars and f"★{exemplars}",
            image.finished and "✓",
        ]
        detail = "  ".join(str(fact) for fact in facts if fact) or "no labels"
        tip = f"{image.name}\n{image.width} × {image.height} pixels"
        tip += "\nFinished: every object has a box" if image.finished else "\nNot finished"
        if proposals:
            tip += f"\n{counted(proposals, 'proposal')}"
        return TileContent([session.pictures.thumbnail(image)], image.name, detail, tip)

    def _refill(self) -> None:
        """Offer the project's categories and splits as filters."""
        categories = [(category.name, category.id) for category in self._session.categories.values()]
        splits = [(split, split) for split in self._session.splits]
        widgets.fill(self.category, [("Any category", None), *categories], self.category.currentData())
        widgets.fill(self.split, [("Any split", _ANY), *splits, ("No split", _NONE)], self.split.currentData())
        self._filter()

    def _filter(self) -> None:
        """List the images that pass every filter."""
        session = self._session
        text = self.search.text().strip().casefold()
        state = self.state.currentData()
        listed = filter(None, map(session.images.get, self._chosen)) if state == _CHOSEN else session.images.values()
        shown = [image for image in listed if text in image.name.casefold()]
        if (split := self.split.currentData()) != _ANY:
            shown = [image for image in shown if (image.split or _NONE) == split]
        if category := self.category.currentData():
            having = count_by_image(session.project, _KINDS.get(state, ObjectBox), category)
            shown = [image for image in shown if (image.id in having) != (state == "Without boxes")]
        wanted = _STATES["All images" if category and state == "Without boxes" else state]
        ids = [image.id for image in shown if wanted(session, image)]
        if ids != self.tiles.items:
            self.tiles.clearSelection()
        none_chosen = state == _CHOSEN and not self._chosen
        self.tiles.placeholder = "Press Label next to choose some." if none_chosen else "No image matches."
        self.tiles.set_items(ids)
        self._count.setText(f"{len(ids):,}")
        self._mark()

    def show_chosen(self, image_ids: Sequence[int]) -> None:
        """List the images that were chosen to be labelled next, in their order, with the other filters cleared."""
        self._chosen = image_ids
        self.state.setCurrentText(_CHOSEN)
        self.category.setCurrentIndex(0)
        self.split.setCurrentIndex(0)
        self.search.clear()
        self._filter()

    def _mark(self) -> None:
        self.tiles.mark(self._session.image_id)

    def step(self, by: int) -> None:
        """Move forwards or backwards through the listed images."""
        if shown := self.tiles.items:
            current = self._session.image_id
            position = shown.index(current) + by if current in shown else 0
            self._session.select_image(shown[min(max(position, 0), len(shown) - 1)])
