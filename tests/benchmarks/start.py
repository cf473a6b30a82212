"""How soon a command answers and the window shows, and what the first use adds."""

import os
import subprocess
import sys
import time

import numpy as np

from tests.benchmarks.common import ON_HOG, SCRATCH, gmmex, project_of, timed

# The real entry point, which is told to print once the canvas has been painted with its image.
WINDOW = """
import os, sys
from gmmex.cli.main import main
from gmmex.gui.annotate.viewer import Viewer

def painted(self, event, paint=Viewer.paintEvent):
    paint(self, event)
    if self.loaded:
        os._exit(0)

Viewer.paintEvent = painted
main(sys.argv[1:])
"""


def main():
    with project_of("voc") as project:
        runs = {
            "import sqlalchemy.orm": ["-c", "import sqlalchemy.orm"],
            "gmmex info": ["-m", "gmmex", "info", project.path],
            "the window, with its first image": ["-c", WINDOW, project.path],
        }
    seconds = {name: [] for name in runs}
    for _ in range(7):
        for name, arguments in runs.items():
            started = time.perf_counter()
            subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)
            seconds[name].append(time.perf_counter() - started)
    for name, each in seconds.items():
        print(f"{name}: {np.median(each):.2f} s, {np.median(each) / np.median(seconds['import sqlalchemy.orm']):.2f}×")
    gmmex("sample", sample := SCRATCH / "start.gmmex")
    os.environ["NUMBA_CACHE_DIR"] = str(SCRATCH / "compiled")
    first, second = (timed(gmmex, "train", sample, "--model", "m", *ON_HOG)[0] for _ in range(2))
    del os.environ["NUMBA_CACHE_DIR"]
    print(f"Training the sample: {first:.1f} s on first use, which compiles, and {second:.1f} s after")
