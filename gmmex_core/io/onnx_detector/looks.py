"""Square crops of an object at any angle in the graph, and what the keypoint filters see of them."""

import math
from typing import NamedTuple

import numpy as np

from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.io.onnx_detector.geometry import grid_points, interpolate
from gmmex_core.io.onnx_detector.patch_maps import GraphPatchMap, box_means
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.tracing.symbol import Tensor, symbol
from gmmex_core.keypoints.heat_maps import MAX_OFFSET
from gmmex_core.keypoints.looks import INPUTS, PATCH_PIXELS, patch_centres, patch_positions


class GraphLook(NamedTuple):
    """A square crop of the image, rotated and then perhaps mirrored, as a `Look` is."""

    centre: Tensor
    patch: Tensor  # a patch's side, in the image's pixels
    side: int  # in patches
    direction: Tensor = None  # the cosine and the sine of its angle, if it is rotated
    mirrored: Tensor = False

    @property
    def _axes(self) -> Tensor:
        """The crop's x and y axes in the image, as rows."""
        across = symbol((1.0, 0.0) if self.direction is None else self.direction)
        return np.stack([across * np.where(self.mirrored, -1, 1), across[::-1] * [-1, 1]])

    def in_image(self, points: Tensor) -> Tensor:
        """Convert points (..., 2) from patches about the crop's middle to the image's pixels."""
        return self.centre + self.patch * points @ self._axes

    def order(self, twins: np.ndarray) -> Tensor:
        """Return the indices that take the crop's keypoints to the image's."""
        return np.where(self.mirrored, twins, np.arange(len(twins)))

    def pixels(self, photo: GraphPhoto) -> Tensor:
        """Return the crop as uint8 (3, height, width). A rotated one is interpolated from a larger, upright crop."""
        width = self.side * PATCH_PIXELS
        cut = width if self.direction is None else 2 * math.ceil(math.hypot(width, width) / 2 + 2)
        half = cut / 2 * self.patch / PATCH_PIXELS
        upright = photo.resample(np.concatenate([self.centre - half, self.centre + half]), cut, cut)
        if self.direction is None:
            return upright[..., :: -1 if self.mirrored else 1]
        offsets = np.arange(width) - (width - 1) / 2
        places = grid_points(offsets, offsets) @ self._axes + (cut - 1) / 2
        return interpolate(upright.astype(float), places, "bicubic").clip(0, 255).astype(np.uint8).transpose(2, 0, 1)

    def pooled(self, patch_map: GraphPatchMap) -> Tensor:
        """Return the mean features (side, side, CHANNELS) under its patches, in a map of the whole image."""
        centres = self.in_image(patch_centres(self.side))
        patches = patch_map.in_patches(np.hstack([centres - self.patch / 2, centres + self.patch / 2]))
        return box_means(patch_map.sums, patches).reshape(self.side, self.side, CHANNELS)

    def responses(self, filters: np.ndarray, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return each patch's heat (patches, keypoints) and its votes in the crop, given the crop's features."""
        framed = np.pad(vectors, [(1, 1), (1, 1), (0, 0)], mode="edge")
        around = np.stack([framed[y : y + self.side, x : x + self.side] for y, x in np.ndindex(3, 3)]).mean(axis=0)
        inputs = np.hstack([vectors.reshape(-1, CHANNELS), around.reshape(-1, CHANNELS), patch_positions(self.side)])
        outputs = (inputs @ filters.reshape(INPUTS, -1)).reshape(self.side**2, -1, 3)
        return outputs[..., 0].clip(0), patch_centres(self.side)[:, None] + outputs[..., 1:].clip(
            -MAX_OFFSET, MAX_OFFSET
        )
