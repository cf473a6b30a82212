"""The percentage of correct keypoints (PCK): the share of visible keypoints that are placed near enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.geometry import boxes
from gmmex_core.keypoints.locator import CORRECT_WITHIN, PlacedKeypoint
from gmmex_core.labels import Instance, keypoint_names


@dataclass(frozen=True)
class KeypointErrors:
    """How far each object's placed keypoints lie from its labelled ones."""

    names: tuple[str, ...]
    errors: np.ndarray  # (objects, keypoints), as shares of the box's longer side; NaN where not visible

    @classmethod
    def of(cls, placed: Sequence[Mapping[str, PlacedKeypoint]], instances: Sequence[Instance]) -> "KeypointErrors":
        """Measure each object's placed keypoints. A visible one that was not placed at all is infinitely wrong."""
        names = keypoint_names(instances)
        errors = np.full((len(instances), len(names)), np.nan)
        for row, found, instance in zip(errors, placed, instances, strict=True):
            for name, point in instance.keypoints.items():
                distance = math.dist(point, (found[name].x, found[name].y)) if name in found else math.inf
                row[names.index(name)] = distance / max(boxes.extent(instance.box))
        return cls(names, errors)

    def pck(self, threshold: float = CORRECT_WITHIN, axis: int | None = None) -> np.ndarray:
        """Return the PCK in percent: overall, or with axis 0 for each keypoint, or with 1 for each object."""
        correct = (self.errors <= threshold).sum(axis)
        visible = (~np.isnan(self.errors)).sum(axis)
        return np.asarray(100 * correct / np.maximum(visible, 1))
