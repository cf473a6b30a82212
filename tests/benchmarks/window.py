"""The event loop's longest stalls: while 100 parts train and the user draws, and in a gallery of 5,000 parts.

xvfb-run -a python -m tests.benchmarks.window

Set NUMBA_CACHE_DIR to an empty folder to include the first use, which compiles.
"""

import itertools
import time

import numpy as np
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gmmex.gui import application
from gmmex.records import ExemplarBox
from gmmex.store import labels
from tests.benchmarks.common import arrays_of, exemplars_on_keypoints, gmmex, project_of


def stalls_while(actions, until):
    """Do one of the actions every 100 ms, round and round, and time the gaps of a 1 ms timer."""
    beats, loop, script = [time.perf_counter()], QEventLoop(), itertools.cycle(actions)
    heart, user = QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer), QTimer(interval=100)
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    user.timeout.connect(lambda: loop.quit() if until(beats[-1] - beats[0]) else next(script)())
    heart.start()
    user.start()
    loop.exec()
    return f"{beats[-1] - beats[0]:.1f} s, longest stalls {np.sort(1000 * np.diff(beats))[:-4:-1].round()} ms"


def main():
    with project_of("birds/train.json") as project:
        exemplars = exemplars_on_keypoints(arrays_of(project)[1], 100)
        with project.writing() as db:
            labels.add_shapes(db, [ExemplarBox(None, each.image + 1, 1, each.box) for each in exemplars])
    window = application.start(QApplication([]), project.path)
    window.activateWindow()
    window.warm_up()
    stalls_while([lambda: None], lambda seconds: seconds > 1)
    session, annotate, gallery = window.files.session, window.workspaces["annotate"], window.workspaces["parts"].gallery

    def press(key):
        return lambda: QTest.keySequence(window.windowHandle(), QKeySequence(key))

    def draw():
        middle = annotate.canvas.rect().center()
        QTest.mousePress(annotate.canvas, Qt.MouseButton.LeftButton, pos=middle)
        QTest.mouseRelease(annotate.canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(60, 50))

    press("Ctrl+L")()
    assert window.workspaces["training"].results.job
    work = [*map(press, ["Ctrl+2", "D", "D", "R"]), draw, *map(press, ["D", "Ctrl+4", "F5", "F5"])]
    result = stalls_while(work, lambda _: session.parts)
    print(
        f"Training {len(session.parts)} parts, with {len(annotate.editor.history.done)} boxes drawn meanwhile: {result}"
    )

    def choose(combo):
        def step():
            combo.setCurrentIndex((combo.currentIndex() + 1) % 2)
            combo.activated.emit(combo.currentIndex())

        return step

    gmmex("train", project.path, "--model", "many", "--parts", 5000, "--method", "elda")
    session.load_model("many")
    print("Loading 5,000 parts:", stalls_while([press("Ctrl+5")], lambda _: len(session.parts) == 5000))
    browsing = [
        *[press("PgDown")] * 6,
        press("End"),
        press("X"),
        choose(gallery.order),
        choose(gallery.filter),
        press("Home"),
    ]
    print("Scrolling, sorting, filtering and disabling:", stalls_while(browsing, lambda seconds: seconds > 8))
    window.close()
    window.jobs.wait(5000)


if __name__ == "__main__":
    main()
