"""Running plain functions in a QThreadPool, and handing their results back to the window's thread."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import shiboken6
from PySide6.QtCore import QObject, Qt, QThreadPool, Signal

from gmmex.store.errors import ProjectUnusable
from gmmex_core.errors import Cancelled, GmmexError
from gmmex_core.runtime.progress import Progress, Stopped


class Job:
    """A piece of work. Its function gets the job, to report progress and to `post` partial results."""

    def __init__(self, jobs: "Jobs", owner: QObject, title: str, stoppable: bool, cancellable: bool) -> None:
        self.title = title
        self.stoppable = stoppable
        self.cancellable = cancellable
        self.stage, self.share = "Starting", 0.0
        self.progress = Progress(self._note)
        self._jobs = jobs
        self._owner = owner
        self._started = time.monotonic()
        self._dropped = False

    def _note(self, stage: str, share: float) -> None:
        self.stage, self.share = stage, share

    @property
    def seconds_left(self) -> float | None:
        """An estimate of the time left, or None while it is too early to tell."""
        elapsed = time.monotonic() - self._started
        return elapsed * (1 - self.share) / self.share if self.share > 0.05 and elapsed > 2 else None

    def drop(self) -> None:
        """Cancel the job, and hear no more from it."""
        self._dropped = True
        self.progress.cancel.set()

    def post(self, function: Callable[..., object], *args: object) -> None:
        """Call a function on the window's thread, unless the job is dropped or its owner is gone by then."""

        def deliver() -> None:
            if not self._dropped and shiboken6.isValid(self._owner):
                function(*args)

        self._jobs.posted.emit(deliver)


class Jobs(QObject):
    """Runs jobs in the background. Those with a title are shown to the user, who can end them."""

    posted = Signal(object)
    changed = Signal()
    failed = Signal(str, str)  # the job's title, and what went wrong

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: list[Job] = []
        self._latest: dict[object, Job] = {}
        # These threads mostly wait: the engine budgets the cores.
        self._pool = QThreadPool(self, maxThreadCount=16)
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], None]) -> None:
        function()

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def shown(self) -> list[Job]:
        return [job for job in self._running if job.title]

    def start(
        self,
        owner: QObject,
        function: Callable[[Job], Any],
        on_result: Callable[[Any], object] = lambda result: None,
        *,
        on_end: Callable[[], object] = lambda: None,
        title: str = "",
        stoppable: bool = False,
        cancellable: bool = False,
        replaces: object = None,
    ) -> Job:
        """Run a function. `on_end` follows however it ends. An earlier job with the same `replaces` is dropped."""
        job = Job(self, owner, title, stoppable, cancellable)
        if replaces is not None:
            if replaces in self._latest:
                self._latest[replaces].drop()
            self._latest[replaces] = job

        def run() -> None:
            """Do the work on a pool thread, and post its result or its error."""
            try:
                with suppress(Cancelled, Stopped, ProjectUnusable):  # `FileWatch` reports the last
                    job.progress.check()
                    job.post(on_result, function(job))
            except (GmmexError, OSError, MemoryError) as error:
                job.post(self.failed.emit, title, str(error) or "There is not enough memory.")
            except Exception as error:
                job.post(_raise, error)
            self.posted.emit(partial(self._forget, job))
            job.post(on_end)

        self._running.append(job)
        self._pool.start(run)
        if title:
            self.changed.emit()
        return job

    def _forget(self, job: Job) -> None:
        """Drop a job that has ended from the lists."""
        self._running.remove(job)
        self._latest = {key: other for key, other in self._latest.items() if other is not job}
        if job.title:
            self.changed.emit()

    def drop_all(self) -> None:
        for job in self._running:
            job.drop()

    def wait(self, milliseconds: int) -> bool:
        return self._pool.waitForDone(milliseconds)


def _raise(error: Exception) -> None:
    raise error
