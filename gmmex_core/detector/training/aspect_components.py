"""A category's objects as features, grouped by aspect, turned to face alike, and clustered."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.detector.training.clusters import Aspect, clusters_of, facings
from gmmex_core.features.box_features import describe_boxes
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Shape
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.whitener import Whitener

_RIDGE = 0.04  # beyond a part's: a template has more numbers to learn, from fewer examples


@dataclass(frozen=True, eq=False)
class AspectComponent:
    """The objects of one aspect."""

    shape: Shape
    area: float  # of a box, in cells
    objects: np.ndarray  # of MATCH
    deltas: np.ndarray  # (objects, d): features less the background's mean
    clusters: Sequence[np.ndarray]
    feature_map: FeatureMap
    whitener: Whitener

    def extent(self, members: np.ndarray) -> tuple[float, float]:
        """The width and height, in cells, of a box with these objects' usual proportions."""
        x0, y0, x1, y1 = self.objects["box"][members].T
        ratio = math.exp(np.clip(np.median(np.log((x1 - x0) / (y1 - y0))), -4, 4))
        return math.sqrt(self.area * ratio), math.sqrt(self.area / ratio)


def make_component(
    photos: Sequence[Photo], objects: np.ndarray, aspect: Aspect, background: Background, progress: Progress
) -> AspectComponent:
    objects, shape = objects[aspect.indices], aspect.shape
    feature_map, whitener = background.feature_map, background.whitener(shape, _RIDGE)
    cells = np.empty((len(objects), *shape, feature_map.channels), np.float32)
    cell_sides = box_sizes(objects["box"]) / math.sqrt(aspect.area)
    for rows, features in describe_boxes(feature_map, photos, objects, cell_sides, shape, progress):
        cells[rows] = features
    deltas = np.stack([cells, feature_map.mirror(cells)]).reshape(2, len(objects), -1) - whitener.mean
    whitened = np.stack([whitener.whiten(side) for side in deltas])
    objects["mirrored"] = facings(*whitened)
    chosen = objects["mirrored"].astype(int), np.arange(len(objects))
    clusters = clusters_of(whitened[chosen])
    return AspectComponent(shape, aspect.area, objects, deltas[chosen], clusters, feature_map, whitener)
