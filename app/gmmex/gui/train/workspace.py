"""The Train workspace: the form that starts training and tuning, beside the results."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from gmmex.errors import NoExemplars, TooFewBoxes
from gmmex.gui.common import theme, widgets
from gmmex.gui.common.actions import Actions
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.gui.train.form import TrainForm
from gmmex.gui.train.results import TrainResults
from gmmex.records import ObjectBox
from gmmex.wording import forecast
from gmmex.workflows.train.summary import describe_request
from gmmex_core.errors import GmmexError
from gmmex_core.parts.part import Part, SearchStep

if TYPE_CHECKING:
    from gmmex.workflows.train.tuning import TuningResult


class Train(QWidget):
    """The workspace in which models are trained and tuned."""

    def __init__(self, session: Session, editor: Editor, commands: Actions) -> None:
        super().__init__()
        self._session = session
        self._commands = commands
        self._tuning = False
        self.results = TrainResults(session, commands)
        self.form = TrainForm(session, editor, commands)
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

        self.setLayout(widgets.row(widgets.splitter({widgets.frame(left, "panel"): 340, self.results: 950}, "train")))

        self.form.changed.connect(self._check_form)
        session.model_changed.connect(self._refill_if_shown)
        session.contents_changed.connect(self._refill_if_shown)
        commands.bind({"train": self._start_from_anywhere})

    def showEvent(self, event: QShowEvent) -> None:
        self.form.refill()

    def _refill_if_shown(self) -> None:
        if self.isVisible():
            self.form.refill()

    def _check_form(self) -> None:
        """Say what the form would train, or why it cannot, and enable the buttons to suit."""
        session = self._session
        try:
            text = describe_request(session.project, session.contents, session.models, self.form.request())
            ready = True
        except GmmexError as error:
            text = _with_advice(error)
            ready = False
        self.summary.setText(text)
        self.summary.setStyleSheet("" if ready else f"color: {theme.colours.warning}")
        self.start.setEnabled(ready and self.results.job is None)
        self.tune.setEnabled(
            self.results.job is None
            and not self._tuning
            and self.form.tunable
            and any(self._session.counts[ObjectBox].values())
        )

    def _start_from_anywhere(self) -> None:
        self._commands["training"].trigger()
        self.start.click()

    def _start(self) -> None:
        """Train in the background, and show the results as they come."""
        session = self._session
        request = self.form.request()
        searches: dict[int, tuple[SearchStep, ...]] = {}
        finished: dict[int, Part] = {}

        def work(job: Job) -> tuple[str | None, list[str]]:
            from gmmex.workflows.train.training import train
            from gmmex_core.parts.training import TrainingCallbacks

            trained = train(
                session.project, request, job.progress, TrainingCallbacks(searches.__setitem__, finished.__setitem__)
            )
            forecasts = [
                forecast(result.detector.detector.calibration) for result in trained.categories if result.detector
            ]
            sentences = [f"Trained '{trained.name}'."] if trained.categories else []
            if len(forecasts) == 1:
                sentences += forecasts
            return trained.model.name if trained.model else None, sentences + trained.notes

        def take(result: tuple[str | None, list[str]]) -> None:
            name, notes = result
            session.notice.emit(" ".join(notes))
            if name:
                self.form.name.clear()
                self.results.await_model(name)

        def end() -> None:
            self.results.end()
            self._check_form()

        job = session.jobs.start(self, work, take, on_end=end, title="Training", stoppable=True, cancellable=True)
        first = session.model.part_count if request.add and session.model else 0
        self.results.begin(job, f"Training '{request.name}'", first, searches, finished)
        self._check_form()

    def _tune(self) -> None:
        """Tune ν, β and λ in the background, and fill the best into the form."""
        session = self._session
        try:
            request = self.form.request()
        except GmmexError as error:
            session.notice.emit(str(error))
            return

        def work(job: Job) -> "TuningResult":
            from gmmex.workflows.train.tuning import tune

            return tune(session.project, request, job.progress)

        def take(tuned: "TuningResult") -> None:
            self.form.take(tuned.trials[0].settings)
            gain = f"part AP {tuned.trials[0].score:.1f} against {tuned.start.score:.1f}"
            session.notice.emit(f"The best ν, β and λ are filled in: {gain}, from {tuned.description}.")

        def mark(running: bool) -> None:
            self._tuning = running
            self._check_form()

        session.jobs.start(self, work, take, on_end=lambda: mark(False), title="Tuning", cancellable=True)
        mark(True)


def _with_advice(error: GmmexError) -> str:
    """Return the reason why nothing can be trained, with the keys that would put it right."""
    if isinstance(error, NoExemplars):
        advice = "Draw an exemplar first: in Annotate, press E and drag a box round a part."
        if error.has_objects:
            advice += " Or sample them from the object boxes, or train an object detector."
        return advice
    if isinstance(error, TooFewBoxes):
        return f"{error} In Annotate, press R to draw boxes."
    return str(error)
