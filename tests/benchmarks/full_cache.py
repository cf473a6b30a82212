"""What searches write and cost when a collection's features are five times the cache's cap.

python -m tests.benchmarks.full_cache [PHOTOGRAPHS [MEGAPIXELS]]

Bytes are as Linux counts them for a process, so the temporary folder must be on a disk, not in memory.
"""

import os
import resource
import sys

import numpy as np
from PIL import Image

from gmmex.store.project import Project
from tests.benchmarks.common import ON_HOG, SCRATCH, cost_of, forget_features
from tests.support import bring_in, encoded, noise, write


def make_collection(name, count, megapixels, first_seed):
    """A project of distinct JPEG files of smooth noise."""
    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    width = round(1.5 * height)
    for number in range(count):
        picture = Image.fromarray(noise(width // 12, height // 12, first_seed + number)).resize((width, height))
        write(SCRATCH / name / f"{number}.jpg", encoded(picture, "JPEG"))
    with Project(SCRATCH / f"{name}.gmmex", create=True) as project:
        bring_in(project, SCRATCH / name)
    return project.path


def search(project, cap_megabytes):
    """Seconds, processor seconds and megabytes written for one `find` with a 40-pixel exemplar."""
    os.environ["GMMEX_CACHE_MB"] = str(cap_megabytes)
    blocks_before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    cost = cost_of("find", project, "--image", "0.jpg", "--box", 100, 100, 140, 140, *ON_HOG)
    blocks = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks_before
    return np.array([cost.seconds, cost.processor_seconds, blocks * 512 / 1e6])


def show(title, figures):
    print("{}: {:.1f} s, {:.1f} processor s, {:,.1f} MB written".format(title, *figures), flush=True)


def main(count=10, megapixels=3):
    first, second = (make_collection(name, count, megapixels, seed) for name, seed in (("a", 0), ("b", count)))
    search(first, 1 << 20)  # also compiles the kernels
    features = sum(file.stat().st_size for file in (SCRATCH / "features").iterdir())
    cap = features // 5 >> 20
    print(f"{count} photographs of {megapixels} megapixels: {features / 1e6:,.0f} MB of features. GMMEX_CACHE_MB={cap}")
    forget_features()
    show("No cache", search(first, 0))
    for title in ("First search", "Second search", "Third search"):
        show(title, search(first, cap))
    show("No cache, again", search(first, 0))
    for title in ("first", "second", "third"):
        show(f"Another collection, {title} search", search(second, cap))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
