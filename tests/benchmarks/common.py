"""What the benchmarks share: the real data as projects, in a scratch folder with a cache of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex_core import load_model
from gmmex_core.features.choice import choose_features
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.geometry import boxes
from gmmex_core.labels import Exemplar
from gmmex_core.runtime.progress import Progress
from tests.support import DATA, bring_in

_SCRATCH = tempfile.TemporaryDirectory(prefix="gmmex-benchmark-")
SCRATCH = Path(_SCRATCH.name)
os.environ["XDG_CONFIG_HOME"] = str(SCRATCH)
os.environ["GMMEX_CACHE_DIR"] = os.environ.get("GMMEX_BENCHMARK_CACHE", str(SCRATCH))  # to keep it between runs

ON_HOG = "--features", "hog"


def feature_maps_named(names):
    """The feature maps that a benchmark's arguments choose, or with none, both."""
    both = {"hog": HOG, "pretrained": PRETRAINED_MAP}
    if unknown := set(names) - both.keys():
        sys.exit(f"Choose from {' and '.join(both)}, not {', '.join(unknown)}.")
    for name in names or both:
        choose_features(name, Progress())  # fetches the weights
        yield both[name]


def project_of(*paths):
    project = Project(SCRATCH / f"{len(list(SCRATCH.iterdir()))}.gmmex", create=True)
    bring_in(project, *(DATA / path for path in paths))
    return project


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # at the peak, on Linux


# A process's peak memory starts at its parent's, so the command's parent is a small one.
_METER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[2:]], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, file=file)
sys.exit(bool(status))
"""


def cost_of(*arguments):
    """Runs a command with --json in a process of its own."""
    command = [sys.executable, "-S", "-c", _METER, SCRATCH / "cost", "-m", "gmmex", *map(str, arguments), "--json"]
    with (SCRATCH / "output").open("wb") as output:
        subprocess.run(command, stdout=output, check=True)
    return Cost(*map(float, (SCRATCH / "cost").read_text().split()))


def measured(*arguments):
    """A command's cost, and its JSON."""
    return cost_of(*arguments), json.loads((SCRATCH / "output").read_bytes())


def forget_features():
    shutil.rmtree(SCRATCH / "features", ignore_errors=True)


def gmmex(*arguments):
    return measured(*arguments)[1]


@cache
def thousand_parts():
    with project_of("birds/train.json") as project:
        gmmex("train", project.path, "--model", "m", "--parts", 1000, *ON_HOG)
        gmmex("export", project.path, SCRATCH / "thousand.npz")
    return load_model(SCRATCH / "thousand.npz")


def arrays_of(project, split=None):
    """The photographs and objects of a project, or of one split, as the engine takes them."""
    with project.reading() as db:
        chosen = [image for image in images.list_images(db) if split in (None, image.split)]
        data = CategoryDataset.read(project, db, chosen, 1)
    return data.photos, data.instances


def exemplars_on_keypoints(instances, count, aspect=1.0):
    random, exemplars = np.random.default_rng(0), []
    for index in random.permutation(len(instances))[:count]:
        points = list(instances[index].keypoints.values())
        side = random.uniform(0.3, 0.5) * boxes.size(instances[index].box)
        box = boxes.around(*points[random.integers(len(points))], side * aspect**0.5, side / aspect**0.5)
        exemplars.append(Exemplar(instances[index].image, box))
    return exemplars


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result
