"""Detectors with the pretrained network: their AP on all of voc, and their times against those of gmmex 0.3.0.

python -m tests.benchmarks.network_detectors voc|five|again|chess

Every time is that of a whole command, run once its features are cached.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from gmmex.store import labels
from gmmex.store.project import Project
from tests.benchmarks.common import SCRATCH, cost_of, gmmex
from tests.support import DATA

RELEASE = "bab94d6"  # 0.3.0
VOC = ["bicycle", "car", "cat", "horse", "tvmonitor"]


@contextmanager
def old_release():
    """Have commands run by the code of 0.3.0, with a cache of its own."""
    if not (folder := SCRATCH / RELEASE).exists():
        folder.mkdir()
        source = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
    packages = os.pathsep.join(str(folder / package) for package in (".", "app", "resources"))
    os.chdir(SCRATCH)  # so that the checkout is not on the path
    with patch.dict(os.environ, PYTHONPATH=packages, GMMEX_CACHE_DIR=str(folder / "cache")):
        yield


def imported(*paths):
    gmmex("import", project := SCRATCH / f"{len(list(SCRATCH.iterdir()))}.gmmex", *paths)
    return project


def label_files(folder, category, count):
    """The first label files of a set's train split that name a category."""
    stems = (DATA / folder / "ImageSets/Main/train.txt").read_text().split()
    files = [DATA / folder / f"Annotations/{stem}.xml" for stem in stems]
    return [file for file in files if file.exists() and f"<name>{category}</name>" in file.read_text()][:count]


def training_cost(project, category, runs, *options):
    return min(
        cost_of("train", project, "--model", category, "--category", category, "--detector", *options)
        for _ in range(runs)
    )


def voc():
    project, aps = imported(DATA / "voc"), []
    for category in VOC:
        cost = training_cost(project, category, 2 if category == VOC[0] else 1, "--split", "train")
        (row,) = gmmex("evaluate", project, "--model", category, "--task", "detection", "--split", "val")["table"]
        aps.append(row["AP"])
        print(f"{category}: AP {row['AP']:.1f}, {cost.seconds:.0f} s, {cost.gigabytes:.1f} GB", flush=True)
    print(f"Mean 11-point AP: {mean(aps):.1f}", flush=True)
    with old_release():
        cost = training_cost(imported(DATA / "voc"), VOC[0], 2, "--split", "train")
    print(f"{VOC[0]} by 0.3.0: {cost.seconds:.0f} s, {cost.gigabytes:.1f} GB")


def five():
    for folder, category in [("voc", "cat"), ("voc", "car"), ("blood-cells", "WBC"), ("blood-cells", "RBC")]:
        files = label_files(folder, category, 5)
        now = training_cost(imported(*files), category, 3)
        with old_release():
            before = training_cost(imported(*files), category, 3)
        print(f"{category}, 5 images: {now.seconds:.1f} s, and {before.seconds:.1f} s by 0.3.0", flush=True)


def again():
    for count in (20, 100):
        path = imported(*label_files("voc", "car", count))
        training_cost(path, "car", 1)
        with Project(path) as project, project.writing() as db:
            labels.remove_shapes(db, labels.list_objects(db)[::15])
        print(f"car, {count} images, after corrections: {training_cost(path, 'car', 1).seconds:.1f} s", flush=True)


def chess():
    project = imported(DATA / "chess/train.json")
    gmmex("train", project, "--model", "all", "--detector")
    for name in ("all/white-pawn", "all"):
        gmmex("export", project, SCRATCH / "model.npz", "--model", name, "--overwrite")
        pictures = sorted((DATA / "chess/images").iterdir())[:24]
        cost = min(cost_of("detect", SCRATCH / "model.npz", *pictures) for _ in range(2))
        print(f"{name}, on {len(pictures)} new pictures: {cost.seconds:.1f} s", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        {"voc": voc, "five": five, "again": again, "chess": chess}[name]()
