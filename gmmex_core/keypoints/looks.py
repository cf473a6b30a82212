"""Square crops of an object at any angle, and what the keypoint filters see of each of their patches."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.patch_maps import PatchMap
from gmmex_core.features.pretrained.pooling import box_means, integral_image
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.features.sampler import FeatureSampler, Grid

PATCH_PIXELS = 14
_FREQUENCIES = 3  # of the cosines, each way, that tell a filter where in the crop a patch lies
INPUTS = 2 * CHANNELS + _FREQUENCIES**2


class Look(NamedTuple):
    """A square crop of an image, rotated anticlockwise by `angle` degrees and then perhaps mirrored."""

    centre: tuple[float, float]
    patch: float  # a patch's side, in the image's pixels
    side: int  # in patches
    angle: float = 0.0
    mirrored: bool = False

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

    def order(self, twins: np.ndarray) -> np.ndarray:
        """Return the indices that take the image's keypoints to the crop's, or back. A mirror swaps left and right."""
        return twins if self.mirrored else np.arange(len(twins))

    def pixels(self, sampler: FeatureSampler) -> np.ndarray:
        """Return the crop as uint8 RGB, with `PATCH_PIXELS` across a patch."""
        grid = Grid.centred(self.centre, self.patch, (self.side, self.side))
        packed = sampler.pixels(grid, PATCH_PIXELS, 0, self.angle)
        return packed.view(np.uint8).reshape(*packed.shape, 4)[:, :: -1 if self.mirrored else 1, :3]


@cache
def patch_centres(side: int) -> np.ndarray:
    """Return the x and y of a crop's patches, in patches from its middle: (side², 2)."""
    return np.indices((side, side))[::-1].reshape(2, -1).T + 0.5 - side / 2


@cache
def patch_positions(side: int) -> np.ndarray:
    """Return the inputs that say where each patch lies in a crop: (side², 9)."""
    across, down = np.cos(np.pi * (patch_centres(side).T[..., None] / side + 0.5) * np.arange(_FREQUENCIES))
    return 3 * (across[:, :, None] * down[:, None]).reshape(side**2, -1)


def patch_inputs(vectors: np.ndarray) -> np.ndarray:
    """Return each patch's features, its neighbourhood's, and its position, as float32 (side², INPUTS)."""
    around = uniform_filter(vectors, (3, 3, 1), mode="nearest")
    columns = vectors.reshape(-1, CHANNELS), around.reshape(-1, CHANNELS), patch_positions(len(vectors))
    return np.hstack(columns).astype(np.float32)


def stored_inputs(stored: np.ndarray) -> np.ndarray:
    """Return `patch_inputs` for features as they are stored."""
    return patch_inputs(PatchMap(stored, (0, 0, 1, 1)).vectors)


def network_inputs(pixels: np.ndarray) -> np.ndarray:
    """Run the network on a crop's pixels, and return `patch_inputs`."""
    return stored_inputs(patch_maps.describe_pixels(pixels))


class PooledLooks:
    """Gives rough inputs for any look, from the whole image's features. The network is not run again."""

    def __init__(self, patch_map: PatchMap) -> None:
        self._map, self._sums = patch_map, integral_image(patch_map.vectors)

    def inputs(self, look: Look) -> np.ndarray:
        """Return `patch_inputs` for the mean features under each of a look's patches."""
        centres = look.in_image(patch_centres(look.side))
        patches = self._map.in_patches(np.hstack([centres - look.patch / 2, centres + look.patch / 2]))
        return patch_inputs(box_means(self._sums, patches).reshape(look.side, look.side, -1))
