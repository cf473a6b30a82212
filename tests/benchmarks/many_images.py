"""A project of 20,000 images: how soon it opens, and the event loop's longest stalls while it is browsed.

xvfb-run -a python -m tests.benchmarks.many_images
"""

import itertools
import subprocess
import sys
import time

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gmmex.gui import application
from tests.benchmarks.common import project_of
from tests.benchmarks.window import stalls_while

COUNT = 20_000
OPEN = """
import sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from gmmex.gui import application
window = application.start(app := QApplication([]), Path(sys.argv[1]))
while not window.workspaces["annotate"].canvas.loaded:
    app.processEvents()
print(flush=True)
window.close()
window.jobs.wait(5000)
"""


def main():
    """The images are voc's, each with its boxes, under nine names."""
    with project_of("voc") as project, project.writing() as db:
        own = db.exec_driver_sql("SELECT count(*) FROM images").scalar()
        for copy in range(1, -(-COUNT // own)):
            limits = copy * own, min(own, COUNT - copy * own)
            db.exec_driver_sql(
                "INSERT INTO images SELECT id + ?1, digest, replace(path, '.jpg', ' ' || ?1 || '.jpg'), "
                "width, height, split, finished "
                "FROM images WHERE id <= ?2",
                limits,
            )
            db.exec_driver_sql(
                "INSERT INTO objects SELECT NULL, image_id + ?1, category_id, x0, y0, x1, y1, difficult, crowd, "
                "NULL, NULL FROM objects WHERE image_id <= ?2",
                limits,
            )
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", OPEN, project.path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        print(f"From starting Python to the first image on the canvas: {time.perf_counter() - started:.2f} s")

    window = application.start(QApplication([]), project.path)
    window.activateWindow()
    window.warm_up()
    stalls_while([lambda: None], lambda seconds: seconds > 1 and not window.jobs.busy)
    annotate = window.workspaces["annotate"]
    images, bar = annotate.images, annotate.images.tiles.verticalScrollBar()
    assert len(images.tiles.items) == COUNT

    def press(key):
        return lambda: QTest.keySequence(window.windowHandle(), QKeySequence(key))

    def choose(combo):
        def step():
            combo.setCurrentIndex((combo.currentIndex() + 1) % 2)
            combo.activated.emit(combo.currentIndex())

        return step

    def draw():
        middle = annotate.canvas.rect().center()
        QTest.mousePress(annotate.canvas, Qt.MouseButton.LeftButton, pos=middle)
        QTest.mouseRelease(annotate.canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(160, 150))

    texts = itertools.cycle(["0", "00", "001", ""])
    filters = [each for combo in images.filters for each in [choose(combo)] * 2] + [
        lambda: images.search.setText(next(texts))
    ] * 4
    for name, actions in {
        "Scrolling": [lambda: bar.setValue((bar.value() + 77_777) % bar.maximum())],
        "Filtering": filters,
        "Changing image": [lambda: images.tiles.chosen.emit(19_000), *[press("D")] * 9, press("T"), press("Ctrl+Z")],
    }.items():
        print(f"{name}:", stalls_while(actions, lambda seconds: seconds > 4))
    press("E")()
    draw()
    press("F")()
    print(
        "Deciding on matches, with a cold cache:",
        stalls_while([press("Y"), *[lambda: None] * 5, press("N")], lambda seconds: seconds > 8),
    )
    window.jobs.drop_all()
    window.close()
    window.jobs.wait(5000)


if __name__ == "__main__":
    main()
