"""Placing keypoints with the pretrained network, in three steps.

A small first look at the object's box gives a rough pose at any angle. A second, closer look is turned and perhaps
mirrored so that this pose lies as the mean pose does. Its heat maps give the keypoints and their confidence. A cascade
of regressors on that crop's pixels then refines them.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gmmex_core.arrays import Arrays, checked
from gmmex_core.features.sampler import FeatureSampler
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints import cascade
from gmmex_core.keypoints.heat_maps import locate, read_filters
from gmmex_core.keypoints.looks import Look, PooledLooks, network_inputs
from gmmex_core.keypoints.poses import turn_upright

FIRST_SIDE, SECOND_SIDE = 12, 18  # patches across each look
CROP = 1.1  # times the box's diagonal, which changes less than its sides when the object turns
LEAST_HEIGHT = 1e-3  # added to a peak's height, so that it has a logarithm and a weight
CUES = 3


def look_at(box: Box, side: int, angle: float = 0.0, mirrored: bool = False) -> Look:
    """Return the look of `side` patches that holds the object in a box."""
    return Look(boxes.centre(box), CROP * math.hypot(*boxes.extent(box)) / side, side, angle, mirrored)


def confidence_cues(heights: np.ndarray, twins: np.ndarray) -> np.ndarray:
    """Return what a confidence is worked out from, as (keypoints, CUES), given the heights of the heat maps' peaks.

    The cues are the logarithm of the keypoint's height, how far that is below its twin's, and a constant.
    """
    logs = np.log(heights + LEAST_HEIGHT)
    return np.column_stack([logs, np.minimum(logs - logs[twins], 0), np.ones(len(logs))])


@dataclass(frozen=True, eq=False)
class PoseEstimator:
    """What a category's keypoints are placed with."""

    first_filters: np.ndarray  # for an object at any angle
    second_filters: np.ndarray  # for one that has been turned upright
    mean_pose: np.ndarray  # (keypoints, 2), which says what upright is
    can_mirror: bool  # an object's mirror image is a possible pose
    regressors: np.ndarray  # the cascade's
    confidence: np.ndarray  # (keypoints, CUES): the weights of a logistic function of `confidence_cues`

    @classmethod
    def read(cls, arrays: Arrays, keypoints: int) -> "PoseEstimator":
        """Make it from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        stages = len(cascade.CELL_SIZES)
        return cls(
            read_filters(arrays, "first_filters", keypoints),
            read_filters(arrays, "second_filters", keypoints),
            checked(arrays, "mean_pose", (keypoints, 2), -1e3, 1e3),
            bool(checked(arrays, "can_mirror", (1,), 0, 1)[0]),
            checked(arrays, "regressors", (stages, keypoints, cascade.FEATURES, 2), -1e3, 1e3),
            checked(arrays, "confidence", (keypoints, CUES), -1e3, 1e3),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Return it as the arrays of a model file."""
        return vars(self) | {"can_mirror": np.array([self.can_mirror], int)}

    def place(self, sampler: FeatureSampler, box: Box, twins: np.ndarray) -> np.ndarray:
        """Return the x, y and confidence of each keypoint of the object in a box: (keypoints, 3)."""
        look = self._upright_look(box, network_inputs(look_at(box, FIRST_SIDE).pixels(sampler)), twins)
        pixels = look.pixels(sampler)
        points, heights = locate(self.second_filters, network_inputs(pixels))
        return self._in_image(look, cascade.refine(self.regressors, cascade.brightness(pixels), points), heights, twins)

    def place_roughly(self, pooled: PooledLooks, box: Box, twins: np.ndarray) -> np.ndarray:
        """Do as `place` does, from the whole image's features and without the cascade."""
        look = self._upright_look(box, pooled.inputs(look_at(box, FIRST_SIDE)), twins)
        return self._in_image(look, *locate(self.second_filters, pooled.inputs(look)), twins)

    def _upright_look(self, box: Box, first_inputs: np.ndarray, twins: np.ndarray) -> Look:
        points, heights = locate(self.first_filters, first_inputs)
        turn = turn_upright(points, heights + LEAST_HEIGHT, self.mean_pose, twins, self.can_mirror)
        return look_at(box, SECOND_SIDE, *turn)

    def _in_image(self, look: Look, points: np.ndarray, heights: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """Return the second look's keypoints as rows of x, y and confidence in the image."""
        confidences = expit((confidence_cues(heights, twins) * self.confidence).sum(axis=1))
        return np.column_stack([look.in_image(points), confidences])[look.order(twins)]
