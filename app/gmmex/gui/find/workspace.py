"""The Find workspace: an exemplar's matches across the collection, to accept or reject."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QHideEvent, QImage, QShowEvent
from PySide6.QtWidgets import QCheckBox, QListView, QStackedWidget, QTabBar

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.history import History
from gmmex.gui.common.match_crops import match_crop
from gmmex.gui.common.match_review import MatchReview
from gmmex.gui.common.picture_view import titled_picture
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.gui.find.histogram import Histogram
from gmmex.gui.find.match_actions import MatchActions
from gmmex.gui.find.query_panel import QueryPanel
from gmmex.records import Decision
from gmmex.workflows.find.ranking import RankedMatch
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

_VIEWS = {"To review": None, "Accepted": True, "Rejected": False}
_DEFAULT_THRESHOLD = 0.5
_HINT = "Y accepts, N rejects; with Shift, all up to the current one. Ctrl+click selects several."


class Find(QStackedWidget):
    """The workspace in which an exemplar's matches are reviewed."""

    def __init__(self, session: Session, history: History, review: MatchReview, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._history = history
        self.review = review
        self._commands = commands
        self.threshold: float | None = None
        self._refreshing = False
        self._accepted: dict[int, list[Box]] = {}
        self.query = QueryPanel(session, history, review)
        self.histogram = Histogram()
        self.match_actions = MatchActions(session, history, review, lambda: self.threshold)
        self.views = QTabBar(drawBase=False, expanding=False)
        self._status = widgets.ElidedLabel("muted")
        self.views.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for title in _VIEWS:
            self.views.addTab(title)
        self.grid = TileView(session.pictures, self._describe, QSize(86, 80))
        self.grid.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        beside = Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        buttons = [widgets.tool_button(commands[name], beside) for name in ("accept", "reject")]
        buttons += [widgets.tool_button(commands[name]) for name in ("accept_all", "undo", "redo")]
        top = widgets.frame(widgets.row(self.views, widgets.STRETCH, *buttons, margin=theme.SMALL, gap=2), "bar")
        bottom = widgets.frame(widgets.row(self._status, margin=theme.GAP), "panel")
        middle = widgets.column(top, grid := widgets.column(self.grid, margin=theme.SMALL), bottom, gap=0, grow=grid)
        self._place = widgets.ElidedLabel("muted")
        self.outlook = widgets.label(role="heading", wrap=True)
        self.likely_only = QCheckBox()
        self.likely_only.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.likely_only.setToolTip(
            "Exports then include these matches too. Drag in the histogram for another threshold."
        )
        self.likely_only.clicked.connect(lambda checked: self._set_threshold(_DEFAULT_THRESHOLD if checked else 0))
        right = widgets.column(
            titled_picture(session.pictures, "", QSize(236, 200), self._context),
            self._place,
            self.outlook,
            self.histogram,
            self.likely_only,
            theme.SMALL,
            self.match_actions,
            margin=theme.GAP + theme.SMALL,
            gap=theme.SMALL,
            grow=self.histogram,
        )
        self._right = widgets.frame(right, "panel")
        go = widgets.button("Draw one", "star-box-outline", self._draw, "primary")
        advice = "Draw an exemplar box round one thing. Its matches in every image appear here, best first."
        self.addWidget(widgets.empty_state("image-search-outline", "Draw one box, find the rest", advice, go))
        self.addWidget(widgets.splitter({self.query: 210, widgets.frame(middle): 810, self._right: 260}, "find"))

        self.views.currentChanged.connect(self._change_view)
        self.grid.selectionModel().selectionChanged.connect(self._follow_selection)
        for signal in (self.grid.doubleClicked, self.grid.activated):
            signal.connect(self._open_current)
        self.grid.verticalScrollBar().actionTriggered.connect(self._pin_the_page)
        self.histogram.moved.connect(self._set_threshold)
        review.changed.connect(self._refresh)
        review.exemplar_changed.connect(self._start_afresh)
        for changed in (history.changed, session.contents_changed):
            changed.connect(self._refill)

    def showEvent(self, event: QShowEvent) -> None:
        self._refill()
        self.review.want(self, True)
        self.grid.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        self.review.want(self, False)
        self._commands.bind(dict.fromkeys(self._handlers()))

    def _draw(self) -> None:
        for name in ("annotate", "exemplar"):
            self._commands[name].trigger()

    @property
    def _verdict(self) -> bool | None:
        """Whether the matches of the current tab are accepted, or None if they are still to review."""
        return list(_VIEWS.values())[self.views.currentIndex()]

    def _handlers(self) -> dict[str, Callable[[], object] | None]:
        """Return a handler for each of this workspace's commands, or None for those that cannot be used now."""
        some = bool(self.grid.items)
        verdict = self._verdict
        return self._commands.history_handlers(self._history) | {
            "accept": partial(self._decide, True) if some and verdict is not True else None,
            "reject": partial(self._decide, False) if some and verdict is not False else None,
            "accept_all": partial(self._decide, True, leading=True) if some and verdict is None else None,
            "reject_all": partial(self._decide, False, leading=True) if some and verdict is None else None,
            "delete": partial(self._decide, None) if some and verdict is not None else None,
            "select_all": self.grid.selectAll if some else None,
        }

    def _decide(self, accepted: bool | None, leading: bool = False) -> None:
        """Decide on the selected matches, or with `leading` on all up to them, and move on to the next."""
        rows = self.grid.selected_rows or [max(self.grid.currentIndex().row(), 0)]
        rows = list(range(max(rows) + 1)) if leading else rows
        if self._verdict is None:
            self.review.ranking.pin_for_decision(
                rows, self.grid.last_in_sight(), picked_rejections=not (accepted or leading)
            )
        self.review.decide([self.grid.items[row] for row in rows], accepted)
        self._move_to(max(rows) + 1 - len(rows))

    def _pin_the_page(self) -> None:
        """Keep the matches that the user has scrolled through where they are, while better results arrive."""
        if self._verdict is None and not self.review.complete:
            self.review.ranking.pin_through([self.grid.last_in_sight(), self.review.ranking.pinned - 1])

    def _move_to(self, row: int) -> None:
        """Make a row the current one without selecting it, so that Ctrl+clicks on others do not add to it."""
        self._refreshing = True
        self.grid.move_to(min(row, len(self.grid.items) - 1), select=False)
        self._refreshing = False

    def _start_afresh(self) -> None:
        self.threshold = None
        self.views.setCurrentIndex(0)
        self._change_view()

    def _change_view(self) -> None:
        self._refresh()
        self._move_to(0)

    def _set_threshold(self, threshold: float) -> None:
        """Hide the matches below a probability. One near zero clears the threshold."""
        self.threshold = min(threshold, 0.99) if threshold > 0.01 else None
        self.review.ranking.sort_best_first()
        self._refresh()
        self.grid.setFocus()

    def _refill(self) -> None:
        if self.isVisible():
            self.query.refill()
            self._refresh()

    def _refresh(self) -> None:
        """Bring the tabs, the grid, the histogram and the commands up to date."""
        review = self.review
        threshold = self.threshold
        if not self.isVisible():
            return
        self.setCurrentIndex(review.exemplar is not None)
        passing = review.ranking.reaching(threshold)
        lists: list[list] = [
            passing,
            *(
                [decision for decision in reversed(review.decisions) if decision.accepted == verdict]
                for verdict in (True, False)
            ),
        ]
        self._accepted = {}
        for decision in lists[1]:
            self._accepted.setdefault(decision.image_id, []).append(decision.box)
        for place, (title, items) in enumerate(zip(_VIEWS, lists, strict=True)):
            has_count = place > 0 or threshold is not None
            self.views.setTabText(place, f"{title} ({len(items):,})" if has_count else title)
        self._refreshing = True
        self.grid.set_items(lists[self.views.currentIndex()])
        if not self.grid.currentIndex().isValid():
            self.grid.move_to(0, select=False)
        self._refreshing = False
        self.grid.placeholder = review.status or ("No more matches." if self._verdict is None else "None yet.")
        self._status.setText(
            review.status or (_HINT if self._verdict is None else "Y and N change a decision, and Del takes it back.")
        )
        self.histogram.show_probabilities([match.probability for match in review.ranking.matches], threshold or 0)
        self.likely_only.setText(f"Only those above {threshold or _DEFAULT_THRESHOLD:.0%}")
        self.likely_only.setChecked(threshold is not None)
        self.outlook.setText(review.ranking.outlook() if review.complete and review.uses_network else "")
        self._follow_selection(by_user=False)
        self._commands.bind(self._handlers())

    def _current(self) -> RankedMatch | Decision | None:
        row = self.grid.currentIndex().row()
        return self.grid.items[row] if 0 <= row < len(self.grid.items) else None

    def _follow_selection(self, *_: object, by_user: bool = True) -> None:
        """Show the current match in its surroundings, and pin those that the user has selected."""
        if by_user and not self._refreshing and self._verdict is None:
            self.review.ranking.pin_through(self.grid.selected_rows)
        current = self._current()
        self._place.setText(self._session.images[current.image_id].name if current else "")
        self._right.update()

    def _accepted_near(self, match: RankedMatch | Decision) -> tuple[Box, ...]:
        """Return the boxes of the other accepted matches that overlap a match."""
        return tuple(
            box for box in self._accepted.get(match.image_id, ()) if box != match.box and boxes.iou(box, match.box)
        )

    def _context(self) -> QImage | None:
        """Return the large picture of the current match."""
        return (
            match_crop(self._session, match.image_id, match.box, self._accepted_near(match), 1.0, 472)
            if (match := self._current())
            else None
        )

    def _open_current(self) -> None:
        if match := self._current():
            self._session.show_place(match.image_id, match.box)

    def _describe(self, match: RankedMatch | Decision) -> TileContent:
        """Describe a match's tile, with its score or the decision on it."""
        pose = f", turned {match.angle:.0f}°" if match.angle else ""
        if match.mirrored:
            pose += ", mirrored"
        size = f"{boxes.size(match.box):.0f} px"
        name = self._session.images[match.image_id].name
        caption = f"{match.probability:.0%}" if isinstance(match, RankedMatch) else "✓" if match.accepted else "✗"
        return TileContent(
            [match_crop(self._session, match.image_id, match.box, self._accepted_near(match))],
            caption,
            size,
            f"{name}{pose}\nDouble-click to see it in its image",
        )
