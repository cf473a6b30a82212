"""Loading or compiling every kernel ahead of need."""

from collections.abc import Callable, Sequence

import numpy as np

import gmmex.workflows.detect.explaining
import gmmex.workflows.find.searching
import gmmex.workflows.train.training  # noqa: F401
from gmmex_core import Part, Settings, find, train
from gmmex_core.detector.part_pooling import Pooler
from gmmex_core.detector.second_stage_features import PooledParts
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.weights import has_weights
from gmmex_core.geometry.nms import box_voting, nms
from gmmex_core.parts.part_search import bank_of


def warm_up(pause: Callable[[], None]) -> None:
    """Run each of the engine's kernels on a tiny image. `pause` is called between them, and may wait."""
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    objects = [(0, (x, 0, x + 48, 64), {"point": (32, 32)}) for x in range(0, 16, 4)]
    find([image], (0, (8, 8, 56, 56)), reject=[(0, (0, 0, 32, 32))], features="hog")
    pause()
    if has_weights():
        find([image], (0, (8, 8, 56, 56)))
        pause()
    settings = Settings(cells=16, n_positives=4)
    model = train([image], [(0, (16, 16, 48, 48))], objects, settings, features="hog", progress=lambda *_: pause())
    pause()
    model.matches(image)
    pause()
    model.reconstruct(image, objects[0][1])
    pause()
    _warm_detection(model.parts, image)


def _warm_detection(parts: Sequence[Part], image: np.ndarray) -> None:
    """Run a detector's kernels directly, since training even a small detector would take too long."""
    photo = Photo.of(image)
    pooler = Pooler(bank_of(parts), np.full(len(parts), 0.1))
    boxes = np.array([photo.box])
    scores = np.zeros(1)
    PooledParts(pooler, np.arange(len(parts))).antisymmetric_features(
        pooler.pool(next(photo.pyramids(HOG, [(photo.box, 0)])), boxes)
    )
    box_voting(boxes, scores, nms(boxes, scores, 1, 0.5))
