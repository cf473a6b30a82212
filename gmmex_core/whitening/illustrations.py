"""What whitening does to a patch, and the structure of the covariance that it undoes, as the slides show them."""

import numpy as np

from gmmex_core.features.hog.descriptor import CHANNELS, SIGNED, UNSIGNED
from gmmex_core.whitening.stationary_statistics import CellStatistics

COMPONENTS = 30
NEIGHBOURS = 4


def patch_views(features: np.ndarray, statistics: CellStatistics) -> dict[str, np.ndarray]:
    """A patch (rows, columns, channels) raw, centred, on the background's principal components, and whitened."""
    centred = (features - statistics.mean).reshape(-1)
    variances, axes = np.linalg.eigh(statistics.covariance((features.shape[0], features.shape[1])))
    along = centred @ axes
    views = {
        "raw": features,
        "centred": centred,
        "pca": axes[:, -COMPONENTS:] @ along[-COMPONENTS:],
        "whitened": axes @ (along / np.sqrt(variances)),
    }
    return {name: view.reshape(features.shape) for name, view in views.items()}


def neighbour_blocks(statistics: CellStatistics) -> dict[str, np.ndarray]:
    """The covariance and the precision between a cell's unsigned orientations and those of its neighbours.

    Each is (2, NEIGHBOURS + 1, orientations, orientations): to the right, then below, from the cell itself on.
    """
    side = NEIGHBOURS + 3  # a ring of cells round them, without which the precision would be that at an edge
    kept = np.flatnonzero(np.isin(np.arange(side * side * CHANNELS) % CHANNELS, SIGNED + np.arange(UNSIGNED)))
    covariance, steps = statistics.covariance((side, side))[np.ix_(kept, kept)], np.arange(1, NEIGHBOURS + 2)
    blocks = {}
    for name, matrix in (("covariance", covariance), ("precision", np.linalg.inv(covariance))):
        own = matrix.reshape((side, side, UNSIGNED) * 2)[1, 1].transpose(1, 2, 0, 3)
        blocks[name] = np.stack([own[1, steps], own[steps, 1]])
    return blocks
