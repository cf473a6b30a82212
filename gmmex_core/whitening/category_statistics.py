"""The statistics of the features inside a category's object boxes, which give the paper's Σ⁺."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import Grid
from gmmex_core.features.template import Shape
from gmmex_core.geometry import boxes
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.stationary_statistics import CellStatistics, offsets_within

_PRIOR_CELLS = 5_000  # what the background is worth: about twenty objects
_MAX_OBJECTS = 256  # of more, a seeded sample
_CELLS_ACROSS = (12, 22)  # the range of scales at which an object's parts are seen


def category_statistics(
    background: CellStatistics,
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    shapes: Sequence[Shape],
    seed: int,
    progress: Progress,
) -> CellStatistics:
    """Return a category's statistics for templates of these shapes. With few boxes, they stay near the background's."""
    random = np.random.default_rng(seed)
    chosen = [instances[index] for index in random.permutation(len(instances))[:_MAX_OBJECTS]]
    cells_across = random.uniform(*_CELLS_ACROSS, len(chosen))
    by_photo = indices_by_image(chosen)

    def describe(image: int) -> list[np.ndarray]:
        sampler = background.feature_map.sampler(photos[image])
        found = []
        for index in by_photo[image]:
            box = boxes.intersection(chosen[index].box, photos[image].box)
            cell = boxes.size(box) / cells_across[index]
            if cell >= 2:
                columns, rows = (max(1, round(side / cell)) for side in boxes.extent(box))
                found.append(sampler.features(Grid(box[0], box[1], cell, rows, columns)))
        return found

    maps = []
    for done, found in enumerate(thread_map(describe, by_photo)):
        progress.report("Measuring the category", done / len(by_photo))
        maps += found
    return background.updated(maps, _PRIOR_CELLS, offsets_within(shapes))
