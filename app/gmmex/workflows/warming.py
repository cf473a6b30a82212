"""Loading or compiling every kernel ahead of need."""

from collections.abc import Callable

import numpy as np

import gmmex.workflows.applying
import gmmex.workflows.training  # noqa: F401
from gmmex_core import Settings, train


def warm_up(pause: Callable[[], None]) -> None:
    """`pause` is called between kernels, and may wait."""
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    objects = [(0, (x, 0, x + 48, 64), {"point": (32, 32)}) for x in range(0, 16, 4)]
    settings = Settings(cells=16, n_positives=4)
    model = train([image], [(0, (16, 16, 48, 48))], objects, settings, progress=lambda *_: pause())
    pause()
    model.detect(image)
    pause()
    model.reconstruct(image, objects[0][1])
