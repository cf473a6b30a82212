"""Everything about one part."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFormLayout, QTabWidget, QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.line_search_view import LineSearchView
from gmmex.gui.common.part_pictures import WeightPictures
from gmmex.gui.common.picture_view import titled_picture
from gmmex.gui.common.session import Session
from gmmex.gui.parts.comparison import Comparison
from gmmex.gui.parts.heat_map import HeatMap
from gmmex.gui.parts.matches import BestMatches, match_grid
from gmmex_core.parts.part import Part

_SIZE = QSize(160, 160)
_FEATURE_NAMES = {"hog": "HOG", "dinov2": "pretrained"}  # by the first word of a feature map's key
_FACTS: dict[str, Callable[[Part], str]] = {
    "Status": lambda part: part.status,
    "Features": lambda part: _FEATURE_NAMES.get(part.features.partition("-")[0], part.features),
    "Template": lambda part: "{1} × {0} cells".format(*part.weights.shape),
    "Keypoint": lambda part: (part.anchor.keypoint if part.anchor else None) or "none",
    "Positives": lambda part: str(len(part.positives) or "not kept"),
    "Margin γ": lambda part: f"{part.margin:.2f}",
    "Objective": lambda part: "none" if part.objective is None else f"{part.objective:.2f}",
    "Non-zero": lambda part: f"{np.mean(part.weights != 0):.0%} of weights",
}


class Inspector(QWidget):
    """The view of the current part: its pictures, facts, matches, positives, line search and heat map."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        panels: list[tuple[str, str, Callable[[Part], QImage | None]]] = [
            ("Exemplar", "The box that was drawn", session.exemplar_of),
            ("Filter's picture", "What the filter looks for", session.picture_of),
        ]
        views = widgets.row(margin=theme.MARGIN, gap=theme.GAP + theme.SMALL)
        self._exemplar, *_ = frames = [
            widgets.frame(titled_picture(session.pictures, title, _SIZE, partial(self._picture, picture), tip))
            for title, tip, picture in panels
        ]
        self.weights = WeightPictures(session, _SIZE)
        for frame in (*frames, self.weights):
            views.addWidget(frame)
        self._title = widgets.label(role="heading")
        self.facts = {name: widgets.label() for name in _FACTS}
        form = QFormLayout(verticalSpacing=theme.SMALL, horizontalSpacing=theme.GAP + theme.SMALL)
        for name, value in self.facts.items():
            form.addRow(widgets.label(name, "muted"), value)
        views.addSpacing(theme.SMALL)
        views.addLayout(widgets.column(self._title, form, widgets.STRETCH), 1)

        self.matches = BestMatches(session)
        self.positives = match_grid(session)
        self.search = LineSearchView()
        self._positives_note = widgets.label(role="muted", wrap=True)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.matches, "Best matches")
        note = widgets.row(theme.SMALL, self._positives_note)
        self.tabs.addTab(widgets.frame(widgets.column(theme.GAP, note, self.positives)), "Positives")
        self.tabs.addTab(widgets.frame(widgets.column(self.search, margin=theme.GAP)), "Line search")
        self.comparison = Comparison(session)
        self.tabs.addTab(self.comparison, "Compare")
        self.heat_map = HeatMap(session)
        self.tabs.addTab(self.heat_map, "Heat map")
        self.setLayout(widgets.column(widgets.frame(views, "card"), self.tabs, margin=theme.MARGIN, grow=self.tabs))
        session.part_changed.connect(self._show_part)

    def _picture(self, make: Callable[[Part], QImage | None]) -> QImage | None:
        return make(part) if (part := self._session.part) else None

    def _show_part(self) -> None:
        """Show the current part, with only the tabs that it has something for."""
        if (part := self._session.part) is None:
            return
        self.update()
        self.weights.show_weights(part)
        self._title.setText(f"Part {self._session.part_index}")
        for name, describe in _FACTS.items():
            self.facts[name].setText(describe(part))
        self.positives.set_items(part.positives)
        self._positives_note.setText(
            "The windows that the filter was trained on, the exemplar first."
            if len(part.positives) > 1
            else "This filter was trained on its exemplar alone. With object boxes on a few dozen images, "
            "the default method finds more examples inside them, and the filter improves."
        )
        self.search.show_search(part.search)
        self._exemplar.setVisible(part.exemplar is not None)
        self.tabs.setTabVisible(1, part.exemplar is not None)
        self.tabs.setTabVisible(2, bool(part.search))
