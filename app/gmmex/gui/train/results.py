"""What training has found: a running job's searches and parts as they come, or else the current model's."""

from PySide6.QtCore import QSize, QTimer
from PySide6.QtWidgets import QProgressBar, QStackedWidget, QTabWidget

from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.job_view import describe
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.line_search_view import LineSearchView
from gmmex.gui.common.part_pictures import part_tile
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import TileContent, TileView
from gmmex.gui.train.margin_view import MarginView
from gmmex.wording import counted, duration
from gmmex_core.parts.part import Part, SearchStep

_MANY = 30  # parts, from which the margins say more than one search does


class TrainResults(QStackedWidget):
    """The line search, margins and parts of the running training job, or else of the current model."""

    def __init__(self, session: Session, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self.job: Job | None = None
        # While a job runs, its threads fill these, and a timer looks at them.
        self._searches: dict[int, tuple[SearchStep, ...]] = {}
        self._finished: dict[int, Part] = {}
        self._watched: int | None = None
        self._following = True
        self._first = 0  # the number that the job's first part will have
        self._just_trained = False
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._follow)

        self._title = widgets.ElidedLabel("heading")
        self._detail = widgets.ElidedLabel("muted")
        self._bar = QProgressBar(maximum=1000, textVisible=False)
        self.inspect = widgets.button("Inspect the parts", "view-grid-outline", commands["parts"].trigger, "primary")
        self.detect = widgets.button(
            "See its detections", "selection-search", session.detections_wanted.emit, "primary"
        )
        self.label_next = widgets.action_button("Label next", commands["label_next"])
        texts = widgets.column(self._title, self._detail, self._bar, gap=theme.SMALL)
        self.search = LineSearchView()
        self.margins = MarginView()
        self.plots = QTabWidget()
        self.plots.addTab(widgets.frame(widgets.column(self.search, margin=theme.GAP)), "Line search")
        self.plots.addTab(widgets.frame(widgets.column(self.margins, margin=theme.GAP)), "Predicted margins")
        self.tiles = TileView(session.pictures, self._tile, QSize(130, 64))
        self.tiles.setFixedHeight(int(1.3 * (80 + self.fontMetrics().height())))
        self.tiles.placeholder = "Parts appear here as they are finished."
        results = widgets.column(
            widgets.row(texts, self.inspect, self.label_next, self.detect, grow=texts),
            plot := widgets.frame(widgets.column(self.plots, margin=theme.GAP), "card"),
            self.tiles,
            margin=theme.MARGIN,
            gap=theme.GAP + theme.SMALL,
            grow=plot,
        )
        advice = "Press Train, and watch each part's search for its best margin here."
        self.addWidget(widgets.empty_state("chart-bell-curve", "Nothing is trained yet", advice))
        self.addWidget(widgets.frame(results))

        self.tiles.chosen.connect(self._choose)
        self.margins.part_clicked.connect(self._open)
        self.search.caught_up.connect(self._follow)
        session.model_changed.connect(self._show_model)
        session.part_changed.connect(self._show_part)

    def begin(
        self, job: Job, title: str, first: int, searches: dict[int, tuple[SearchStep, ...]], finished: dict[int, Part]
    ) -> None:
        """Follow a job, which fills `searches` and `finished`. Its parts are numbered from `first`."""
        self.job = job
        self._first = first
        self._searches = searches
        self._finished = finished
        self._following = True
        self._title.setText(title)
        self._show_search(None, ())
        self.plots.setCurrentIndex(0)
        self._timer.start()
        self._show_model()
        self._follow()

    def await_model(self, name: str) -> None:
        """Load a newly trained model. The job's parts stay on show until the session has read them back."""
        self._just_trained = True
        self._session.load_model(name)

    def end(self) -> None:
        """Stop following the job."""
        self.job = None
        self._timer.stop()
        if not self._just_trained:
            self._show_model()
            self._show_part()

    @property
    def _live(self) -> bool:
        """Whether the view shows a job's parts, which are not in the session yet."""
        return self.job is not None or self._just_trained

    def _number(self, index: int) -> int:
        """Return the number that a shown part has, or will have, in its model."""
        return index + self._first if self._live else index

    def _tile(self, index: int) -> TileContent:
        return part_tile(
            self._session, self._number(index), (self._finished if self._live else self._session.parts)[index]
        )

    def _open(self, index: int) -> None:
        if self._live:
            self._choose(index)
        else:
            self._session.show_part(index)

    def _follow(self) -> None:
        """Show the job's progress, and move on to its newest search once the last has been seen."""
        if self.job is None:
            return
        doing = describe(self.job)
        self._detail.setText(f"{doing[:1].upper()}{doing[1:]} · {counted(len(self._finished), 'part')} finished")
        self._bar.setValue(round(1000 * self.job.share))
        if len(self._finished) != len(self.tiles.items):
            finished = dict(self._finished)
            if self._following and len(self.tiles.items) < _MANY <= len(finished) and len(self.search.steps) != 1:
                self.plots.setCurrentIndex(1)
            self.tiles.set_items(list(finished))
            self.margins.show_parts(finished)
        if self._watched is not None and len(steps := self._searches.get(self._watched, ())) > len(self.search.steps):
            self.search.show_search(steps, keep_place=True)
        elif self._following and not self.search.playing and self._searches:
            newest = list(self._searches)[-1]
            if newest != self._watched and (self._watched is None or self._watched in self._finished):
                self._show_search(newest, self._searches[newest])
                self.search.play()

    def _choose(self, index: int) -> None:
        """Play the line search of the part that the user has chosen."""
        self.plots.setCurrentIndex(0)
        if self._live:
            self._following = False
            self._show_search(index, self._finished[index].search)
        else:
            self._session.select_part(index)
        self.search.play()

    def _show_search(self, index: int | None, steps: tuple[SearchStep, ...]) -> None:
        """Show one part's line search, and name the tab after it."""
        self._watched = index
        title = "Line search" if index is None else f"Line search of part {self._number(index)}"
        self.plots.setTabText(0, title if steps or index is None else f"Part {self._number(index)} has no line search")
        self.search.show_search(steps)

    def _show_model(self) -> None:
        """Show the running job's parts, or else the current model's with its training time."""
        model = self._session.model
        running = self.job is not None
        self.setCurrentIndex(running or model is not None)
        self._bar.setVisible(running)
        self.inspect.setVisible(not running)
        for button in (self.label_next, self.detect):
            button.setVisible(bool(model and model.detector) and not running)
        self.inspect.setProperty("role", "" if model and model.detector else "primary")
        self.inspect.style().polish(self.inspect)
        theme.set_icon(self.inspect, "view-grid-outline")
        fresh = self._just_trained
        self._just_trained = False
        self.tiles.set_items(list(self._finished) if running else range(len(self._session.parts)))
        self.margins.show_parts(dict(self._finished if running else enumerate(self._session.parts)))
        if model and not running:
            unsettled = sum(part.failed_to_converge for part in self._session.parts)
            self._title.setText(
                f"{model.name}: {counted(model.part_count, 'part')}"
                + (" and an object detector" if model.detector else "")
            )
            took = (
                f"Trained in {duration(model.total_seconds)}, of which solving took {duration(model.solve_seconds)}. "
            )
            self._detail.setText(
                (f"Imported from {model.origin.name}. " if model.origin else took)
                + (f"{counted(unsettled, 'part')} did not converge." if unsettled else "Every part converged.")
            )
            if fresh:
                QTimer.singleShot(0, self.search, self.search.play)

    def _show_part(self) -> None:
        if self.job is None and (part := self._session.part):
            self.tiles.mark(self._session.part_index)
            self._show_search(self._session.part_index, part.search)
