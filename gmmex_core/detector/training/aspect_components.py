"""A category's objects of one aspect ratio: their features, mirrored to face the same way, and their clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.detector.training.clusters import Aspect, cluster_by_appearance, mirror_to_align
from gmmex_core.features.box_features import describe_boxes
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Shape
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.whitener import Whitener

RIDGE = 0.04  # beyond a part's: a template has more numbers to learn, from fewer examples


@dataclass(frozen=True, eq=False)
class AspectComponent:
    """The objects of one aspect ratio, described on one grid. Windows are flattened to d numbers."""

    shape: Shape
    area: float  # of a box, in cells
    objects: np.ndarray  # of MATCH
    deltas: np.ndarray  # (objects, d): features less the background's mean
    clusters: Sequence[np.ndarray]  # indices into `objects`, each with its medoid first
    feature_map: FeatureMap
    whitener: Whitener
    ratio: float | None = None  # of a box's width to its height, if the objects were rotated to be described

    def extent(self, members: np.ndarray) -> tuple[float, float]:
        """Return the width and height, in cells, of a box with the median proportions of these objects."""
        x0, y0, x1, y1 = self.objects["box"][members].T
        ratio = self.ratio or math.exp(np.clip(np.median(np.log((x1 - x0) / (y1 - y0))), -4, 4))
        return math.sqrt(self.area * ratio), math.sqrt(self.area / ratio)


def make_component(
    photos: Sequence[Photo], objects: np.ndarray, aspect: Aspect, background: Background, progress: Progress
) -> AspectComponent:
    """Describe, mirror and cluster those of a category's `objects` (of MATCH) that belong to one aspect."""
    objects = objects[aspect.indices]
    feature_map = background.feature_map
    whitener = background.whitener(aspect.shape, RIDGE)
    cells = np.empty((len(objects), *aspect.shape, feature_map.channels), np.float32)
    cell_sides = box_sizes(objects["box"]) / math.sqrt(aspect.area)
    for rows, features in describe_boxes(feature_map, photos, objects, cell_sides, aspect.shape, progress):
        cells[rows] = features
    # These are (side, objects, d), where side 1 is mirrored.
    deltas = np.stack([cells, feature_map.mirror(cells)]).reshape(2, len(objects), -1) - whitener.mean
    whitened = np.stack([whitener.whiten(side) for side in deltas])
    objects["mirrored"] = mirror_to_align(*whitened)
    aligned = objects["mirrored"].astype(int), np.arange(len(objects))
    clusters = cluster_by_appearance(whitened[aligned])
    return AspectComponent(aspect.shape, aspect.area, objects, deltas[aligned], clusters, feature_map, whitener)
