"""Noticing when an open project's file is renamed, deleted, replaced or damaged."""

from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal

from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.store.errors import ProjectUnusable
from gmmex.store.project import FileState

_INTERVAL_MILLISECONDS = 250


class FileWatch(QObject):
    """Polls the file, which also works on network drives. It acts only once the file has stopped changing."""

    renamed = Signal()
    lost = Signal(object)  # the `ProjectUnusable` that says why the session cannot go on

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._path = session, session.project.path
        self._last_state = self._checked_state = self._state()
        self._timer = QTimer(self, interval=_INTERVAL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    def _state(self) -> FileState | None:
        try:
            return FileState.of(self._session.project.path)
        except OSError:
            return None

    def _poll(self) -> None:
        project, state = self._session.project, self._state()
        if project.path != self._path:
            self._path = project.path
            self.renamed.emit()
        if state != self._last_state:
            self._last_state = state
        elif project.fault:
            self._timer.stop()
            self.lost.emit(project.fault)
        elif state != self._checked_state:
            self._checked_state = state
            self._session.jobs.start(self, self._try_reading)

    def _try_reading(self, job: Job) -> None:
        """Any transaction follows a rename, or leaves its fault with the project."""
        with suppress(ProjectUnusable), self._session.project.reading():
            pass
