"""Filters of any shapes, grouped by shape for scanning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmex_core.arrays import Arrays, checked
from gmmex_core.detection.scan import Filters
from gmmex_core.features.hog import CHANNELS
from gmmex_core.features.template import MAX_SIDE
from gmmex_core.parts import Part


@dataclass(frozen=True, eq=False)
class Bank:
    """Filters that score in background standard deviations."""

    weights: Sequence[np.ndarray]  # each (rows, columns, channels)
    offsets: np.ndarray
    extents: np.ndarray  # (filters, 2)

    def __len__(self) -> int:
        return len(self.weights)

    @classmethod
    def of_parts(cls, parts: Sequence[Part]) -> "Bank":
        return cls(
            [part.weights / np.float32(part.deviation) for part in parts],
            np.array([part.mean_response / part.deviation for part in parts]),
            np.array([part.extent for part in parts]),
        )

    @classmethod
    def read(cls, arrays: Arrays) -> "Bank":
        shapes = checked(arrays, "shape", (-1, 2), 2, MAX_SIDE).astype(int)
        ends = np.cumsum(shapes.prod(axis=1)) * CHANNELS
        flat = np.split(checked(arrays, "weights", (int(ends[-1]),), -1e4, 1e4).astype(np.float32), ends[:-1])
        return cls(
            [each.reshape(*shape, CHANNELS) for each, shape in zip(flat, shapes, strict=True)],
            checked(arrays, "offset", (len(shapes),)).astype(float),
            checked(arrays, "extent", (len(shapes), 2), 0.1, 10 * MAX_SIDE).astype(float),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "shape": np.array([each.shape[:2] for each in self.weights]),
            "weights": np.concatenate([each.reshape(-1) for each in self.weights]),
            "offset": self.offsets,
            "extent": self.extents,
        }

    @cached_property
    def live(self) -> np.ndarray:
        """Which filters are not all zero."""
        return np.array([weights.any() for weights in self.weights])

    @cached_property
    def groups(self) -> list[tuple[list[int], Filters]]:
        """For each shape, the filters' indices and the filters."""
        by_shape: dict[tuple[int, ...], list[int]] = {}
        for index, weights in enumerate(self.weights):
            by_shape.setdefault(weights.shape, []).append(index)
        return [
            (
                indices,
                Filters(np.array([self.weights[i] for i in indices]), self.offsets[indices], self.extents[indices]),
            )
            for indices in by_shape.values()
        ]


def filter_groups(parts: Sequence[Part]) -> list[tuple[list[int], Filters]]:
    return Bank.of_parts(parts).groups
