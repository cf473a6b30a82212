"""A category's objects as features, grouped by aspect, turned to face alike, and clustered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from gmmex_core.detection.suppression import sizes
from gmmex_core.features.hog import mirror
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Shape
from gmmex_core.learning.objects.clusters import Aspect, clusters_of, facings
from gmmex_core.learning.objects.crops import describe_boxes
from gmmex_core.progress import Progress
from gmmex_core.statistics.background import Background

_RIDGE = 0.04  # beyond a part's: a template has more numbers to learn, from fewer examples


@dataclass(frozen=True, eq=False)
class View:
    """The objects of one aspect."""

    shape: Shape
    area: float  # of a box, in cells
    objects: np.ndarray  # of MATCH
    deltas: np.ndarray  # (objects, d): features less the background's mean
    clusters: Sequence[np.ndarray]
    mean: np.ndarray
    covariance: np.ndarray
    factor: np.ndarray  # Cholesky's, of the covariance with more ridge

    def lda(self, deltas: np.ndarray) -> np.ndarray:
        return scipy.linalg.cho_solve((self.factor, True), deltas.T, check_finite=False).T

    def standardised(self, weights: np.ndarray) -> np.ndarray:
        """Filters (..., d) scaled to score in background standard deviations."""
        deviations = np.sqrt(np.vecdot(weights @ self.covariance, weights))
        return (weights / np.maximum(deviations, 1e-12)[..., None]).astype(np.float32)

    def extent(self, members: np.ndarray) -> tuple[float, float]:
        """The width and height, in cells, of a box with these objects' usual proportions."""
        x0, y0, x1, y1 = self.objects["box"][members].T
        ratio = math.exp(np.clip(np.median(np.log((x1 - x0) / (y1 - y0))), -4, 4))
        return math.sqrt(self.area * ratio), math.sqrt(self.area / ratio)


def view_of(
    photos: Sequence[Photo], objects: np.ndarray, aspect: Aspect, background: Background, progress: Progress
) -> View:
    objects, shape = objects[aspect.indices], aspect.shape
    mean, covariance = background.mean(shape), background.cells.covariance(shape)
    factor = scipy.linalg.cholesky(covariance + _RIDGE * np.eye(len(mean), dtype=np.float32), lower=True)
    cells = np.empty((len(objects), *shape, len(background.cells.mean)), np.float32)
    for rows, features in describe_boxes(
        photos, objects, sizes(objects["box"]) / math.sqrt(aspect.area), shape, progress
    ):
        cells[rows] = features
    deltas = np.stack([cells, mirror(cells)]).reshape(2, len(objects), -1) - mean
    whitened = np.stack([scipy.linalg.solve_triangular(factor, side.T, lower=True).T for side in deltas])
    objects["mirrored"] = facings(*whitened)
    chosen = objects["mirrored"].astype(int), np.arange(len(objects))
    return View(shape, aspect.area, objects, deltas[chosen], clusters_of(whitened[chosen]), mean, covariance, factor)
