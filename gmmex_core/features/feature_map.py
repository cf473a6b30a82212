"""What the engine needs to know about a kind of features.

A feature map gives a vector for each cell of a grid. Everything else, from whitening to the solver, works on any of
them. To add one, subclass `FeatureMap`, or `LocalFeatureMap` if a cell depends only on nearby pixels, and pass an
instance to `registry.register_feature_map`.

The sizes at which images are searched are the same for every feature map: see `pyramid.py`.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gmmex_core.features.sampler import FeatureSampler, PixelSampler

if TYPE_CHECKING:
    from gmmex_core.features.photo import Photo


class FeatureMap(ABC):
    """A kind of dense features: a vector for each cell of a grid over an image.

    Subclass it, set the attributes, implement `sampler`, and pass an instance to `register_feature_map`. If a cell
    depends only on nearby pixels, `LocalFeatureMap` needs less.

    Attributes
    ----------
    key : str
        Names the features in caches and model files. It must change whenever their values do.
    channels : int
        The length of a cell's vector.
    stride : int
        The side of a cell in pixels, when the image is not resized. An image is enlarged at most twice to search it.
    quantum : float
        Features are stored as bytes, in steps of this. They must lie between 0 and 255 steps.
    mirror_order : ndarray of int, shape (channels,)
        The channel that each one becomes when the image is flipped left to right.
    background_file : Path or None
        Generic background statistics. With None, they are estimated from scikit-image's sample photographs.
    needs_network : bool
        Whether the features take the pretrained network's weights.
    predicts_pixels : bool
        Whether the pixels under a cell follow linearly from its features. If not, a filter's picture is the mean of its
        positives.
    """

    key: str
    channels: int
    stride: int
    quantum: float
    mirror_order: np.ndarray
    background_file: Path | None = None
    needs_network: bool = False
    predicts_pixels: bool = True

    @abstractmethod
    def sampler(self, photo: "Photo") -> FeatureSampler:
        """Return an object that gives this photograph's features on any grid."""

    def native_cell(self, photo: "Photo") -> float:
        """Return a cell's side in this photograph's pixels, at the features' own resolution."""
        return self.stride

    def mirror_channels(self, array: np.ndarray, axis: int = -1) -> np.ndarray:
        """Reorder an array's channels as a left-right flip of the image does."""
        return np.take(array, self.mirror_order, axis)

    def mirror(self, cells: np.ndarray) -> np.ndarray:
        """Return features or filters (..., rows, columns, channels) as they are for the image flipped left to right."""
        return self.mirror_channels(cells[..., ::-1, :])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FeatureMap) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class LocalFeatureMap(FeatureMap):
    """Features that depend only on nearby pixels, so that any grid can be described from a resized crop.

    Set the attributes of `FeatureMap`, and implement `describe`.

    Attributes
    ----------
    border : int
        The cells of context that `describe` needs on each side.

    Examples
    --------
    >>> class MeanRed(LocalFeatureMap):
    ...     key, channels, stride, quantum = "mean-red", 1, 4, 1 / 255
    ...     mirror_order = np.array([0])
    ...
    ...     def describe(self, packed):
    ...         red = (packed & 255).astype(np.float32) / 255
    ...         return red.reshape(len(red) // 4, 4, -1, 4).mean(axis=(1, 3))[..., None]
    >>> MeanRed().describe(np.zeros((8, 12), np.uint32)).shape
    (2, 3, 1)
    """

    border: int = 0

    @abstractmethod
    def describe(self, packed: np.ndarray) -> np.ndarray:
        """Return the features of a crop.

        Parameters
        ----------
        packed : ndarray of uint32, shape ((rows + 2 border) · stride, (columns + 2 border) · stride)
            The pixels, with red in the low byte, then green and blue.

        Returns
        -------
        ndarray of float32, shape (rows, columns, channels)
            The features, without the border's cells.
        """

    def sampler(self, photo: "Photo") -> FeatureSampler:
        return PixelSampler(photo, self)
