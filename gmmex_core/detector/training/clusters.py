"""Clustering a category's boxes: by aspect, then by recursive normalised cuts on whitened HOG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from gmmex_core.features.template import MAX_SIDE, Shape
from gmmex_core.geometry.iou import box_sizes

_ASPECTS = 3
_ALIKE = math.log(1.2)  # aspects nearer than this share a shape
_FEWEST = 15  # boxes in a cluster
_MOST = 4  # clusters of an aspect
_CELLS = (16, 48)
_SMALLEST_CELL = 4  # pixels, for all but the smallest quarter of the boxes
_RIM = 0.5  # cells of context round the box


@dataclass(frozen=True)
class Aspect:
    """Boxes of like proportions, and the grid that describes them."""

    indices: np.ndarray
    shape: Shape
    area: float  # of a box, in cells


def aspects_of(boxes: np.ndarray) -> list[Aspect]:
    """By k-medians on the logarithm of width over height. Groups that come out small or alike are made fewer."""
    ratios = np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))
    for count in range(_ASPECTS, 0, -1):
        centres = np.quantile(ratios, (np.arange(count) + 0.5) / count)
        for _ in range(3):
            nearest = np.abs(ratios[:, None] - centres).argmin(axis=1)
            groups = [np.flatnonzero(nearest == group) for group in range(count)]
            centres = np.array([np.median(ratios[each]) if len(each) else np.inf for each in groups])
        if min(map(len, groups)) >= _FEWEST / 2 and np.all(np.diff(centres) > _ALIKE):
            break
    aspects: dict[Shape, Aspect] = {}
    for indices, centre in zip(groups, centres, strict=True):
        cells = np.clip((np.quantile(box_sizes(boxes[indices]), 0.25) / _SMALLEST_CELL) ** 2, *_CELLS)
        sides = np.sqrt(cells * np.exp([-centre, centre]))
        sides *= min(1, (MAX_SIDE - 2 * _RIM) / sides.max())
        rows, columns = np.maximum(np.round(sides + 2 * _RIM), 2).astype(int).tolist()
        if (rows, columns) in aspects:
            indices = np.concatenate([aspects[rows, columns].indices, indices])
        aspects[rows, columns] = Aspect(indices, (rows, columns), float(sides.prod()))
    return list(aspects.values())


def _eigenvector(matrix: np.ndarray, rank: int) -> np.ndarray:
    """That of the largest eigenvalue for rank 1, and so on."""
    return scipy.linalg.eigh(matrix, subset_by_index=[len(matrix) - rank] * 2)[1][:, 0]


def _cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    cosines = a @ b.T / np.outer(*(np.linalg.norm(each, axis=1) + 1e-9 for each in (a, b)))
    np.fill_diagonal(cosines, 0)
    return cosines


def facings(whitened: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Which boxes to mirror so that all face alike, as nearly as a relaxation finds. Most are left as they are."""
    turned = _eigenvector(_cosines(whitened, whitened) - _cosines(whitened, mirrored), 1) < 0
    return turned if 2 * turned.sum() < len(turned) else ~turned


def normalised_cut(affinity: np.ndarray, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """Shi and Malik's: the best split along the second eigenvector, with at least `fewest` on each side."""
    scale = affinity.sum(axis=1) ** -0.5
    order = np.argsort(_eigenvector(affinity * scale * scale[:, None], 2) * scale)
    ordered = affinity[np.ix_(order, order)]
    volumes = np.cumsum(ordered.sum(axis=1))
    cuts = (volumes - ordered.cumsum(axis=0).cumsum(axis=1).diagonal())[:-1]
    costs = cuts / volumes[:-1] + cuts / (volumes[-1] - volumes[:-1])
    size = fewest + int(np.argmin(costs[fewest - 1 : len(order) - fewest]))
    return order[:size], order[size:]


def clusters_of(whitened: np.ndarray) -> Sequence[np.ndarray]:
    """Largest first. In each, the members most like the rest come first, so the first is the medoid."""
    affinity = np.maximum(_cosines(whitened, whitened), 0).astype(float) ** 2 + 1e-6
    leaves = [np.arange(len(whitened))]
    while len(leaves) < _MOST and len(largest := leaves[0]) >= 2 * _FEWEST:
        halves = normalised_cut(affinity[np.ix_(largest, largest)], max(_FEWEST, len(largest) // 4))
        leaves = sorted([*leaves[1:], *(largest[half] for half in halves)], key=len, reverse=True)
    return [leaf[np.argsort(-affinity[np.ix_(leaf, leaf)].sum(axis=1), kind="stable")] for leaf in leaves]
