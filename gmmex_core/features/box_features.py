"""Describing many boxes, in many images, on grids of one shape."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import Grid
from gmmex_core.features.template import Shape
from gmmex_core.geometry import boxes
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
    """Yield, for one image at a time, the indices of its `matches` and their features (n, rows, columns, channels).

    Each MATCH is described on a grid at its box's centre, with its entry of `cells` as a cell's side in pixels. The
    features of a mirrored match are mirrored.
    """
    order = np.argsort(matches["image"], kind="stable")
    by_photo = np.split(order, np.flatnonzero(np.diff(matches["image"][order])) + 1)

    def describe(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sampler = feature_map.sampler(photos[matches["image"][rows[0]]])
        grids = [
            Grid.centred(boxes.centre(box), cell, shape)
            for box, cell in zip(matches["box"][rows].tolist(), cells[rows].tolist(), strict=True)
        ]
        features = np.array([sampler.features(grid) for grid in grids])
        mirrored = matches["mirrored"][rows]
        features[mirrored] = feature_map.mirror(features[mirrored])
        return rows, features

    for done, result in enumerate(thread_map(describe, by_photo)):
        progress.report("Describing the objects", done / len(by_photo))
        yield result
