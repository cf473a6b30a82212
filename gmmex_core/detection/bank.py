"""Trained parts as filters, grouped by shape."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.detection.scan import Filters
from gmmex_core.parts import Part


def filter_groups(parts: Sequence[Part]) -> list[tuple[list[int], Filters]]:
    """For each shape, the parts' indices, and filters that score in background standard deviations."""
    by_shape: dict[tuple[int, ...], list[int]] = {}
    for index, part in enumerate(parts):
        by_shape.setdefault(part.weights.shape, []).append(index)
    return [
        (
            indices,
            Filters(
                np.array([parts[i].weights / np.float32(parts[i].deviation) for i in indices]),
                np.array([parts[i].mean_response / parts[i].deviation for i in indices]),
                np.array([parts[i].extent for i in indices]),
            ),
        )
        for indices in by_shape.values()
    ]
