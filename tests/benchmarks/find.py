"""Searching from one box, against OpenCV's matchTemplate. It needs `pip install opencv-python-headless`.

python -m tests.benchmarks.find [speed] [accuracy]

matchTemplate gets the same sizes and the mirror image. It is tried on grey and on colour pixels, and the better counts.
Its template is 7 cells of 8 pixels across, as gmmex's is, or the box's own pixels if those are fewer.
"""

import math
import sys
import time

import cv2
import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.template import Template
from gmmex_core.finding.examples import FOUND
from gmmex_core.finding.exemplar_filter import CELLS
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.geometry.nms import nms
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filters import NMS_IOU, finest_scale_index
from tests.benchmarks.common import project_of, timed
from tests.benchmarks.queries import Task

TOP = 1500
SETS = (
    ("birds", "test", ("head",), 10, 120),
    ("voc", "val", ("bicycle", "car"), 10, 200),
    ("blood-cells", "test", ("RBC", "WBC", "Platelets"), 3, 30),
)


def match_template(task, pictures, query):
    """The best windows. Images are shrunk to fit the template, or it is, where they would be enlarged."""
    x0, y0, x1, y1 = (max(0, round(value)) for value in query.box)
    crop, cell, own = (
        pictures[query.image][y0:y1, x0:x1],
        Template.of(query.box, CELLS).cell,
        task.photos[query.image].size,
    )

    def resized(picture, zoom):
        return cv2.resize(
            picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        )

    def search(image):
        picture, found = pictures[image], [np.empty(0, FOUND)]
        for scale_index in range(finest_scale_index(HOG, cell, own, task.photos[image].size), 60):
            scale = 8 * 2 ** (scale_index / 5) / cell  # of a window, against the query
            if scale * crop.shape[0] > picture.shape[0] - 2 or scale * crop.shape[1] > picture.shape[1] - 2:
                break
            zoom = min(1, 2 ** (-scale_index / 5), 1 / scale)
            level, template = resized(picture, zoom), resized(crop, scale * zoom)
            if template.shape[0] > level.shape[0] or template.shape[1] > level.shape[1]:
                break
            scores = np.maximum(
                *(cv2.matchTemplate(level, each, cv2.TM_CCOEFF_NORMED) for each in (template, cv2.flip(template, 1)))
            )
            ys, xs = np.nonzero((scores > 0.2) & (scores >= cv2.dilate(scores, np.ones((5, 5)))))
            some = np.zeros(len(xs), FOUND)
            some["image"], some["score"] = image, scores[ys, xs]
            some["box"] = np.stack([xs, ys, xs + template.shape[1], ys + template.shape[0]], axis=1) / zoom
            found.append(some)
        every = joined(found, FOUND)
        return every[nms(every["box"], every["score"], 100, NMS_IOU)]

    cv2.setNumThreads(1)  # the images are spread over the cores, as gmmex's are
    found = joined(list(thread_map(search, pictures)), FOUND)
    return found[np.argsort(-found["score"])[:TOP]]


def decoded(task):
    colour = {image: photo.load() for image, photo in task.photos.items()}
    return {image: cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for image, picture in colour.items()}, colour


def accuracy():
    print("| Sought | Queries | Images | matchTemplate: grey, colour | gmmex on HOG |")
    for name, split, categories, count, most in SETS:
        project = project_of(name)
        for category in categories:
            task = Task.of(project, category, split, count, most)
            theirs = [
                np.mean([task.ap(match_template(task, each, q), {q.image}) for q in task.queries])
                for each in decoded(task)
            ]
            searches = (ExemplarSearch("hog", task.photos, query, SearchRange()) for query in task.queries)
            request = SearchRequest(top=TOP)
            ours = np.mean(
                [
                    task.ap(search.best(list(task.photos), request, Progress()), {search.exemplar.image})
                    for search in searches
                ]
            )
            figures = " | ".join(f"{ap:.2f}" for ap in (*theirs, ours))
            print(f"| {category} | {len(task.queries)} | {len(task.photos)} | {figures} |", flush=True)


def speed():
    """Milliseconds to the first and the last matches in 1,000 images. matchTemplate's are decoded, and grey."""
    task = Task.of(project_of("voc"), "car", "val", 6, 1000)

    def run(query):
        started, times = time.perf_counter(), []
        for _ in ExemplarSearch("hog", task.photos, query, SearchRange()).stream(
            list(task.photos), SearchRequest(top=TOP), Progress()
        ):
            times.append(round(1000 * (time.perf_counter() - started)))
        return times[0], times[-1]

    ExemplarSearch("hog", task.photos, task.queries[0], SearchRange()).best(
        [0], SearchRequest(), Progress()
    )  # loads the kernels
    queries, grey = sorted(task.queries, key=lambda each: -boxes.size(each.box)), decoded(task)[0]
    for query in queries:
        filling, (first, last) = run(query), run(query)
        theirs = math.floor(1000 * timed(match_template, task, grey, query)[0])
        print(
            f"{boxes.size(query.box):.0f} px: while the cache fills {filling}; cached {first}, {last};",
            f"matchTemplate {theirs}, {theirs / last:.0f}×",
            flush=True,
        )


if __name__ == "__main__":
    for table in sys.argv[1:] or ["speed", "accuracy"]:
        {"speed": speed, "accuracy": accuracy}[table]()
