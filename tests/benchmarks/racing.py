"""Timing functions of one image side by side."""

import time

import numpy as np
from PIL import Image

from tests.support import DATA


def photographs(count, zoom=1.0):
    """Those of voc that are 500×375, enlarged by `zoom` each way."""
    found = []
    for path in sorted((DATA / "voc" / "JPEGImages").iterdir(), reverse=True):
        with Image.open(path) as image:
            if image.size == (500, 375):
                size = round(500 * zoom), round(375 * zoom)
                found.append(np.array(image.convert("RGB").resize(size, Image.Resampling.BICUBIC)))
        if len(found) == count:
            break
    return found


def race(runners, images, rounds):
    """Each runner's milliseconds an image: the mean over the images of the median over the rounds."""
    seconds = np.empty((len(runners), len(images), rounds + 1))
    for turn in range(rounds + 1):
        for row, run in enumerate(runners.values()):
            for column, image in enumerate(images if turn else images[:1]):
                started = time.perf_counter()
                run(image)
                seconds[row, column, turn] = time.perf_counter() - started
    return dict(zip(runners, 1000 * np.median(seconds[..., 1:], axis=2).mean(axis=1), strict=True))
