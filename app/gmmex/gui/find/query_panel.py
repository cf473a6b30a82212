"""Which exemplar is searched for, and how its category is searched."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QFrame, QSpinBox

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.history import History
from gmmex.gui.common.match_review import MatchReview
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.records import ExemplarBox
from gmmex.workflows.dataset.contents import read_exemplars
from gmmex.workflows.dataset.edits import Edit, SetCategory
from gmmex_core.errors import GmmexError
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes

_ANGLES = {"Automatic": None, "Upright only": False, "Any angle": True}


class QueryPanel(QFrame):
    """The list of exemplars, above the angles and sizes at which their category is searched."""

    def __init__(self, session: Session, history: History, review: MatchReview) -> None:
        super().__init__()
        self._session = session
        self._history = history
        self._review = review
        self.exemplars = TileView(session.pictures, self._describe, QSize(56, 44), beside=True)
        self.exemplars.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.rotations = widgets.combo()
        self.rotations.addItems(list(_ANGLES))
        self.mirrored = QCheckBox("Mirror images too")
        self.rotations.setToolTip(
            "Cells, components and things seen from above lie at any angle, and searching for them is slower.\n"
            "With the pretrained network, gmmex finds out for itself. Without it, Automatic is upright."
        )
        self.mirrored.setToolTip("Turn this off for text, and for other things with a handedness.")
        self.sizes = [QSpinBox(maximum=100_000, suffix=" px", singleStep=10) for _ in range(2)]
        form = QFormLayout()
        self._title = widgets.ElidedLabel("heading")
        form.addRow(widgets.label("Angle"), self.rotations)
        for box, title, usual in zip(self.sizes, ("Smallest", "Largest"), ("Half its size", "Any size"), strict=True):
            box.setSpecialValueText(usual)
            box.setToolTip("The side of a square with the match's area. 0 is the default.")
            box.editingFinished.connect(self._store)
            form.addRow(widgets.label(title), box)
        for control in (self.rotations, self.mirrored):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.rotations.activated.connect(self._store)
        self.mirrored.clicked.connect(self._store)
        self.setProperty("role", "panel")
        items = widgets.label("Exemplars", "heading"), self.exemplars, self._title, form, self.mirrored
        self.setLayout(widgets.column(*items, margin=theme.GAP + theme.SMALL, grow=self.exemplars))
        self.exemplars.chosen.connect(review.follow)
        review.exemplar_changed.connect(self._show_search_range)
        session.contents_changed.connect(self._show_search_range)

    def refill(self) -> None:
        """List the exemplars, and review the newest if none is under review."""
        exemplars = [
            exemplar for exemplar in read_exemplars(self._session.project) if exemplar.image_id in self._session.images
        ]
        self.exemplars.set_items(exemplars)
        if exemplars and self._review.exemplar is None:
            self._review.follow(exemplars[-1])
        self._show_search_range()

    def _describe(self, exemplar: ExemplarBox) -> TileContent:
        session = self._session
        category = session.categories.get(exemplar.category_id)
        picture = session.crop(exemplar.image_id, exemplar.box)
        name = category.name if category else ""
        return TileContent(
            [picture], f"{name}, {boxes.size(exemplar.box):.0f} px", session.images[exemplar.image_id].name
        )

    def _show_search_range(self) -> None:
        """Show the search range of the exemplar's category."""
        exemplar = self._review.exemplar
        self.exemplars.mark(exemplar)
        if category := exemplar and self._session.categories.get(exemplar.category_id):
            self._title.setText(f"Search for {category.name}")
            own = category.search_range
            self.rotations.setCurrentText(next(name for name in _ANGLES if own.with_rotations(_ANGLES[name]) == own))
            self.mirrored.setChecked(category.search_range.mirrored)
            for box, size in zip(
                self.sizes, (category.search_range.min_size, category.search_range.max_size), strict=True
            ):
                with QSignalBlocker(box):
                    box.setValue(round(size or 0))

    def _store(self) -> None:
        """Store the fields as the category's search range, or put them back if they make none."""
        if (exemplar := self._review.exemplar) is None:
            return
        category = self._session.categories[exemplar.category_id]
        try:
            smallest, largest = (box.value() or None for box in self.sizes)
            search_range = SearchRange(mirrored=self.mirrored.isChecked(), min_size=smallest, max_size=largest)
        except GmmexError as error:
            self._session.notice.emit(str(error))
            self._show_search_range()
            return
        search_range = search_range.with_rotations(_ANGLES[self.rotations.currentText()])
        if search_range != category.search_range:
            self._history.commit(Edit("search setting", [SetCategory(replace(category, search_range=search_range))]))
