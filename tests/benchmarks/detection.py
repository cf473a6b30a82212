"""Object detection on voc and blood-cells, through the command line, with dlib's HOG detector as the peer.

python -m tests.benchmarks.detection [default] [methods] [dlib]

`default` trains each category from a cold cache. `methods` takes most of an hour, and `dlib` several.
"""

import os
import sys
from pathlib import Path

import numpy as np

from gmmex.store import images
from gmmex.store.categories import list_categories
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.selection import find_category, in_split
from gmmex_core.metrics.detection_matching import ground_truths
from gmmex_core.settings import DETECTORS
from tests.benchmarks.common import ON_HOG, forget_features, gmmex, measured, project_of, timed

VOC = ("bicycle", "car", "cat", "horse", "tvmonitor")
SETS = {"voc": (VOC, "val"), "blood-cells": (("Platelets", "RBC", "WBC"), "test")}


def train_and_score(path, category, split, *options):
    """The cost of training, the row of figures, and seconds an image for scoring."""
    train = "train", path, "--model", "m", "--category", category, "--split", "train", "--detector", *ON_HOG, *options
    cost, _ = measured(*train)
    scoring, result = timed(gmmex, "evaluate", path, "--model", "m", "--task", "detection", "--split", split)
    return cost, result["table"][0], scoring / len(result["images"])


def default(projects):
    for name, (categories, split) in SETS.items():
        for category in categories:
            forget_features()
            cost, row, each = train_and_score(projects[name].path, category, split)
            print(f"{row} {cost}; {1000 * each:.0f} ms an image", flush=True)


def methods(projects):
    """An ensemble alone is the first stage of its co-occurrence method, so one run scores both."""
    os.environ["GMMEX_CACHE_MB"] = "8192"
    print(f"| Method | {' | '.join(VOC)} | Mean | Training, processor time |")
    for method in [name for name in DETECTORS if name != "parts" and f"{name}-cooc" not in DETECTORS]:
        runs = [
            train_and_score(projects["voc"].path, each, "val", "--detector-method", method, "--parts", 1)
            for each in VOC
        ]
        for name, column in {method.removesuffix("-cooc"): "AP templates", method: "AP"}.items():
            scores = [row[column] for _, row, _ in runs]
            cells = " | ".join(f"{score:.1f}" for score in (*scores, np.mean(scores)))
            print(f"| `{name}` | {cells} | {np.mean([run[0].processor_seconds for run in runs]):.0f} s |", flush=True)


def labelled(project, category, split):
    """A split's image files, and their labels."""
    with project.reading() as db:
        chosen, paths = in_split(images.list_images(db), split), images.image_paths(db)
        data = CategoryDataset.read(project, db, chosen, find_category(list_categories(db), category).id)
    return [Path(paths[image.id]) for image in chosen], ground_truths(data.photos, data.instances)


def dlib_once(project, category, split, train, window, cost, may_enlarge, enlargements):
    from tests.benchmarks import dlib_peer

    detector, seconds = train(*labelled(project, category, "train"), window, cost, may_enlarge)
    judged = dlib_peer.score(detector, *labelled(project, category, split), enlargements)
    chosen = f"{train.__name__}, window {window}, C {cost} an image, enlarged {enlargements} times"
    took = f"trained in {seconds:.0f} processor seconds"
    print(f"dlib, {category} ({chosen}): AP {judged.ap11:.1f}, all-point {judged.ap:.1f}, {took}", flush=True)


def dlib(projects):
    """The chosen trial's own detector is scored too, since all the images do not always give a better one."""
    from tests.benchmarks import dlib_peer

    for name, (categories, split) in SETS.items():
        for category in categories:
            chosen = dlib_peer.choose(*labelled(projects[name], category, "train"))
            for train in (dlib_peer.train, dlib_peer.train_briefly):
                dlib_once(projects[name], category, split, train, *chosen)


if __name__ == "__main__":
    made = {name: project_of(name) for name in SETS}
    for table in sys.argv[1:] or ["default"]:
        {"default": default, "methods": methods, "dlib": dlib}[table](made)
