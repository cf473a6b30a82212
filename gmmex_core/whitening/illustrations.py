"""Arrays for pictures of what whitening does to a patch, and of the covariance that it undoes."""

import numpy as np

from gmmex_core.features.hog.descriptor import SIGNED, UNSIGNED
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.whitening.stationary_statistics import CellStatistics

COMPONENTS = 30
NEIGHBOURS = 4


def patch_views(features: np.ndarray, statistics: CellStatistics) -> dict[str, np.ndarray]:
    """Return a patch (rows, columns, channels) raw, centred, on the background's principal components, and whitened."""
    centred = (features - statistics.mean).reshape(-1)
    variances, axes = np.linalg.eigh(statistics.covariance((features.shape[0], features.shape[1])))
    coordinates = centred @ axes
    views = {
        "raw": features,
        "centred": centred,
        "pca": axes[:, -COMPONENTS:] @ coordinates[-COMPONENTS:],
        "whitened": axes @ (coordinates / np.sqrt(variances)),
    }
    return {name: view.reshape(features.shape) for name, view in views.items()}


def neighbour_blocks(statistics: CellStatistics) -> dict[str, np.ndarray]:
    """Return the covariance and the precision between nine channels of a cell and those of its neighbours.

    The channels are HOG's unsigned orientations, or the first of any other features. Each array is
    (2, NEIGHBOURS + 1, channels, channels): to the right, then below, from the cell itself on.
    """
    side = NEIGHBOURS + 3  # a ring of cells round them, without which the precision would be that at an edge
    first = SIGNED if statistics.feature_map == HOG else 0
    shown = np.arange(side * side * len(statistics.mean)).reshape(side * side, -1)[:, first : first + UNSIGNED]
    covariance = statistics.covariance((side, side))[np.ix_(shown.ravel(), shown.ravel())]
    steps = np.arange(1, NEIGHBOURS + 2)
    blocks = {}
    for name, matrix in (("covariance", covariance), ("precision", np.linalg.inv(covariance))):
        with_cell = matrix.reshape((side, side, shown.shape[1]) * 2)[1, 1].transpose(1, 2, 0, 3)
        blocks[name] = np.stack([with_cell[1, steps], with_cell[steps, 1]])
    return blocks
