"""Features under given boxes."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmmex_core.features.hog import hog_of_packed, mirror
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import grid_pixels
from gmmex_core.features.template import Shape
from gmmex_core.parallel import thread_map
from gmmex_core.progress import Progress


def describe_boxes(
    photos: Sequence[Photo], matches: np.ndarray, cells: np.ndarray, shape: Shape, progress: Progress
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An image at a time, the indices of its MATCHes and their features, on grids with cells of these sizes."""
    order = np.argsort(matches["image"], kind="stable")
    by_photo = np.split(order, np.flatnonzero(np.diff(matches["image"][order])) + 1)

    def describe(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raster, found = photos[matches["image"][rows[0]]].raster(), []
        for (x0, y0, x1, y1), cell in zip(matches["box"][rows].tolist(), cells[rows].tolist(), strict=True):
            corner = (x0 + x1 - shape[1] * cell) / 2, (y0 + y1 - shape[0] * cell) / 2
            found.append(hog_of_packed(grid_pixels(raster, *corner, cell, *shape)))
        features, turned = np.array(found), matches["mirrored"][rows]
        features[turned] = mirror(features[turned])
        return rows, features

    for done, result in enumerate(thread_map(describe, by_photo)):
        progress.report("Describing the objects", done / len(by_photo))
        yield result
