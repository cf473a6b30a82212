"""What the benchmarks share: the real data as projects, in a scratch folder with a cache of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.stored import Dataset
from gmmex_core import boxes
from gmmex_core.labels import Exemplar
from tests.support import DATA, bring_in

_SCRATCH = tempfile.TemporaryDirectory(prefix="gmmex-benchmark-")
SCRATCH = Path(_SCRATCH.name)
os.environ["GMMEX_CACHE_DIR"] = os.environ["XDG_CONFIG_HOME"] = str(SCRATCH)


def project_of(*paths):
    project = Project(SCRATCH / f"{len(list(SCRATCH.iterdir()))}.gmmex", create=True)
    bring_in(project, *(DATA / path for path in paths))
    return project


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    gigabytes: float  # at the peak, on Linux


def measured(*arguments):
    """Runs a command in a process of its own. Returns its cost, and its JSON."""
    command, started = [sys.executable, "-m", "gmmex", *map(str, arguments), "--json"], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command, output)
    return Cost(
        time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    ), json.loads(output)


def gmmex(*arguments):
    return measured(*arguments)[1]


def arrays_of(project):
    """A project's photographs and objects, as the engine takes them."""
    with project.reading() as db:
        data = Dataset.read(project, db, images.list_images(db), 1)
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
