"""Tasks in which any piece of an object is sought in other views of the same photograph.

They teach the box head and the ranker that a match has the exemplar's extent, even if its object is larger.
"""

from collections.abc import Container, Sequence

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from rebuild.crops import cropped_photo
from rebuild.tasks import LabelledSet, Task, truth_of

_OBJECTS, _VIEWS, _PIECES = 70, 4, 4  # the objects, the views of each, and the pieces of each
_LEAST_SHARE = 0.3  # of its image's size, that an object must have
_OTHER_VIEWS = 4  # of other categories' objects, in each task


def part_tasks(sets: Sequence[LabelledSet], held_out: Container[str]) -> list[Task]:
    """Return a task for each of a few random pieces of some large objects."""
    random = np.random.default_rng(0)
    large = [
        (photo, label, {other.category for other in labels})
        for labelled in sets
        for photo, labels in zip(labelled.photos, labelled.labels, strict=True)
        for label in labels
        if label.category not in held_out and boxes.size(label.box) > _LEAST_SHARE * photo.size
    ]
    chosen = [large[index] for index in random.permutation(len(large))[:_OBJECTS]]
    regions = [[_random_region(photo, label.box, random) for _ in range(_VIEWS)] for photo, label, _ in chosen]
    views = [
        [cropped_photo(photo, region, photo.width, photo.height) for region in own]
        for (photo, _, _), own in zip(chosen, regions, strict=True)
    ]
    tasks = []
    for (photo, label, _), own_regions, own_views in zip(chosen, regions, views, strict=True):
        unrelated = [
            others[0] for (_, _, shown), others in zip(chosen, views, strict=True) if label.category not in shown
        ]
        for _ in range(_PIECES):
            piece = _random_piece(label.box, random)
            empty = [unrelated[index] for index in random.permutation(len(unrelated))[:_OTHER_VIEWS]]
            truths = [truth_of([_seen_in(piece, region, photo)], []) for region in own_regions]
            tasks.append(Task("pieces", label.category, own_views + empty, truths + [truth_of([], [])] * len(empty), 0))
    return [task for task in tasks if len(task.examples) == _VIEWS]


def _random_region(photo: Photo, box: Box, random: np.random.Generator) -> Box:
    """Return a region that holds a box. It has about the image's proportions."""
    shown, whole = photo.clip(np.array(box)), np.array(photo.box[2:])
    least = ((shown[2:] - shown[:2]) / whole).max()
    shares = np.clip(least ** random.random() * 2 ** random.uniform(-0.1, 0.1, 2), (shown[2:] - shown[:2]) / whole, 1)
    sides = shares * whole
    first, last = np.maximum(shown[2:] - sides, 0), np.minimum(shown[:2], whole - sides)
    corner = first + (last - first) * random.random(2)
    x0, y0, x1, y1 = photo.clip(np.concatenate([corner, corner + sides])).tolist()
    return x0, y0, x1, y1


def _random_piece(box: Box, random: np.random.Generator) -> Box:
    """Return a box inside another, up to three times as long as it is wide."""
    extent, stretch = np.array(boxes.extent(box)), 2 ** random.uniform(-0.6, 0.8)
    sides = np.minimum(boxes.size(box) * random.uniform(0.2, 0.55) * np.array([stretch, 1 / stretch]), extent)
    x, y = (box[:2] + sides / 2 + (extent - sides) * random.beta(2, 2, 2)).tolist()
    return boxes.around(x, y, *sides.tolist())


def _seen_in(box: Box, region: Box, photo: Photo) -> Box:
    """Return where a box lies once a region has been enlarged to the whole photograph."""
    x0, y0, x1, y1 = (
        np.subtract(box, region[:2] * 2) * np.tile(np.divide(photo.box[2:], boxes.extent(region)), 2)
    ).tolist()
    return x0, y0, x1, y1
