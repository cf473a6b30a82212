"""Finding the boxes of one list that coincide or overlap with those of another, without comparing every pair."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

ROUNDING = 1.01  # pixels: label formats disagree by one about where a box starts, and some hold no fractions


def neighbours(queries: Any, points: Any, radius: Any) -> Iterator[tuple[int, int]]:
    """Yield the indices of each query and each point that is within `radius` of it in every coordinate.

    `queries` and `points` are sequences of coordinate tuples. `radius` is one number, or one for each query.
    """
    if len(queries) and len(points):
        from scipy.spatial import KDTree  # slow to import, and most imports never need it

        for query, found in enumerate(KDTree(points).query_ball_point(queries, radius, p=np.inf)):
            for point in found:
                yield query, point


def one_to_one(ranked_pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Go through pairs of indices from the best to the worst, and keep those whose members are both still free."""
    matches: dict[int, int] = {}
    taken = set()
    for first, second in ranked_pairs:
        if first not in matches and second not in taken:
            matches[first] = second
            taken.add(second)
    return matches


def coinciding(first: Sequence[Box], second: Sequence[Box]) -> dict[int, int]:
    """Match boxes that differ only by rounding, one to one. Returns indices into `second` by those into `first`.

    >>> coinciding([(0, 0, 9, 9), (5, 5, 20, 20)], [(4, 5, 20, 21), (0, 0, 12, 9)])
    {1: 0}
    """
    places: dict[Box, deque[int]] = defaultdict(deque)
    for index, box in enumerate(second):
        places[box].append(index)
    equal = {index: places[box].popleft() for index, box in enumerate(first) if places.get(box)}
    first_left = [index for index in range(len(first)) if index not in equal]
    second_left = [index for indices in places.values() for index in indices]
    close = neighbours([first[i] for i in first_left], [second[j] for j in second_left], ROUNDING)
    pairs = [(first_left[i], second_left[j]) for i, j in close]
    pairs.sort(key=lambda pair: math.dist(first[pair[0]], second[pair[1]]))
    return equal | one_to_one(pairs)


def overlapping(first: Sequence[Box], second: Sequence[Box], min_iou: float) -> list[tuple[int, int]]:
    """Return the indices of every pair of boxes whose IoU is at least `min_iou`, the highest IoU first.

    >>> overlapping([(0, 0, 10, 10)], [(50, 50, 60, 60), (2, 0, 12, 10), (0, 0, 10, 11)], 0.5)
    [(0, 2), (0, 1)]
    """
    # At that IoU, no side of the second box is further than this from the same side of the first.
    radii = [max(boxes.extent(box)) * (1 / min_iou - 1) + 1 for box in first]
    ious = {(i, j): boxes.iou(first[i], second[j]) for i, j in neighbours(first, second, radii)}
    return sorted((pair for pair, iou in ious.items() if iou >= min_iou), key=lambda pair: -ious[pair])
