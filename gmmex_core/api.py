"""Training from arrays, with no project."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.learning.training import Watcher, train_parts
from gmmex_core.model import Model
from gmmex_core.progress import Progress
from gmmex_core.settings import Settings


def train(
    images: Sequence[np.ndarray],
    exemplars: Sequence[tuple[int, Box]],
    objects: Sequence[tuple[Any, ...]] = (),
    settings: Settings | None = None,
    *,
    category: str = "object",
    progress: Callable[[str, float], None] | None = None,
) -> Model:
    """Train one part for each exemplar.

    images:    uint8 arrays, (height, width, 3) in RGB or (height, width).
    exemplars: (image index, [x0, y0, x1, y1]).
    objects:   the category's objects, if any are labelled, as (image index, box) or
               (image index, box, {keypoint name: (x, y)}). Positives are mined inside them.
    progress:  called with what is being done, and the share of the work that is finished.

    >>> from skimage import data
    >>> model = train([data.astronaut()], [(0, (170, 70, 280, 180))])
    >>> best = model.detect(data.astronaut()[:, ::-1])[0]
    >>> best.mirrored, round(best.box[0] + best.box[2], -2)
    (True, 600.0)
    """
    if not len(exemplars):
        raise GmmexError("There are no exemplars to train.")
    photos = [Photo.of(np.asarray(image)) for image in images]

    def checked(image: int, box: Sequence[float]) -> tuple[int, Box]:
        if not 0 <= image < len(photos):
            raise GmmexError(f"A box is on image {image}, but there are {len(photos)} images.")
        if len(box) != 4 or not all(map(math.isfinite, box)):
            raise GmmexError(f"A box must be four numbers, x0, y0, x1, y1, not {box}.")
        corners = boxes.spanning(*map(float, box))
        if not boxes.area(corners):
            raise GmmexError(f"The box {box} has no area.")
        return int(image), corners

    settings = (settings or Settings()).resolved()
    training = train_parts(
        photos,
        [Exemplar(*checked(image, box)) for image, box in exemplars],
        [Instance(*checked(image, box), *keypoints) for image, box, *keypoints in objects],
        settings,
        Progress(progress) if progress else Progress(),
        Watcher(),
    )
    return Model(tuple(training.parts.values()), category, settings)
