"""Features under given boxes."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import Grid
from gmmex_core.features.template import Shape
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress


def describe_boxes(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    matches: np.ndarray,
    cells: np.ndarray,
    shape: Shape,
    progress: Progress,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An image at a time, the indices of its MATCHes and their features, on grids with cells of these sizes."""
    order = np.argsort(matches["image"], kind="stable")
    by_photo = np.split(order, np.flatnonzero(np.diff(matches["image"][order])) + 1)

    def describe(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sampler, found = feature_map.sampler(photos[matches["image"][rows[0]]]), []
        for (x0, y0, x1, y1), cell in zip(matches["box"][rows].tolist(), cells[rows].tolist(), strict=True):
            found.append(sampler.features(Grid.centred(((x0 + x1) / 2, (y0 + y1) / 2), cell, shape)))
        features, turned = np.array(found), matches["mirrored"][rows]
        features[turned] = feature_map.mirror(features[turned])
        return rows, features

    for done, result in enumerate(thread_map(describe, by_photo)):
        progress.report("Describing the objects", done / len(by_photo))
        yield result
