"""A running job's progress, time left, Stop and Cancel."""

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame, QProgressBar

from gmmex.gui.common import widgets
from gmmex.gui.common.jobs import Job, Jobs
from gmmex.wording import duration
from gmmex_core.runtime.progress import COMPILING, COMPILING_STAGE


class JobView(QFrame):
    """The status bar's view of the newest job that has a title. It hides when there is none."""

    notice = Signal(str)

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._text = widgets.label()
        self._bar = QProgressBar(maximum=1000, textVisible=False)
        self._bar.setFixedWidth(160)
        self.stop = widgets.button("Stop", "", lambda: self._end(keep=True))
        self.stop.setToolTip("End now, and keep what is finished")
        self.cancel = widgets.button("Cancel", "", lambda: self._end(keep=False))
        self.cancel.setToolTip("End now, and keep nothing")
        self.setStyleSheet("QPushButton { padding: 1px 12px; }")
        self.setLayout(widgets.row(self._text, self._bar, self.stop, self.cancel))
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._refresh)
        jobs.changed.connect(self._refresh)
        self.hide()

    def _job(self) -> Job | None:
        return next(reversed(self._jobs.shown), None)

    def _end(self, keep: bool) -> None:
        """Stop the job and keep what is finished, or cancel it."""
        if job := self._job():
            (job.progress.stop if keep else job.progress.cancel).set()
            self.notice.emit("" if keep else f"{job.title} cancelled.")
            self._refresh()

    def _refresh(self) -> None:
        """Show the job's stage and progress."""
        job = self._job()
        self.setVisible(job is not None)
        if job is None:
            self._timer.stop()
            return
        self._timer.start()
        self._text.setText(f"{job.title}: {describe(job)}")
        self._bar.setValue(round(1000 * job.share))
        self.stop.setVisible(job.stoppable)
        self.cancel.setVisible(job.cancellable)


def describe(job: Job) -> str:
    """Say what a job is doing, and about how long it has left."""
    if job.progress.stop.is_set() or job.progress.cancel.is_set():
        return "ending…"
    if COMPILING.is_set() and job.cancellable:
        return COMPILING_STAGE.lower()
    left = job.seconds_left
    stage = job.stage[:1].lower() + job.stage[1:]
    return stage + (f", about {duration(max(10, round(left, -1)))} left" if left and left > 4 else "")
