"""The keypoint filters of models in format 3: one set, whose votes are averaged over fixed looks at the object.

They are read and applied, and no longer trained. `PoseEstimator` has taken their place.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gmmex_core.arrays import Arrays, checked
from gmmex_core.features.sampler import FeatureSampler
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.heat_maps import read_filters, responses, vote
from gmmex_core.keypoints.looks import Look, PooledLooks, network_inputs, patch_centres

SIDE = 20  # patches across a crop
CROP = 1.3  # times the box's longer side
BLUR, VOTE_RADIUS = 0.7, 1.5  # in patches


@dataclass(frozen=True, eq=False)
class AveragedLooks:
    """A category's keypoint filters, for two looks at an object, or four if it has no upright."""

    filters: np.ndarray
    sigmoid: np.ndarray  # the slope and the intercept that turn the logarithm of a peak's height into a confidence
    any_angle: bool  # its objects have no upright
    can_mirror: bool  # their mirror images are possible poses

    @classmethod
    def read(cls, arrays: Arrays, keypoints: int) -> "AveragedLooks":
        """Make them from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        return cls(
            read_filters(arrays, "filters", keypoints),
            checked(arrays, "sigmoid", (2,), -1e3, 1e3),
            *(bool(flag) for flag in checked(arrays, "symmetries", (2,), 0, 1)),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Return them as the arrays of a model file."""
        symmetries = np.array([self.any_angle, self.can_mirror], int)
        return {"filters": self.filters, "sigmoid": self.sigmoid, "symmetries": symmetries}

    def place(self, sampler: FeatureSampler, box: Box, twins: np.ndarray) -> np.ndarray:
        """Return the x, y and confidence of each keypoint of the object in a box: (keypoints, 3)."""
        plain = _look_at(box)
        looks = [plain, plain._replace(centre=tuple(np.add(plain.centre, plain.patch / 2)), mirrored=self.can_mirror)]
        if self.any_angle:
            looks += [plain._replace(angle=120), plain._replace(angle=240, mirrored=self.can_mirror)]
        return self._placed(looks, [network_inputs(look.pixels(sampler)) for look in looks], twins)

    def place_roughly(self, pooled: PooledLooks, box: Box, twins: np.ndarray) -> np.ndarray:
        """Do as `place` does, from the whole image's features."""
        look = _look_at(box)
        return self._placed([look], [pooled.inputs(look)], twins)

    def _placed(self, looks: Sequence[Look], inputs: Sequence[np.ndarray], twins: np.ndarray) -> np.ndarray:
        grid, heats, centres, votes = patch_centres(SIDE), [], [], []
        for look, patches in zip(looks, inputs, strict=True):
            heat, targets = responses(self.filters, patches)
            heats.append(heat[:, look.order(twins)])
            centres.append(look.in_image(grid))
            votes.append(look.in_image(targets[:, look.order(twins)]))
        distances = np.linalg.norm(centres[0][:, None] - np.concatenate(centres), axis=2) / looks[0].patch
        points, heights = vote(np.concatenate(heats), np.concatenate(votes), distances, BLUR, VOTE_RADIUS)
        return np.column_stack([points, expit(self.sigmoid[0] * np.log(heights + 1e-3) + self.sigmoid[1])])


def _look_at(box: Box) -> Look:
    return Look(boxes.centre(box), CROP * max(boxes.extent(box)) / SIDE, SIDE)
