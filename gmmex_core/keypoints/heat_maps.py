"""Placing keypoints by linear filters on the pretrained network's features of an object's crop.

Each keypoint has one filter that gives its heat map, and two that give each patch's offset to it. The patches round
the heat map's peak vote with their offsets, which places the keypoint more finely than a patch. The object is looked at
more than once, mirrored and, if it has no upright, rotated.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import expit

from gmmex_core.arrays import Arrays, checked
from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.patch_maps import PatchMap
from gmmex_core.features.pretrained.pooling import box_means, integral_image
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.features.pretrained.weights import SHA256
from gmmex_core.features.sampler import FeatureSampler, Grid
from gmmex_core.finding.scanner_arrays import check_network
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

SIDE = 20  # patches across a crop
CENTRES = np.indices((SIDE, SIDE))[::-1].reshape(2, -1).T + 0.5 - SIDE / 2  # (patches, 2), from the crop's middle
_POSITIONS = np.column_stack(
    [
        np.cos(np.pi * (CENTRES[:, 0] / SIDE + 0.5) * i) * np.cos(np.pi * (CENTRES[:, 1] / SIDE + 0.5) * j)
        for i in range(3)
        for j in range(3)
    ]
)
INPUTS = 2 * CHANNELS + _POSITIONS.shape[1]
_CROP = 1.3  # times the box's longer side
_VOTE_RADIUS = 1.5  # patches


class Look(NamedTuple):
    """A square crop of an image, rotated anticlockwise by `angle` degrees and then perhaps mirrored."""

    centre: tuple[float, float]
    patch: float  # a patch's side, in the image's pixels
    angle: float = 0.0
    mirrored: bool = False

    @classmethod
    def at(cls, box: Box) -> "Look":
        return cls(boxes.centre(box), _CROP * max(boxes.extent(box)) / SIDE)

    @property
    def _axes(self) -> np.ndarray:
        """The crop's x and y axes in the image, as rows."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return np.array([[cos, sin], [-sin, cos]]) * [[-1 if self.mirrored else 1], [1]]

    def in_image(self, points: np.ndarray) -> np.ndarray:
        """Convert points (..., 2) from patches about the crop's middle to the image's pixels."""
        return self.centre + self.patch * points @ self._axes

    def in_crop(self, points: np.ndarray) -> np.ndarray:
        """Convert points (..., 2) from the image's pixels to patches about the crop's middle."""
        return (points - self.centre) @ self._axes.T / self.patch

    def features(self, sampler: FeatureSampler) -> np.ndarray:
        """Run the network on the crop, and return its features as stored: uint8 (SIDE, SIDE, CHANNELS)."""
        packed = sampler.pixels(Grid.centred(self.centre, self.patch, (SIDE, SIDE)), 14, 0, self.angle)
        image = packed.view(np.uint8).reshape(*packed.shape, 4)[:, :: -1 if self.mirrored else 1, :3]
        return patch_maps.describe_pixels(image)


def patch_inputs(vectors: np.ndarray) -> np.ndarray:
    """Return what the filters see of each patch of a crop: its features, its neighbourhood's, and its position."""
    around = uniform_filter(vectors, (3, 3, 1), mode="nearest")
    return np.hstack([vectors.reshape(-1, CHANNELS), around.reshape(-1, CHANNELS), 3 * _POSITIONS]).astype(np.float32)


def stored_inputs(stored: np.ndarray) -> np.ndarray:
    """Return `patch_inputs` for features as they are stored."""
    return patch_inputs(PatchMap(stored, (0, 0, 1, 1)).vectors)


def vote(
    filters: np.ndarray, looks: Sequence[Look], inputs: Sequence[np.ndarray], twins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each keypoint's place (keypoints, 2) in the image, and the height of its heat map's peak."""
    heats, centres, votes = [], [], []
    for look, patches in zip(looks, inputs, strict=True):
        responses = (patches @ filters.reshape(INPUTS, -1)).reshape(len(patches), -1, 3)
        responses = responses[:, twins] if look.mirrored else responses
        heats.append(responses[..., 0])
        centres.append(look.in_image(CENTRES))
        votes.append(look.in_image(CENTRES[:, None] + np.clip(responses[..., 1:], -2, 2)))
    heat, centre, every_vote = np.concatenate(heats).clip(0), np.concatenate(centres), np.concatenate(votes)
    distances = np.linalg.norm(looks[0].in_image(CENTRES)[:, None] - centre, axis=2) / looks[0].patch
    nearness = np.exp(-(distances**2) / 2 / 0.7**2)
    smoothed = (nearness / (nearness.sum(axis=1, keepdims=True) + 1e-9)) @ heat
    peaks = smoothed.argmax(axis=0)
    weights = heat**2 * np.exp(-((distances[peaks].T / _VOTE_RADIUS) ** 2) / 2) + 1e-12
    return (weights[..., None] * every_vote).sum(axis=0) / weights.sum(axis=0)[:, None], smoothed.max(axis=0)


@dataclass(frozen=True, eq=False)
class HeatMapFilters:
    """A category's keypoint filters."""

    filters: np.ndarray  # float32 (INPUTS, keypoints, 3): the heat, and the offset's x and y in patches
    sigmoid: np.ndarray  # the slope and the intercept that turn the logarithm of a peak's height into a confidence
    any_angle: bool  # its objects have no upright
    can_mirror: bool  # their mirror images are possible poses

    @classmethod
    def read(cls, arrays: Arrays, keypoints: int) -> "HeatMapFilters":
        """Make them from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        check_network(arrays)
        filters = checked(arrays, "filters", (INPUTS, keypoints, 3), -1e3, 1e3).astype(np.float32)
        return cls(
            filters,
            checked(arrays, "sigmoid", (2,), -1e3, 1e3),
            *(bool(flag) for flag in checked(arrays, "symmetries", (2,), 0, 1)),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Return them as the arrays of a model file."""
        names = {"features": np.array(patch_maps.KEY), "weights_sha256": np.array(SHA256)}
        return names | {
            "filters": self.filters,
            "sigmoid": self.sigmoid,
            "symmetries": np.array([self.any_angle, self.can_mirror], int),
        }

    def place(self, sampler: FeatureSampler, box: Box, twins: np.ndarray) -> np.ndarray:
        """Return the x, y and confidence of each keypoint of the object in a box: (keypoints, 3)."""
        plain = Look.at(box)
        looks = [plain, plain._replace(centre=tuple(np.add(plain.centre, plain.patch / 2)), mirrored=self.can_mirror)]
        if self.any_angle:
            looks += [plain._replace(angle=120), plain._replace(angle=240, mirrored=self.can_mirror)]
        return self._placed(looks, [stored_inputs(look.features(sampler)) for look in looks], twins)

    def place_roughly(self, patch_map: PatchMap, found: Sequence[Box], twins: np.ndarray) -> list[np.ndarray]:
        """Do as `place` does for many boxes, from the whole image's features. The network is not run again."""
        sums, placed = integral_image(patch_map.vectors), []
        for look in map(Look.at, found):
            centres = look.in_image(CENTRES)
            vectors = box_means(
                sums, patch_map.in_patches(np.hstack([centres - look.patch / 2, centres + look.patch / 2]))
            )
            placed.append(self._placed([look], [patch_inputs(vectors.reshape(SIDE, SIDE, -1))], twins))
        return placed

    def _placed(self, looks: Sequence[Look], inputs: Sequence[np.ndarray], twins: np.ndarray) -> np.ndarray:
        points, heights = vote(self.filters, looks, inputs, twins)
        return np.column_stack([points, expit(self.sigmoid[0] * np.log(heights + 1e-3) + self.sigmoid[1])])
