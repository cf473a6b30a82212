"""Clustering a category's boxes: by aspect ratio, then by recursive normalised cuts on whitened features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from gmmex_core.features.template import MAX_SIDE, Shape
from gmmex_core.geometry.iou import box_sizes

_MAX_ASPECTS = 3
_MIN_ASPECT_GAP = math.log(1.2)  # aspects nearer than this share a shape
_MIN_CLUSTER_SIZE = 15  # boxes in a cluster
_MAX_CLUSTERS = 4  # clusters of an aspect
_AREA_RANGE = (16, 48)  # of a box, in cells
_SMALLEST_CELL = 4  # pixels, for all but the smallest quarter of the boxes
_CONTEXT = 0.5  # cells of context round the box


@dataclass(frozen=True)
class Aspect:
    """A group of boxes with similar aspect ratios, and the grid that describes them."""

    indices: np.ndarray
    shape: Shape
    area: float  # of a box, in cells


def group_by_aspect(boxes: np.ndarray) -> list[Aspect]:
    """Group boxes (n, 4) by k-medians on the logarithm of width over height, and choose a grid for each group.

    If groups come out small or alike, fewer are made. Groups that get the same grid are merged.
    """
    ratios = np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))
    for count in range(_MAX_ASPECTS, 0, -1):
        centres = np.quantile(ratios, (np.arange(count) + 0.5) / count)
        for _ in range(3):
            nearest = np.abs(ratios[:, None] - centres).argmin(axis=1)
            groups = [np.flatnonzero(nearest == group) for group in range(count)]
            centres = np.array([np.median(ratios[members]) if len(members) else np.inf for members in groups])
        if min(map(len, groups)) >= _MIN_CLUSTER_SIZE / 2 and np.all(np.diff(centres) > _MIN_ASPECT_GAP):
            break
    aspects: dict[Shape, Aspect] = {}
    for indices, centre in zip(groups, centres, strict=True):
        area = np.clip((np.quantile(box_sizes(boxes[indices]), 0.25) / _SMALLEST_CELL) ** 2, *_AREA_RANGE)
        sides = np.sqrt(area * np.exp([-centre, centre]))
        sides *= min(1, (MAX_SIDE - 2 * _CONTEXT) / sides.max())
        rows, columns = np.maximum(np.round(sides + 2 * _CONTEXT), 2).astype(int).tolist()
        if (rows, columns) in aspects:
            indices = np.concatenate([aspects[rows, columns].indices, indices])
        aspects[rows, columns] = Aspect(indices, (rows, columns), float(sides.prod()))
    return list(aspects.values())


def _eigenvector(matrix: np.ndarray, rank: int) -> np.ndarray:
    """Return the eigenvector of a symmetric matrix's largest eigenvalue for rank 1, of its second for 2, and so on."""
    return scipy.linalg.eigh(matrix, subset_by_index=[len(matrix) - rank] * 2)[1][:, 0]


def _cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the cosine between each row of `a` and each of `b`, with zeros on the diagonal."""
    cosines = a @ b.T / np.outer(np.linalg.norm(a, axis=1) + 1e-9, np.linalg.norm(b, axis=1) + 1e-9)
    np.fill_diagonal(cosines, 0)
    return cosines


def mirror_to_align(whitened: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Return a mask of the boxes to mirror so that all face the same way. It holds at most half of them.

    The arguments are each box's whitened features (boxes, d), and those of its mirror image. The choice is relaxed to
    real numbers, which makes it the signs of a leading eigenvector.
    """
    flipped = _eigenvector(_cosines(whitened, whitened) - _cosines(whitened, mirrored), 1) < 0
    return flipped if 2 * flipped.sum() < len(flipped) else ~flipped


def normalised_cut(affinity: np.ndarray, min_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Split a graph in two by Shi and Malik's normalised cut, and return the indices on each side.

    The cut is the best along the second eigenvector that leaves at least `min_size` nodes on each side.
    """
    scale = affinity.sum(axis=1) ** -0.5
    order = np.argsort(_eigenvector(affinity * scale * scale[:, None], 2) * scale)
    ordered = affinity[np.ix_(order, order)]
    volumes = np.cumsum(ordered.sum(axis=1))
    cuts = (volumes - ordered.cumsum(axis=0).cumsum(axis=1).diagonal())[:-1]
    costs = cuts / volumes[:-1] + cuts / (volumes[-1] - volumes[:-1])
    size = min_size + int(np.argmin(costs[min_size - 1 : len(order) - min_size]))
    return order[:size], order[size:]


def cluster_by_appearance(whitened: np.ndarray) -> Sequence[np.ndarray]:
    """Cluster whitened features (boxes, d) by cutting the largest cluster in two, and return each one's indices.

    The largest cluster comes first. In each, the members most like the rest come first, so the first is the medoid.
    """
    affinity = np.maximum(_cosines(whitened, whitened), 0).astype(float) ** 2 + 1e-6
    leaves = [np.arange(len(whitened))]
    while len(leaves) < _MAX_CLUSTERS and len(largest := leaves[0]) >= 2 * _MIN_CLUSTER_SIZE:
        halves = normalised_cut(affinity[np.ix_(largest, largest)], max(_MIN_CLUSTER_SIZE, len(largest) // 4))
        leaves = sorted([*leaves[1:], *(largest[half] for half in halves)], key=len, reverse=True)
    return [leaf[np.argsort(-affinity[np.ix_(leaf, leaf)].sum(axis=1), kind="stable")] for leaf in leaves]
