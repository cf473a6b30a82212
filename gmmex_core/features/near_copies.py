"""Recognising near-copies: images that show the same scene, with nothing in it moved.

Frames of a still video and a photograph that was saved again are near-copies. A score on one says nothing about new
images if the model was trained on another. They may differ in noise, brightness, contrast, size and a slight shift.
Two photographs from a tripod are not near-copies if even one object has moved.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageFilter

SIDE = 64  # of a miniature, in pixels

_BLUR = 1.4  # in half pixels of a miniature: without it, fine texture changes with the slightest shift
_NEIGHBOURS = 4  # that each image is compared with closely
_COARSE_SIDE = 4
_MAX_COARSE_DISTANCE = 1.0  # between coarse grids, in units of each image's contrast
_MAX_SHIFT = 2  # pixels of a miniature, so 3% of the image
_BORDER = 2  # pixels that are not compared, since a shift brings in new things there
_MIN_CONTRAST = 2.0  # grey levels
# A pixel has changed if it differs by more than these together: grey levels, and a share of the gradient there.
_NOISE, _GRADIENT_SHARE = 4.0, 0.3
_MAX_CHANGED_PIXELS = 4  # such as a clock in a corner
_MAX_RESIDUAL = 0.25  # of the contrast


def miniature(image: Image.Image) -> np.ndarray:
    """Return an image in grey, squeezed to uint8 (SIDE, SIDE). Near-copies are recognised from these."""
    grey = image.convert("L").resize((2 * SIDE, 2 * SIDE), Image.Resampling.BILINEAR)
    return np.asarray(grey.filter(ImageFilter.GaussianBlur(_BLUR)).reduce(2))


def are_near_copies(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two miniatures agree everywhere, once they are aligned and given the same brightness and contrast."""
    margin = _BORDER + _MAX_SHIFT
    target = first[margin:-margin, margin:-margin].astype(np.float32)
    shifts = sliding_window_view(second[_BORDER:-_BORDER, _BORDER:-_BORDER].astype(np.float32), target.shape)
    shifts = shifts.reshape(-1, *target.shape)
    source = shifts[(shifts - target).var(axis=(1, 2)).argmin()]
    # What is left of the shift, and a slight zoom or turn, move each pixel so little that they add multiples of its
    # gradient, as in Lucas and Kanade's registration.
    down, across = np.gradient((source + target) / 2)
    y, x = np.indices(target.shape, np.float32) / SIDE - 0.5
    motions = [gradient * factor for gradient in (down, across) for factor in (1, x, y)]
    terms = np.stack([source, *motions]).reshape(-1, target.size)
    terms -= terms.mean(axis=1, keepdims=True)
    centred = (target - target.mean()).ravel()
    weights = np.linalg.solve(terms @ terms.T + np.eye(len(terms)), terms @ centred)
    residual = np.abs(centred - weights @ terms)
    allowed = _NOISE + _GRADIENT_SHARE * np.hypot(down, across).ravel()
    contrast = max(float(target.std()), _MIN_CONTRAST)
    return bool(
        abs(np.log(contrast / max(float(source.std()), _MIN_CONTRAST))) < np.log(2)
        and np.sqrt(np.mean(residual**2)) <= _MAX_RESIDUAL * contrast
        and np.count_nonzero(residual > allowed) <= _MAX_CHANGED_PIXELS
    )


def near_copy_groups(miniatures: Sequence[np.ndarray]) -> list[int]:
    """Return, for each image, the index of the first in its group. A chain of near-copies is one group."""
    if not miniatures:
        return []
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    groups = DisjointSet(range(len(miniatures)))
    identical: dict[bytes, int] = {}
    for index, pixels in enumerate(miniatures):
        groups.merge(index, identical.setdefault(pixels.tobytes(), index))
    indices = list(identical.values())
    distinct = [miniatures[index] for index in indices]
    for place, neighbours in enumerate(_nearest(distinct, distinct, _NEIGHBOURS + 1)):
        # The image before it is compared too: it joins bursts whose frames are each other's nearest neighbours.
        for other in (*neighbours, max(place - 1, 0)):
            pair = indices[place], indices[other]
            if not groups.connected(*pair) and are_near_copies(distinct[place], distinct[other]):
                groups.merge(*pair)
    firsts: dict[int, int] = {}
    return [firsts.setdefault(groups[index], index) for index in range(len(miniatures))]


def have_near_copies(miniatures: Sequence[np.ndarray], references: Sequence[np.ndarray]) -> list[bool]:
    """Return, for each image, whether one of the references is a near-copy of it."""
    if not references:
        return [False] * len(miniatures)
    return [
        any(are_near_copies(pixels, references[other]) for other in neighbours)
        for pixels, neighbours in zip(miniatures, _nearest(miniatures, references, _NEIGHBOURS), strict=True)
    ]


def _nearest(miniatures: Sequence[np.ndarray], references: Sequence[np.ndarray], count: int) -> Iterator[list[int]]:
    """Yield, for each image, the indices of up to `count` references that are most like it on a coarse grid."""
    from scipy.spatial import KDTree

    tree = KDTree(_coarse_grids(references))
    _, found = tree.query(_coarse_grids(miniatures), count, distance_upper_bound=_MAX_COARSE_DISTANCE)
    for row in found.tolist():
        yield [index for index in row if index < len(references)]


def _coarse_grids(miniatures: Sequence[np.ndarray]) -> np.ndarray:
    """Return (images, cells): the mean of each cell, less the image's mean and divided by its contrast."""
    grids = np.empty((len(miniatures), _COARSE_SIDE**2))
    for grid, pixels in zip(grids, miniatures, strict=True):
        cells = pixels.reshape(_COARSE_SIDE, -1, _COARSE_SIDE, SIDE // _COARSE_SIDE).mean(axis=(1, 3))
        grid[:] = (cells.ravel() - cells.mean()) / max(pixels.std(), _MIN_CONTRAST)
    return grids
