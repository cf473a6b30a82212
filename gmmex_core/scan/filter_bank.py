"""Filters of any shapes, grouped by shape for scanning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmex_core.arrays import Arrays, checked
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.registry import feature_map_named
from gmmex_core.features.template import MAX_SIDE
from gmmex_core.scan.filters import Filters


@dataclass(frozen=True, eq=False)
class FilterBank:
    """Filters of any shapes. A window's score is its dot product with one, less the offset.

    Scores are usually in background standard deviations.
    """

    feature_map: FeatureMap
    weights: Sequence[np.ndarray]  # each (rows, columns, channels)
    offsets: np.ndarray
    extents: np.ndarray  # (filters, 2): the width and height of the reported box, in cells

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def of(cls, filters: Filters) -> "FilterBank":
        """Return the bank that holds these filters of one shape."""
        return cls(filters.feature_map, list(filters.weights), filters.offsets, filters.extents)

    @classmethod
    def read(cls, arrays: Arrays) -> "FilterBank":
        """Make a bank from what `arrays` gave. Raises `ValueError` or `KeyError` if that is faulty."""
        feature_map = stored_feature_map(arrays)
        weights = unpack_weights(arrays, feature_map, 1e4)
        offsets = checked(arrays, "offset", (len(weights),)).astype(float)
        return cls(
            feature_map,
            weights,
            offsets,
            checked(arrays, "extent", (len(weights), 2), 0.1, 10 * MAX_SIDE).astype(float),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the bank as the arrays of a model file."""
        return pack_weights(self.feature_map, self.weights) | {"offset": self.offsets, "extent": self.extents}

    @cached_property
    def nonzero(self) -> np.ndarray:
        """A mask of the filters that are not all zero."""
        return np.array([weights.any() for weights in self.weights])

    @cached_property
    def groups(self) -> list[tuple[list[int], Filters]]:
        """The filters grouped by shape: for each shape, their indices in the bank and the filters themselves."""
        by_shape: dict[tuple[int, ...], list[int]] = {}
        for index, weights in enumerate(self.weights):
            by_shape.setdefault(weights.shape, []).append(index)
        groups = []
        for indices in by_shape.values():
            stacked = np.array([self.weights[index] for index in indices])
            groups.append((indices, Filters(self.feature_map, stacked, self.offsets[indices], self.extents[indices])))
        return groups


def pack_weights(feature_map: FeatureMap, weights: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Return filters of any shapes as the arrays of a model file."""
    return {
        "features": np.array(feature_map.key),
        "shape": np.array([filter_weights.shape[:2] for filter_weights in weights]),
        "weights": np.concatenate([filter_weights.reshape(-1) for filter_weights in weights]),
    }


def stored_feature_map(arrays: Arrays) -> FeatureMap:
    """Return the feature map that `pack_weights` named. Model formats 1 and 2 name none, and are on HOG."""
    return feature_map_named(str(arrays["features"]) if "features" in arrays else "hog")


def unpack_weights(arrays: Arrays, feature_map: FeatureMap, largest: float) -> list[np.ndarray]:
    """Return the filters that `pack_weights` packed. Raises `ValueError` if a weight is beyond `largest`."""
    shapes = checked(arrays, "shape", (-1, 2), 2, MAX_SIDE).astype(int)
    ends = np.cumsum(shapes.prod(axis=1)) * feature_map.channels
    flat = np.split(checked(arrays, "weights", (int(ends[-1]),), -largest, largest).astype(np.float32), ends[:-1])
    return [filter_weights.reshape(*shape, -1) for filter_weights, shape in zip(flat, shapes, strict=True)]
