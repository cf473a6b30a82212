"""Noticing when an open project's file is renamed, deleted, replaced or damaged."""

from contextlib import suppress

from PySide6.QtCore import QObject, QTimer, Signal

from gmmex.gui.common.jobs import Job
from gmmex.gui.common.session import Session
from gmmex.store.errors import ProjectUnusable
from gmmex.store.project import FileState
from gmmex.workflows.dataset.contents import check_project_file

_INTERVAL_MILLISECONDS = 250


class FileWatch(QObject):
    """Watches the project's file by polling, which also works on network drives."""

    renamed = Signal()
    lost = Signal(object)  # the `ProjectUnusable` that says why the session cannot go on

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._path = session.project.path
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
        """Report a rename or a fault, and check a changed file once it has stopped changing."""
        project = self._session.project
        state = self._state()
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
        """Try the file in the background. That follows a rename, or records a fault in the project."""
        with suppress(ProjectUnusable):
            check_project_file(self._session.project)
