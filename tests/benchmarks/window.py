"""The longest stall of the event loop while 100 parts train, and the user draws and browses.

xvfb-run -a python -m tests.benchmarks.window

Set NUMBA_CACHE_DIR to an empty folder to include the first use, which compiles.
"""

import itertools
import time

import numpy as np
from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gmmex.gui import application
from gmmex.records import ExemplarBox
from gmmex.store import labels
from tests.benchmarks.common import arrays_of, exemplars_on_keypoints, project_of


def main():
    with project_of("birds/train.json") as project:
        exemplars = exemplars_on_keypoints(arrays_of(project)[1], 100)
        with project.writing() as db:
            labels.add_shapes(db, [ExemplarBox(None, each.image + 1, 1, each.box) for each in exemplars])
    app = QApplication([])
    window = application.start(app, project.path)
    window.activateWindow()
    QTimer.singleShot(1000, lambda: app.exit())
    app.exec()
    session, canvas = window.files.session, window.workspaces["annotate"].canvas

    def press(key):
        return lambda: QTest.keySequence(window.windowHandle(), QKeySequence(key))

    def draw():
        middle = canvas.rect().center()
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=middle)
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(60, 50))

    script = itertools.cycle([*map(press, ["Ctrl+2", "D", "D", "R"]), draw, *map(press, ["D", "Ctrl+3", "F5", "F5"])])
    beats = [time.perf_counter()]
    heart, user = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer), QTimer(interval=100)
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    user.timeout.connect(lambda: next(script)())
    session.model_changed.connect(lambda: session.parts and QTimer.singleShot(300, lambda: app.exit()))
    press("Ctrl+L")()
    assert window.workspaces["training"].job
    heart.start()
    user.start()
    app.exec()
    stalls = 1000 * np.diff(beats)
    drawn = len(window.workspaces["annotate"].editor.done)
    print(f"{len(session.parts)} parts in {beats[-1] - beats[0]:.1f} s, with {drawn} boxes drawn meanwhile.")
    print(f"Longest stalls: {np.sort(stalls)[:-4:-1].round()} ms.")
    window.close()


if __name__ == "__main__":
    main()
