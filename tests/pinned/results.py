"""The results that test_pinned_results.py holds steady.

After a change that is meant to alter them, write them again with `python -m tests.pinned.results`.
"""

import json
from pathlib import Path

import numpy as np

import gmmex_core as gm
from tests.support import box_on, cat_scenes

EXPECTED = Path(__file__).with_name("expected.json")
HOG = {"features": "hog"}


def rows(found):
    return [[*match.box, match.score] for match in found]


def find(pictures, cats, new_pictures, new_cats):
    exemplar = cats[0][:2]
    plain = gm.find(pictures, exemplar, 12, **HOG)
    taught = gm.find(pictures, exemplar, 12, accept=[cats[3][:2]], reject=[(1, (0, 0, 120, 120))], **HOG)
    return rows(plain) + rows(taught) + rows(gm.find(pictures[:3], exemplar, 3, rotations=True, **HOG))


def parts(pictures, cats, new_pictures, new_cats):
    numbers = []
    for method in ("gmmex", "paper", "mlda", "esvm"):
        model = gm.train(pictures, [box_on(cats[0], "nose")], cats, gm.Settings(method), **HOG)
        numbers += [*rows(model.detect(new_pictures[0], 1)), [0, 0, 0, 0, model.parts[0].margin]]
    alone = gm.train(pictures, [box_on(cats[0], "nose")], **HOG)
    return numbers + rows(alone.detect(new_pictures[0], 1))


def keypoints(pictures, cats, new_pictures, new_cats):
    model = gm.train(pictures, objects=cats, at_keypoints=2, **HOG)
    image, box, _ = new_cats[0]
    contrast = float(model.reconstruct(new_pictures[image], box).picture.std())
    placed = model.keypoints(new_pictures[image], box).values()
    return [[point.x, point.y, 0, 0, point.confidence] for point in placed] + [[0, 0, 0, 0, contrast]]


def detector(pictures, cats, new_pictures, new_cats):
    numbers = []
    for method in ("parts", "who", "elda-cooc"):
        model = gm.train(pictures, objects=[cat[:2] for cat in cats], parts=12, detector=method, **HOG)
        numbers += [row for picture in new_pictures for row in rows(model.detect(picture, 1, 0))]
        numbers.append([0, 0, 0, 0, model.detector.threshold])
    return numbers


JOBS = {job.__name__: job for job in (find, parts, keypoints, detector)}


def result_of(name):
    """A job's results, as rows of four coordinates and a score."""
    return np.array(JOBS[name](*cat_scenes(range(12)), *cat_scenes(range(44, 47))))


if __name__ == "__main__":
    lines = (f' "{name}": {json.dumps(result_of(name).round(4).tolist())}' for name in JOBS)
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
