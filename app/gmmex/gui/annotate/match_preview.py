"""Beside the canvas: the best matches of the exemplar that is selected there."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.match_crops import match_crop
from gmmex.gui.common.match_review import MatchReview
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.records import ExemplarBox
from gmmex.workflows.find.ranking import RankedMatch

_SHOWN = 6


class MatchPreview(QWidget):
    """A few of the best matches of the selected exemplar. It hides while none is selected."""

    def __init__(self, session: Session, editor: Editor, review: MatchReview, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._editor = editor
        self._review = review
        self.tiles = TileView(session.pictures, self._describe, QSize(60, 54))
        self.tiles.setFixedHeight(2 * (54 + self.fontMetrics().height() + theme.MARGIN) + theme.SMALL)
        self.tiles.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.more = widgets.button("Review the matches (F)", "image-search-outline", commands["find"].trigger)
        self.setLayout(
            widgets.column(widgets.label("Its best matches", "heading"), self.tiles, self.more, gap=theme.SMALL)
        )
        self.hide()
        self.tiles.opened.connect(commands["find"].trigger)
        for signal in (editor.selection_changed, editor.changed):
            signal.connect(self._follow)
        review.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow()
        self._review.want(self, True)
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._review.want(self, False)

    def _follow(self) -> None:
        """Review the exemplar that is selected on the canvas."""
        exemplar = shape if isinstance(shape := self._editor.selected, ExemplarBox) else None
        if exemplar and (parent := self.parentWidget()) and parent.isVisible():
            self._review.follow(exemplar)
        self.setHidden(exemplar is None)

    def _refresh(self) -> None:
        self.tiles.placeholder = self._review.status
        self.tiles.set_items(self._review.ranking.matches[:_SHOWN])

    def _describe(self, match: RankedMatch) -> TileContent:
        return TileContent(
            [match_crop(self._session, match.image_id, match.box)],
            f"{match.probability:.0%}",
            tip=self._session.images[match.image_id].name,
        )
