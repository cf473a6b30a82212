"""How long each action holds up the window on an image with 5,000 boxes, and on one with 50,000.

xvfb-run -a -s "-screen 0 1440x960x24" python -m tests.benchmarks.many_boxes [COUNT...]

An action is timed until the window has been painted. Each figure is the median of several tries, as wall time and as
the processor time of the window's thread, which other programs on the machine do not disturb.
"""

import random
import sys
import time
from collections import defaultdict
from statistics import median

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gmmex.gui import application
from gmmex.store.project import Project
from tests.benchmarks.common import SCRATCH
from tests.support import bring_in, coco, write, write_image

WIDTH, HEIGHT, MARGIN = 4000, 3000, 200
TRIES = 5
LEFT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton
PLAIN, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier


def crowded_project(count):
    """A project whose second image has `count` small boxes and one large one. Prints how long imports take."""
    folder, dice = SCRATCH / str(count), random.Random(0)
    write_image(folder / "0.jpg")
    write_image(folder / "a.jpg", WIDTH, HEIGHT)
    corners = [(dice.uniform(MARGIN, WIDTH - MARGIN), dice.uniform(4 * MARGIN, HEIGHT - MARGIN)) for _ in range(count)]
    annotations = [{"bbox": [x, y, 24, 24]} for x, y in corners] + [{"bbox": [1800, MARGIN, 400, 400]}]
    with Project(folder / "p.gmmex", create=True) as project:
        bring_in(project, folder / "0.jpg")
        for title in ("Import", "Import again in another order"):
            dice.shuffle(annotations)
            file = write(folder / "labels.json", coco(*annotations))
            started = time.perf_counter()
            bring_in(project, file)
            print(f"{title}, {count:,} boxes: {time.perf_counter() - started:.2f} s")
    return project.path


def costs_of_actions(window, path):
    """Each action's wall time and processor time, in milliseconds."""
    window.files.open(path)
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # the last project, as an event loop would
    annotate, times = window.workspaces["annotate"], defaultdict(list)
    canvas = annotate.canvas

    def settle():
        while window.jobs.busy:
            QApplication.processEvents()
        QApplication.processEvents()

    def timed(name, action, *arguments):
        settle()
        wall, processor = time.perf_counter(), time.thread_time()
        action(*arguments)
        QApplication.processEvents()
        times[name].append((time.perf_counter() - wall, time.thread_time() - processor))

    def press(key):
        QTest.keySequence(window.windowHandle(), QKeySequence(key))

    def at(x, y):
        return canvas.view.map(QPointF(x, y)).toPoint()

    def drag(name, start, end, keys=PLAIN, button=LEFT):
        QTest.mousePress(canvas, button, keys, start)
        timed(f"{name}, while dragging", QTest.mouseMove, canvas, (start + end) / 2)
        timed(name, QTest.mouseRelease, canvas, button, keys, end)

    def look_round(note):
        timed(f"Zoom{note}", press, "Ctrl+=")
        drag(f"Pan{note}", QPoint(300, 300), QPoint(330, 320), button=MIDDLE)
        press("Ctrl+F")

    settle()
    for _ in range(TRIES):
        press("A")
        timed("Open the image", press, "D")
        press("R")
        drag("Draw", at(300, 200), at(700, 500))
        timed("Undo a box", press, "Ctrl+Z")
        press("Esc")
        timed("Point", QTest.mouseMove, canvas, at(2000, 1500))
        timed("Click", QTest.mouseClick, canvas, LEFT, PLAIN, at(2000, 400))
        drag("Move one", at(2000, 400), at(2040, 400))
        press("Ctrl+Z")
        drag("Rubber band", at(50, 50), at(WIDTH / 2, HEIGHT - 50), SHIFT)
        look_round("")
        timed("Ctrl+A", press, "Ctrl+A")
        for _ in range(2):
            timed("Shift+click, all selected", QTest.mouseClick, canvas, LEFT, SHIFT, at(2000, 400))
        assert annotate.editor.selected_count == len(annotate.editor.shapes) > 1
        look_round(", all selected")
        drag("Move all", at(2000, 400), at(2040, 440))
        timed("Undo moving all", press, "Ctrl+Z")
        timed("Nudge all", press, "Right")
        press("Ctrl+Z")
        timed("Delete all", press, "Del")
        assert not annotate.editor.shapes
        timed("Undo deleting all", press, "Ctrl+Z")
    return {name: [1000 * median(column) for column in zip(*rows, strict=True)] for name, rows in times.items()}


def main():
    counts = [int(argument) for argument in sys.argv[1:]] or [5_000, 50_000]
    paths = [crowded_project(count) for count in counts]
    window = application.start(QApplication([]))
    window.activateWindow()
    QTest.qWaitForWindowActive(window)
    costs = [costs_of_actions(window, path) for path in paths]
    print(f"{'ms: wall (processor)':36}", *(f"{count:>14,}" for count in counts), "  ratio of processor times")
    for name, (_, first) in costs[0].items():
        cells = ["{:.0f} ({:.0f})".format(*cost[name]) for cost in costs]
        print(f"{name:36}", *(f"{cell:>14}" for cell in cells), f"{costs[-1][name][1] / first:7.1f}")
    window.close()
    window.jobs.wait(5000)


if __name__ == "__main__":
    main()
