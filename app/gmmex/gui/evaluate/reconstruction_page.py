"""The page of reconstruction results: each box beside every model's reconstruction of it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QSize

from gmmex.gui.common import widgets
from gmmex.gui.common.pictures import tones
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.gui.evaluate.page import Page, card

if TYPE_CHECKING:
    from gmmex.workflows.evaluate.model_scores import ReconstructionResult


class ReconstructionPage(Page):
    """A gallery of objects, each with its reconstructions and their correlations."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.gallery = TileView(session.pictures, self._describe, QSize(1, 1))
        self.order = widgets.combo(12)
        self._title = widgets.ElidedLabel("heading")
        self.order.addItems(["Best first", "Worst first", "In order"])
        self.order.activated.connect(self._rank)
        heading = widgets.frame(widgets.row(self._title, self.order, grow=self._title))
        self.setLayout(widgets.column(card(heading, self.gallery)))
        self.gallery.opened.connect(lambda index: self.open_object(self._focus.scored_on, index))

    def show_results(self, results: Sequence["ReconstructionResult"], focus: "ReconstructionResult") -> None:
        """Show `focus` with the other results that were scored on the same objects."""
        self._focus = focus
        self.details = focus.table()
        self._results = [
            result for result in results if result.scored_on.data.instances == focus.scored_on.data.instances
        ]
        self._title.setText("The box, then " + ", ".join(result.scored_on.info.name for result in self._results))
        self.gallery.set_size(QSize(104 * (1 + len(self._results)), 102))
        self._rank()

    def _rank(self) -> None:
        sign = (-1, 1, 0)[self.order.currentIndex()]
        self.gallery.set_items(np.argsort(sign * self._focus.correlations, kind="stable").tolist())

    def _describe(self, index: int) -> TileContent:
        """Describe an object's tile: its crop, and then each model's reconstruction."""
        instance = self._focus.scored_on.data.instances[index]
        get = self.session.pictures.get
        image = self._focus.scored_on.data.images[instance.image]
        pictures = [self.session.crop(image.id, instance.box)]
        notes = [image.name]
        for result in self._results:
            values = result.pictures[index]
            pictures.append(get((result, index), partial(tones, values)))
            notes.append(f"{result.correlations[index]:.2f}")
        return TileContent(pictures, image.name, notes=notes)
