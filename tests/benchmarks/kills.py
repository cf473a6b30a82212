"""A hundred kills at random moments, and a check of the files after each. Jobs that end first are not counted.

python -m tests.benchmarks.kills
"""

import random

from tests.benchmarks.common import ON_HOG, SCRATCH, gmmex
from tests.faults.victims import Victims

if __name__ == "__main__":
    gmmex("sample", path := SCRATCH / "sample.gmmex")
    gmmex("train", path, "--model", "all", "--detector", "--parts", 24, *ON_HOG)
    victims = Victims(path, SCRATCH, random.Random(1))
    for kill in (victims.edit, victims.import_, victims.training, victims.export):
        landed = 0
        while landed < 25:
            landed += kill(landed % 2 == 0)
        print(f"{kill.__name__.rstrip('_')}: {landed} kills, and every check held", flush=True)
