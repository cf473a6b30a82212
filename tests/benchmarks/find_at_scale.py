"""Find with the network in 1,000 indexed photographs and in more, and the window's stalls while it ranks them again.

xvfb-run -a python -m tests.benchmarks.find_at_scale

The larger collections repeat the same files under other names, so they share one index.
"""

import resource

from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from gmmex.gui import application
from gmmex.records import ExemplarBox
from gmmex.store import categories, images, labels
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.finding.examples import Example
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import project_of, timed
from tests.benchmarks.window import stalls_while
from tests.support import DATA

QUERIES = {"car, 185 px": Example(0, (155, 96, 351, 270)), "car, 56 px": Example(9, (124, 240, 195, 284))}


def seconds_to_search(features, photos, query):
    def search():
        found = ExemplarSearch(features, dict(enumerate(photos)), query, SearchRange())
        return found.best(range(len(photos)), SearchRequest(), Progress())

    return timed(search)[0]


def main():
    stems = (DATA / "voc/ImageSets/Main/train.txt").read_text().split()[:1000]
    project = project_of(*(f"voc/JPEGImages/{stem}.jpg" for stem in stems))
    with project.reading() as db:
        listed = images.list_images(db)
    photos = photos_of(project, listed)
    for name, query in QUERIES.items():
        hog, auto = (min(seconds_to_search(features, photos, query) for _ in range(3)) for features in ("hog", "auto"))
        print(f"1,000 images, {name}: {auto:.2f} s, and {hog:.2f} s on HOG alone", flush=True)
    query = next(iter(QUERIES.values()))
    for copies in (10, 20):
        seconds = seconds_to_search("auto", photos_of(project, listed * copies), query)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{copies},000 images: {seconds:.1f} s, and {peak:.2f} GB at the peak", flush=True)

    with project.writing() as db:
        car = categories.ensure_category(db, "car")
        labels.add_shapes(db, [ExemplarBox(None, listed[query.image].id, car.id, query.box)])
    project.close()
    window = application.start(QApplication([]), project.path)
    window.activateWindow()

    def press(key):
        return lambda: QTest.keySequence(window.windowHandle(), QKeySequence(key))

    stalls_while([press("F")], lambda seconds: seconds > 4)
    deciding = [press("Y"), *[lambda: None] * 9, press("N"), *[lambda: None] * 4]
    print("Deciding:", stalls_while(deciding, lambda seconds: seconds > 10))
    window.close()
    window.jobs.wait(5000)


if __name__ == "__main__":
    main()
