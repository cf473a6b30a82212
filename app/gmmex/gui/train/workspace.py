"""The Train workspace: the form, and the searches as they run."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QProgressBar, QScrollArea, QStackedWidget, QTabWidget, QWidget

from gmmex.gui import theme, widgets
from gmmex.gui.actions import Actions
from gmmex.gui.editor import Editor
from gmmex.gui.job_view import describe
from gmmex.gui.jobs import Job
from gmmex.gui.parts.gallery import part_tile
from gmmex.gui.session import Session
from gmmex.gui.tiles import Tile, TileView
from gmmex.gui.train.form import TrainForm
from gmmex.gui.train.margin_view import MarginView
from gmmex.gui.train.search_view import SearchView
from gmmex.wording import counted, duration
from gmmex_core.errors import GmmexError
from gmmex_core.parts import Part, SearchStep, Status

if TYPE_CHECKING:
    from gmmex.workflows.tuning import Tuned

_MANY = 30  # parts, from which the margins say more than one search does


class Train(QWidget):
    def __init__(self, session: Session, editor: Editor, commands: Actions) -> None:
        super().__init__()
        self._session, self._commands = session, commands
        self.job: Job | None = None
        # While a job runs, its threads fill these, and a timer looks at them.
        self._searches: dict[int, tuple[SearchStep, ...]] = {}
        self._finished: dict[int, Part] = {}
        self._watched: int | None = None
        self._following = True
        self._first = 0  # the number that the job's first part will have
        self._tuning = False
        self._just_trained = False
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._follow)

        self.form = TrainForm(session, editor)
        scroller = QScrollArea(widgetResizable=True)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroller.setWidget(self.form)
        self.summary = widgets.label(role="muted", wrap=True)
        self.start = widgets.button("Train", "play", self._start, "primary")
        self.tune = widgets.button("Tune", "tune-variant", self._tune)
        self.tune.setToolTip("Search ν, β and λ for the best part AP on a validation split, and fill them in")
        buttons = widgets.row(self.tune, self.start, grow=self.start)
        left = widgets.column(
            widgets.label("What to train", "heading"), scroller, self.summary, buttons, margin=theme.MARGIN
        )

        self._title, self._detail = widgets.ElidedLabel("heading"), widgets.ElidedLabel("muted")
        self._bar = QProgressBar(maximum=1000, textVisible=False)
        self.inspect = widgets.button("Inspect the parts", "view-grid-outline", commands["parts"].trigger, "primary")
        texts = widgets.column(self._title, self._detail, self._bar, gap=theme.SMALL)
        self.search, self.margins = SearchView(), MarginView()
        self.plots = QTabWidget()
        self.plots.addTab(widgets.frame(widgets.column(self.search, margin=theme.GAP)), "Line search")
        self.plots.addTab(widgets.frame(widgets.column(self.margins, margin=theme.GAP)), "Predicted margins")
        self.tiles = TileView(session.pictures, lambda i: self._tile(i), QSize(130, 64))
        self.tiles.setFixedHeight(int(1.3 * (80 + self.fontMetrics().height())))
        self.tiles.placeholder = "Parts appear here as they are finished."
        results = widgets.column(
            widgets.row(texts, self.inspect, grow=texts),
            plot := widgets.frame(widgets.column(self.plots, margin=theme.GAP), "card"),
            self.tiles,
            margin=theme.MARGIN,
            gap=theme.GAP + theme.SMALL,
            grow=plot,
        )
        self._pages = QStackedWidget()
        advice = "Press Train, and watch each part's search for its best margin here."
        self._pages.addWidget(widgets.empty_state("chart-bell-curve", "Nothing is trained yet", advice))
        self._pages.addWidget(widgets.frame(results))
        self.setLayout(widgets.row(widgets.splitter({widgets.frame(left, "panel"): 340, self._pages: 950})))

        self.form.changed.connect(self._check_form)
        self.tiles.chosen.connect(self._choose)
        self.margins.part_clicked.connect(self._open)
        self.search.caught_up.connect(self._follow)
        session.model_changed.connect(self._show_model)
        session.part_changed.connect(self._show_part)
        session.contents_changed.connect(self._refill_if_shown)
        commands.bind({"train": self._start_from_anywhere})

    def showEvent(self, event: QShowEvent) -> None:
        self.form.refill()

    def _refill_if_shown(self) -> None:
        if self.isVisible():
            self.form.refill()

    def _check_form(self) -> None:
        try:
            text, ready = self.form.describe(), True
        except GmmexError as error:
            text, ready = str(error), False
        self.summary.setText(text)
        self.summary.setStyleSheet("" if ready else f"color: {theme.colours.warning}")
        self.start.setEnabled(ready and self.job is None)
        self.tune.setEnabled(
            self.job is None and not self._tuning and self.form.tunable and any(self._session.object_counts.values())
        )

    def _start_from_anywhere(self) -> None:
        self._commands["training"].trigger()
        self.start.click()

    def _start(self) -> None:
        session, request = self._session, self.form.request()
        self._first = session.model.part_count if request.add and session.model else 0
        self._searches, self._finished = {}, {}
        watching = self._searches.__setitem__, self._finished.__setitem__
        self._watched, self._following = None, True

        def work(job: Job) -> tuple[str | None, list[str]]:
            from gmmex.workflows.training import Watcher, train

            trained = train(session.project, request, job.progress, Watcher(*watching))
            return trained.model.name if trained.model else None, trained.notes

        def take(result: tuple[str | None, list[str]]) -> None:
            name, notes = result
            session.notice.emit(" ".join([*[f"Trained '{name}'."] * bool(name), *notes]))
            if name:
                self._just_trained = True
                self.form.name.clear()
                session.load_model(name)

        self.job = session.jobs.start(
            self, work, take, on_end=self._end, title="Training", stoppable=True, cancellable=True
        )
        self._title.setText(f"Training '{request.name}'")
        self._show_search(None, ())
        self.plots.setCurrentIndex(0)
        self._timer.start()
        self._show_model()
        self._follow()

    def _end(self) -> None:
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
        return index + self._first * self._live

    def _tile(self, index: int) -> Tile:
        return part_tile(
            self._session, self._number(index), (self._finished if self._live else self._session.parts)[index]
        )

    def _open(self, index: int) -> None:
        if self._live:
            self._choose(index)
        else:
            self._session.show_part(index)

    def _tune(self) -> None:
        session = self._session
        try:
            request = self.form.request()
        except GmmexError as error:
            session.notice.emit(str(error))
            return

        def work(job: Job) -> "Tuned":
            from gmmex.workflows.tuning import tune

            return tune(session.project, request, job.progress)

        def take(tuned: "Tuned") -> None:
            self.form.take(tuned.trials[0].settings)
            gain = f"part AP {tuned.trials[0].score:.1f} against {tuned.start.score:.1f}"
            session.notice.emit(f"The best ν, β and λ are filled in: {gain}, from {tuned.basis}.")

        def mark(running: bool) -> None:
            self._tuning = running
            self._check_form()

        session.jobs.start(self, work, take, on_end=lambda: mark(False), title="Tuning", cancellable=True)
        mark(True)

    def _follow(self) -> None:
        """Show the job's progress, and move on to its newest search once the last has been seen."""
        if self.job is None:
            return
        self._detail.setText(f"{describe(self.job).capitalize()} · {counted(len(self._finished), 'part')} finished")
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
        self.plots.setCurrentIndex(0)
        if self._live:
            self._following = False
            self._show_search(index, self._finished[index].search)
        else:
            self._session.select_part(index)
        self.search.play()

    def _show_search(self, index: int | None, steps: tuple[SearchStep, ...]) -> None:
        self._watched = index
        title = "Line search" if index is None else f"Line search of part {self._number(index)}"
        self.plots.setTabText(
            0, title if steps or index is None else f"Part {self._number(index)} needed no line search"
        )
        self.search.show_search(steps)

    def _show_model(self) -> None:
        model, running = self._session.model, self.job is not None
        self._pages.setCurrentIndex(running or model is not None)
        self._bar.setVisible(running)
        self.inspect.setVisible(not running)
        self._refill_if_shown()
        fresh, self._just_trained = self._just_trained, False
        self.tiles.set_items(list(self._finished) if running else range(len(self._session.parts)))
        self.margins.show_parts(dict(self._finished if running else enumerate(self._session.parts)))
        if model and not running:
            unsettled = sum(part.status != Status.CONVERGED for part in self._session.parts)
            self._title.setText(f"{model.name}: {counted(model.part_count, 'part')}")
            self._detail.setText(
                f"Trained in {duration(model.total_seconds)}, of which solving took {duration(model.solve_seconds)}. "
                + (f"{counted(unsettled, 'part')} did not converge." if unsettled else "Every part converged.")
            )
            if fresh:
                QTimer.singleShot(0, self.search, self.search.play)

    def _show_part(self) -> None:
        if self.job is None and (part := self._session.part):
            self.tiles.mark(self._session.part_index)
            self._show_search(self._session.part_index, part.search)
