"""Rebuilding what is in a box from the parts' own pictures (Sect. 4.3). Its pixels are never used.

Each part's picture is placed at its best window, facing each way, and overlaps are averaged with weights
that grow with the score. Two steps go beyond the paper, and apply to every method alike:

- Mined parts share most of what they respond to, so they crowd onto the same few edges. Each is placed
  by what its response has beyond the others': the filters are decorrelated across the model.
- A picture has no brightness of its own. Each is given the one that best agrees with its neighbours.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.registry import feature_map_named
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import PartSearch, bank_of
from gmmex_core.runtime.compiled import kernel
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.region_search import RegionScope, surround
from gmmex_core.whitening.background import Background

_RESOLUTION = 72  # pixels across an object
_SHARED = 2.0  # what filters share less than this much of, in variance, is left in each
_TEMPERATURE = 2.0  # in standard deviations of score
_LEVELLING_STEPS = 10


@dataclass(frozen=True)
class Reconstruction:
    box: Box
    region: Box  # what the arrays cover: the box and its surround
    picture: np.ndarray  # float32, about zero
    owners: np.ndarray  # for each pixel, the index in `hits` of the window that explains it most, or -1
    hits: np.ndarray  # window i is part i // 2, and is mirrored if i is odd

    def within(self, array: np.ndarray) -> np.ndarray:
        """The part of `picture` or `owners` that lies in the box."""
        zoom = array.shape[1] / boxes.extent(self.region)[0]
        margin = round((self.box[0] - self.region[0]) * zoom)
        return array[margin:-margin, margin:-margin]

    def explain(self, x: float, y: float) -> tuple[int, np.void] | None:
        """The part that explains a point of the box, with its window."""
        if not boxes.contains(self.box, x, y):
            return None
        (rows, columns), (width, height) = self.owners.shape, boxes.extent(self.region)
        owner = int(self.owners[int((y - self.region[1]) / height * rows), int((x - self.region[0]) / width * columns)])
        return (owner // 2, self.hits[owner]) if owner >= 0 else None


def _decorrelated(parts: Sequence[Part]) -> list[Part]:
    background, changed = Background.generic(feature_map_named(parts[0].features)), list(parts)
    for indices, filters in bank_of(parts).groups:
        covariance = background.cells.covariance(filters.shape)
        weights = filters.weights.reshape(len(indices), -1)
        both = np.concatenate([weights, filters.feature_map.mirror(filters.weights).reshape(weights.shape)])
        # (G + sI)⁻¹W, where G = WΣWᵀ holds the responses' correlations, by a solve whose size is a template's.
        crowding = both.T @ both @ covariance + _SHARED * np.eye(len(covariance), dtype=np.float32)
        own = np.linalg.solve(crowding, weights.T).T
        deviations, means = np.sqrt(np.vecdot(own @ covariance, own)), own @ background.mean(filters.shape)
        for index, row, mean, deviation in zip(indices, own, means.tolist(), deviations.tolist(), strict=True):
            shaped = row.reshape(filters.weights.shape[1:])
            changed[index] = replace(parts[index], weights=shaped, mean_response=mean, deviation=deviation)
    return changed


class Reconstructor:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._search = PartSearch(_decorrelated(parts), RegionScope())
        self._pictures = np.concatenate([part.picture.reshape(-1) for part in parts])
        starts = np.cumsum([0] + [part.picture.size for part in parts[:-1]])
        # Where each picture starts, its rows and columns, and the share of it that a match's box covers each way.
        self._layout = np.array([(start, *part.picture.shape) for start, part in zip(starts, parts, strict=True)])
        self._covered = np.array([np.divide(part.extent, part.weights.shape[1::-1]) for part in parts])

    def reconstruct_objects(
        self, photos: Sequence[Photo], instances: Sequence[Instance], progress: Progress
    ) -> Iterator[tuple[int, Reconstruction]]:
        """Each object's index, with its reconstruction."""
        for index, found in self._search.in_objects(photos, instances, progress, "Reconstructing"):
            box, hits = instances[index].box, found.reshape(-1)
            region = surround(box)
            columns, rows = (round(side * _RESOLUTION / boxes.size(box)) for side in boxes.extent(region))
            zoom = np.divide((columns, rows), boxes.extent(region))
            centres = ((hits["box"][:, :2] + hits["box"][:, 2:]) / 2 - region[:2]) * zoom
            halves = (hits["box"][:, 2:] - hits["box"][:, :2]) / 2 * zoom / self._covered.repeat(2, axis=0)
            weights = np.exp(np.minimum(hits["score"], 50) / _TEMPERATURE)
            windows = np.hstack([centres - halves, centres + halves])
            picture, owners = _compose(self._pictures, self._layout, windows, weights, rows, columns)
            yield index, Reconstruction(box, region, picture, owners, hits)


@kernel
def _compose(
    pictures: np.ndarray, layout: np.ndarray, windows: np.ndarray, weights: np.ndarray, rows: int, columns: int
) -> tuple[np.ndarray, np.ndarray]:
    sums, cover, claims = np.zeros((rows, columns)), np.zeros((rows, columns)), np.zeros((rows, columns))
    owners = np.full((rows, columns), -1, np.int32)
    areas, means = np.zeros((len(windows), 4), np.int64), np.zeros(len(windows))
    samples, nearness = np.empty(columns, np.uint64), np.empty(columns)
    for index in range(len(windows)):
        (x0, y0, x1, y1), (start, height, width), weight = windows[index], layout[index // 2], weights[index]
        left, top, right, bottom = max(0, round(x0)), max(0, round(y0)), min(columns, round(x1)), min(rows, round(y1))
        if weight == 0 or right <= left or bottom <= top:
            continue
        areas[index] = left, top, right, bottom
        for x in range(left, right):
            u = min(max((x + 0.5 - x0) / (x1 - x0), 0.0), 0.999)
            samples[x], nearness[x] = width - 1 - int(u * width) if index % 2 else int(u * width), u * (1 - u)
        for y in range(top, bottom):
            v = min(max((y + 0.5 - y0) / (y1 - y0), 0.0), 0.999)
            line = pictures[start + int(v * height) * width :]
            for x in range(np.uint64(left), np.uint64(right)):
                value = line[samples[x]]
                sums[y, x] += weight * value
                cover[y, x] += weight
                means[index] += value
                claim = weight * v * (1 - v) * nearness[x]
                if claim > claims[y, x]:
                    claims[y, x], owners[y, x] = claim, index
        means[index] /= (right - left) * (bottom - top)
    return _levelled(sums, cover, areas, means, weights), owners


@kernel
def _levelled(
    sums: np.ndarray, cover: np.ndarray, areas: np.ndarray, means: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Alternately average the pictures, and shift each to the average's brightness beneath it."""
    rows, columns = sums.shape
    damping = 0.01 * cover.mean() + 1e-30  # what little covers fades to grey
    picture = np.empty((rows, columns), np.float32)
    shifts, below = np.zeros((rows + 1, columns + 1)), np.zeros((rows + 1, columns + 1))
    for _ in range(_LEVELLING_STEPS + 1):
        for y in range(rows):
            along = running = 0.0
            for x in range(columns):
                along += shifts[y, x]
                shifts[y, x] = along + (shifts[y - 1, x] if y else 0.0)
                picture[y, x] = (sums[y, x] + shifts[y, x]) / (cover[y, x] + damping)
                running += picture[y, x]
                below[y + 1, x + 1] = below[y, x + 1] + running
        shifts[:] = 0
        for index in range(len(areas)):
            left, top, right, bottom = areas[index]
            if right > left:
                under = below[bottom, right] - below[top, right] - below[bottom, left] + below[top, left]
                shift = weights[index] * (under / ((right - left) * (bottom - top)) - means[index])
                shifts[top, left] += shift
                shifts[bottom, right] += shift
                shifts[top, right] -= shift
                shifts[bottom, left] -= shift
    return picture
