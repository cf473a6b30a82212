"""A filter's picture: the grey patch that it responds to, by Eq. 3 or as the mean of its positives."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core.features.image_code import PICTURE_CELL, decode
from gmmex_core.features.photo import Photo
from gmmex_core.features.raster import grey
from gmmex_core.features.sampler import Grid
from gmmex_core.features.template import Shape
from gmmex_core.geometry import boxes
from gmmex_core.runtime.parallel import thread_map

_FEWEST_AVERAGED, _MOST_AVERAGED = 4, 20  # positives


def filter_picture(code_covariance: np.ndarray, weights: np.ndarray, distance: float, shape: Shape) -> np.ndarray:
    """Return the decoded image code r̂ = D Σʳˣw, for flattened weights w and the exemplar's Mahalanobis distance D.

    It is float32 (8 rows, 8 columns), in grey levels about zero on a scale where a patch has an RMS of one.
    """
    code = (distance * (code_covariance @ weights)).reshape(shape[0] * PICTURE_CELL // 2, shape[1] * PICTURE_CELL // 2)
    return decode(code).astype(np.float32)


def mean_pictures(photos: Sequence[Photo], positives: Sequence[np.ndarray], shape: Shape) -> dict[int, np.ndarray]:
    """Return the mean grey patch of each part's first positives, by the part's index, on the scale of `filter_picture`.

    This is the picture for features from which pixels do not follow linearly, where Eq. 3 gives only a blur.
    `positives` has each part's array of MATCH, best first. A part with few is left out, so that a model file never
    holds a crop of an image.
    """
    averaged = {
        part: matches[:_MOST_AVERAGED] for part, matches in enumerate(positives) if len(matches) >= _FEWEST_AVERAGED
    }
    by_image: dict[int, list[tuple[int, np.void]]] = {}
    for part, matches in averaged.items():
        for match in matches:
            by_image.setdefault(int(match["image"]), []).append((part, match))

    def patches_in(image: int) -> list[tuple[int, np.ndarray]]:
        raster = photos[image].raster()
        patches = []
        for part, match in by_image[image]:
            box = tuple(match["box"].tolist())
            grid = Grid.centred(boxes.centre(box), boxes.size(box) / math.sqrt(math.prod(shape)), shape)
            patch = grey(raster.resample(grid.box, shape[1] * PICTURE_CELL, shape[0] * PICTURE_CELL))
            patch = (patch - patch.mean()) / (patch.std() + 1)
            patches.append((part, patch[:, ::-1] if match["mirrored"] else patch))
        return patches

    pictures = {part: np.zeros(np.multiply(shape, PICTURE_CELL), np.float32) for part in averaged}
    for patches in thread_map(patches_in, by_image):
        for part, patch in patches:
            pictures[part] += patch / len(averaged[part])
    return pictures
