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
    """A kind of dense features.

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
    """

    key: str
    channels: int
    stride: int
    quantum: float
    mirror_order: np.ndarray
    background_file: Path | None = None

    @abstractmethod
    def sampler(self, photo: "Photo") -> FeatureSampler:
        """Return an object that gives this photograph's features on any grid."""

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
    """Features that depend only on nearby pixels, so that any grid can be described from a resized crop."""

    border: int = 0  # cells of context that `describe` needs on each side

    @abstractmethod
    def describe(self, packed: np.ndarray) -> np.ndarray:
        """Return the features of a packed image as float32 (rows, columns, channels), without the border's cells."""

    def sampler(self, photo: "Photo") -> FeatureSampler:
        return PixelSampler(photo, self)
