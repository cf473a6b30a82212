"""The process round the window: the Qt application, garbage collection and unexpected errors."""

import gc
import os
import signal
import sys
import traceback
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

import gmmex_resources
from gmmex.error_log import log_error
from gmmex.gui.common import dialogs, theme
from gmmex.gui.window import MainWindow
from gmmex.store.errors import ProjectUnusable


class GarbageCollector(QObject):
    """Collects garbage on the window's thread alone. On a worker's thread, it would destroy Qt objects there."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._ticks = 0
        gc.disable()
        timer = QTimer(self, interval=250)
        timer.timeout.connect(self._collect)
        timer.start()

    def _collect(self) -> None:
        """Collect young objects, and about once a minute all of them."""
        self._ticks += 1
        # A full collection takes tens of milliseconds, so it waits for a quiet moment.
        full = self._ticks >= 240 and not self._window.jobs.busy and not QApplication.mouseButtons()
        if full:
            self._ticks = 0
        gc.collect(2 if full else 1)


def report_error(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Log an error that nothing expected, tell the user, and carry on."""
    if isinstance(error, ProjectUnusable):
        return  # the window is about to close the project, and say why
    details = "".join(traceback.format_exception(kind, error, trace))
    print(details, file=sys.stderr)
    where = log_error(error)
    if not QApplication.activeModalWidget():
        text = f"{kind.__name__}: {error}\n\nEvery finished edit is safe in the project. {where}"
        dialogs.tell(QApplication.activeWindow(), "Something went wrong in gmmex", text, details)


def start(app: QApplication, project: Path | None = None, sample: bool = False) -> MainWindow:
    """Set up the application, and show the main window with a project or the sample in it."""
    app.setOrganizationName("gmmex")
    app.setApplicationName("gmmex")
    app.setWindowIcon(QIcon(str(gmmex_resources.ICON)))
    sys.setswitchinterval(0.0001)  # each call into Python from Qt waits this long for a busy worker
    theme.apply()
    window = MainWindow()
    GarbageCollector(window)
    window.show()
    if sample:
        window.files.open_sample()
    elif project:
        window.files.open(project)
    return window


def run(project: Path | None, sample: bool) -> int:
    """Run the window until it is closed, and return the exit status."""
    app = QApplication(sys.argv[:1])
    sys.excepthook = report_error
    signal.signal(signal.SIGTERM, lambda *_: QTimer.singleShot(0, lambda: app.exit(128 + signal.SIGTERM)))
    window = start(app, project, sample)
    signal.signal(signal.SIGINT, lambda *_: window.close())
    QTimer.singleShot(200, window.warm_up)
    status = app.exec()
    window.files.close()
    if not window.jobs.wait(2000):
        os._exit(status)  # the compiler or Clarabel cannot be interrupted, and the project is closed already
    return status
