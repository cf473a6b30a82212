"""PCK: the share of visible keypoints that are placed near enough."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.geometry import boxes
from gmmex_core.keypoints.locator import CORRECT_WITHIN, PlacedKeypoint
from gmmex_core.labels import Instance, keypoint_names


@dataclass(frozen=True)
class KeypointErrors:
    names: tuple[str, ...]
    errors: np.ndarray  # (objects, keypoints), as shares of the box's longer side; NaN where not visible

    @classmethod
    def of(cls, placed: Sequence[Mapping[str, PlacedKeypoint]], instances: Sequence[Instance]) -> "KeypointErrors":
        """A visible keypoint that was not placed at all is infinitely wrong."""
        names = keypoint_names(instances)
        errors = np.full((len(instances), len(names)), np.nan)
        for row, found, instance in zip(errors, placed, instances, strict=True):
            for name, point in instance.keypoints.items():
                distance = math.dist(point, (found[name].x, found[name].y)) if name in found else math.inf
                row[names.index(name)] = distance / max(boxes.extent(instance.box))
        return cls(names, errors)

    def pck(self, threshold: float = CORRECT_WITHIN, axis: int | None = None) -> np.ndarray:
        """In percent: overall, or with axis 0 for each keypoint, or with 1 for each object."""
        return np.asarray(
            100 * (self.errors <= threshold).sum(axis) / np.maximum((~np.isnan(self.errors)).sum(axis), 1)
        )
