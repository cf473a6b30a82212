"""Ten times the images or the parts, and one very large image, through the command line."""

import itertools

import numpy as np
from PIL import Image

import gmmex_core as gm
from tests.benchmarks.common import ON_HOG, SCRATCH, cost_of, forget_features, gmmex, project_of, thousand_parts
from tests.support import DATA


def folder_of(count):
    """voc's photographs, over and over. Bytes after a JPEG's end make each a file of its own, with its own features."""
    (folder := SCRATCH / f"{count} images").mkdir()
    for number, file in zip(range(count), itertools.cycle(sorted((DATA / "voc/JPEGImages").iterdir()))):
        (folder / f"{number}.jpg").write_bytes(file.read_bytes() + str(number).encode())
    return folder


def compare(job, commands):
    costs = []
    for command in commands:
        forget_features()
        costs.append(cost_of(*command))
    cells = " | ".join(f"{each.seconds:.1f} s, {each.gigabytes:.2f} GB" for each in costs)
    print(f"| {job} | {cells} | {costs[1].seconds / costs[0].seconds:.1f}× |", flush=True)


def main():
    for count in (10, 100, 1000):
        gm.save_model(thousand_parts().keeping(range(count)), SCRATCH / f"{count}.npz")
    folders = folder_of(2000), folder_of(20_000)
    compare("Import 2,000 images", [("import", f"{each}.gmmex", each) for each in folders])
    compare(
        "Find in them",
        [("find", f"{each}.gmmex", "--image", "0.jpg", "--box", 90, 90, 220, 220, *ON_HOG) for each in folders],
    )
    compare("Detect in them, with 10 parts", [("detect", SCRATCH / "10.npz", each) for each in folders])
    few = folder_of(100)
    compare("Detect in 100 images, with 100 parts", [("detect", SCRATCH / f"{n}.npz", few) for n in (100, 1000)])
    with project_of("birds/train.json") as project:
        compare(
            "Train 100 parts", [("train", project.path, "--model", "m", "--parts", n, *ON_HOG) for n in (100, 1000)]
        )
    with project_of("blood-cells") as project:
        gmmex("train", project.path, "--model", "m", "--category", "WBC", "--detector", *ON_HOG)
        gmmex("export", project.path, SCRATCH / "cells.npz")
    smears = itertools.cycle(sorted((DATA / "blood-cells/JPEGImages").iterdir()))
    mosaic = Image.fromarray(np.vstack([np.hstack([Image.open(next(smears)) for _ in range(15)]) for _ in range(19)]))
    for side in (2846, 9000):
        mosaic.crop((0, 0, side, side)).save(SCRATCH / f"{side}.jpg", quality=90)
    compare(
        "Detect cells in 2846×2846", [("detect", SCRATCH / "cells.npz", SCRATCH / f"{n}.jpg") for n in (2846, 9000)]
    )
