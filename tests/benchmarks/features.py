"""Each feature through the window's workflow, the command line and the API, on 50 and on 500 photographs of birds.

Every figure is from a process of its own, with no features cached. A command's includes starting Python. The other two
are forked from a process that has loaded the engine, as the window has, and the API is given decoded pixels.
"""

import json
import multiprocessing
import resource
import shutil
from functools import partial

import numpy as np

import gmmex_core as gm
from gmmex.store import images, models
from gmmex.store.project import Project
from gmmex.workflows import warm_up
from gmmex.workflows.detect import proposing
from gmmex.workflows.evaluate import model_scores
from gmmex.workflows.export import label_export, model_export
from gmmex.workflows.export.report.page import write_report
from gmmex.workflows.find import searching
from gmmex.workflows.models.loading import load_stored_model
from gmmex.workflows.train import training
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.finding.examples import Example
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import ON_HOG, SCRATCH, arrays_of, cost_of, forget_features, timed
from tests.support import DATA, bring_in

SIZES, BOX, GO = (50, 500), (150, 100, 250, 200), Progress()


def forked(prepare):
    """The seconds and the peak gigabytes of the job that `prepare` returns."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def run():
        results.put((timed(prepare())[0], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9))

    (process := context.Process(target=run)).start()
    process.join()
    assert process.exitcode == 0
    return results.get()


class Birds:
    """Some of the photographs of birds/test.json, as a folder with their labels, and the jobs on them."""

    def __init__(self, count):
        document = json.loads((DATA / "birds/test.json").read_text())
        chosen = [document["images"][i] for i in np.random.default_rng(0).permutation(len(document["images"]))[:count]]
        labelled = [each for each in document["annotations"] if each["image_id"] in {i["id"] for i in chosen}]
        self.folder, self.out = SCRATCH / f"birds {count}", SCRATCH / f"made of {count}"
        self.folder.mkdir()
        self.out.mkdir()
        self.files = [shutil.copy(DATA / "birds" / each["file_name"], self.folder) for each in chosen]
        (self.folder / "labels.json").write_text(json.dumps(document | {"images": chosen, "annotations": labelled}))
        self.path, self.npz = self.out / "birds.gmmex", self.out / "m.npz"

    def open(self):
        """What the window or a user's program has in hand before a job starts."""
        self.project = Project(self.path)
        with self.project.reading() as db:
            self.images = images.list_images(db)
        photos, instances = arrays_of(self.project)
        self.objects = [(each.image, each.box, each.keypoints) for each in instances]
        return photos

    def _find(self):
        search = searching.create_search(self.project, self.images, Example(1, BOX), SearchRange(), "hog")
        search.best([each.id for each in self.images], SearchRequest(), GO)

    def _propose(self):
        with self.project.reading() as db:
            model, _ = load_stored_model(db, models.find_model(db, "m"))
        proposing.propose(self.project, {1: model}, self.images, {}, GO)

    def _place(self, pixels):
        model = gm.load_model(self.npz)
        return [model.keypoints(pixels[image], box) for image, box, _ in self.objects]

    def _training(self, options, parts=0, detector=None):
        return (
            ("train", self.path, "--model", "m", *ON_HOG, *options),
            lambda: training.train(self.project, TrainRequest("m", parts=parts, detector=detector, features="hog"), GO),
            lambda pixels: gm.train(
                pixels, objects=self.objects, parts=parts, detector=detector or False, features="hog"
            ),
        )

    def _scoring(self, task, api=None):
        command = "evaluate", self.path, "--task", task, "--split", "all"
        return command, lambda: model_scores.evaluate(self.project, None, task, "all", GO), api

    def _export(self, file, save):
        return (
            ("export", self.path, file, "--overwrite"),
            lambda: model_export.export_model(self.project, None, file, overwrite=True),
            lambda _: save(gm.load_model(self.npz), file),
        )

    def jobs(self):
        """A command, the window's job, and the API's if it has one. Later ones use what earlier ones made."""
        path, out = self.path, self.out
        return {
            "Import": (
                ("import", path, self.folder, "--split", "all"),
                lambda: bring_in(Project(out / "second.gmmex", create=True), self.folder),
                None,
            ),
            "Find": (
                ("find", path, "--image", min(self.files), "--box", *BOX, *ON_HOG),
                self._find,
                lambda pixels: gm.find(pixels, (0, BOX), features="hog"),
            ),
            "Train 100 parts": self._training(("--parts", 100), parts=100),
            "Train a detector": self._training(("--detector",), detector="parts"),
            "Export .npz": self._export(self.npz, gm.save_model),
            "Export .onnx": self._export(out / "m.onnx", gm.save_onnx),
            "Detect": (
                ("detect", self.npz, self.folder),
                self._propose,
                lambda pixels: list(gm.detect_each(gm.load_model(self.npz), pixels)),
            ),
            "Score parts": self._scoring("parts"),
            "Keypoints": self._scoring("keypoints", self._place),
            "Reconstruction": self._scoring("reconstruction"),
            "Report": (
                ("report", path, out / "a.html", "--split", "all"),
                lambda: write_report(self.project, None, out / "b.html", GO, split="all"),
                None,
            ),
            "Export labels": (
                ("export-labels", path, out / "a", "--format", "coco"),
                lambda: label_export.export_labels(self.project, out / "b", "coco", GO),
                None,
            ),
        }

    def costs(self, feature):
        command, window, api = self.jobs()[feature]

        def for_window():
            self.open()
            return window

        def for_api():
            return partial(api, [photo.load() for photo in self.open()])

        forget_features()
        cost = cost_of(*command)
        forget_features()
        return forked(for_window), (cost.seconds, cost.gigabytes), api and forked(for_api)


def main():
    sets = [Birds(count) for count in SIZES]
    warm_up.warm_up(lambda: None)
    print("| Feature | Window: 50 images | 500 | Command: 50 | 500 | API: 50 | 500 |")
    for feature in sets[0].jobs():
        cells = (cell for pair in zip(*(each.costs(feature) for each in sets), strict=True) for cell in pair)
        print(f"| {feature} | {' | '.join('{:.2f} s, {:.1f} GB'.format(*c) if c else '' for c in cells)} |", flush=True)
