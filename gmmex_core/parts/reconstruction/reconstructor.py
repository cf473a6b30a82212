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
_RIDGE = 2.0  # of the decorrelation: a direction in which the filters share less variance than this stays in each
_TEMPERATURE = 2.0  # in standard deviations of score
_LEVELLING_STEPS = 10


@dataclass(frozen=True)
class Reconstruction:
    """An object as rebuilt from the pictures of a model's parts.

    Attributes
    ----------
    box : (x0, y0, x1, y1)
        The object's, in pixels of the image.
    region : (x0, y0, x1, y1)
        What `picture` and `owners` cover: the box and a surround.
    picture : ndarray of float32, shape (rows, columns)
        Grey levels about zero. The box is about 72 pixels across in it.
    owners : ndarray of int32, shape (rows, columns)
        For each pixel, the index in `hits` of the window that explains it most, or -1.
    hits : structured ndarray, shape (2 · parts,)
        Each part's best windows, with `["box"]` and `["score"]`. Window i is part i // 2, and is mirrored if i is odd.
    """

    box: Box
    region: Box
    picture: np.ndarray
    owners: np.ndarray
    hits: np.ndarray

    def within(self, array: np.ndarray) -> np.ndarray:
        """Cut the surround off an array that covers `region`.

        Parameters
        ----------
        array : ndarray, shape (rows, columns)
            `picture` or `owners`.

        Returns
        -------
        ndarray
            A view of the part that lies in `box`.
        """
        zoom = array.shape[1] / boxes.extent(self.region)[0]
        margin = round((self.box[0] - self.region[0]) * zoom)
        return array[margin:-margin, margin:-margin]

    def explain(self, x: float, y: float) -> tuple[int, np.void] | None:
        """Return the part whose picture gives most to a point of the box.

        Parameters
        ----------
        x, y : float
            In pixels of the image.

        Returns
        -------
        (int, record) or None
            The part's index in the model, and its window from `hits`. None outside the box, or where no part lies.
        """
        if not boxes.contains(self.box, x, y):
            return None
        rows, columns = self.owners.shape
        width, height = boxes.extent(self.region)
        owner = int(self.owners[int((y - self.region[1]) / height * rows), int((x - self.region[0]) / width * columns)])
        return (owner // 2, self.hits[owner]) if owner >= 0 else None


def _decorrelated(parts: Sequence[Part]) -> list[Part]:
    """Return the parts with filters that respond only to what the others of their shape, and their mirrors, do not."""
    background = Background.generic(feature_map_named(parts[0].features))
    result = list(parts)
    for indices, filters in bank_of(parts).groups:
        covariance = background.cells.covariance(filters.shape)
        weights = filters.weights.reshape(len(indices), -1)
        with_mirrored = np.concatenate([weights, filters.feature_map.mirror(filters.weights).reshape(weights.shape)])
        # (G + sI)⁻¹W, where G = WΣWᵀ holds the responses' correlations, by a solve whose size is a template's.
        system = with_mirrored.T @ with_mirrored @ covariance + _RIDGE * np.eye(len(covariance), dtype=np.float32)
        distinct = np.linalg.solve(system, weights.T).T
        deviations = np.sqrt(np.vecdot(distinct @ covariance, distinct))
        means = distinct @ background.mean(filters.shape)
        for index, row, mean, deviation in zip(indices, distinct, means.tolist(), deviations.tolist(), strict=True):
            shaped = row.reshape(filters.weights.shape[1:])
            result[index] = replace(parts[index], weights=shaped, mean_response=mean, deviation=deviation)
    return result


class Reconstructor:
    """Rebuilds objects from the pictures of a model's parts."""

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
        """Yield each object's index, with its reconstruction."""
        for index, found in self._search.in_objects(photos, instances, progress, "Reconstructing"):
            box = instances[index].box
            hits = found.reshape(-1)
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
    """Paste each window's picture on a canvas, and return the weighted average and each pixel's main window.

    `pictures` are flat and end to end, and `layout` gives each one's start, rows and columns. `windows` (2 · parts, 4)
    are in pixels of the canvas, and the odd ones are mirrored. A window's claim on a pixel falls toward its edge.
    """
    sums, weight_sums, best_claims = np.zeros((rows, columns)), np.zeros((rows, columns)), np.zeros((rows, columns))
    owners = np.full((rows, columns), -1, np.int32)
    pasted_boxes, means = np.zeros((len(windows), 4), np.int64), np.zeros(len(windows))
    source_columns, centrality = np.empty(columns, np.uint64), np.empty(columns)
    for index in range(len(windows)):
        x0, y0, x1, y1 = windows[index]
        start, height, width = layout[index // 2]
        weight = weights[index]
        left, top, right, bottom = max(0, round(x0)), max(0, round(y0)), min(columns, round(x1)), min(rows, round(y1))
        if weight == 0 or right <= left or bottom <= top:
            continue
        pasted_boxes[index] = left, top, right, bottom
        for x in range(left, right):
            u = min(max((x + 0.5 - x0) / (x1 - x0), 0.0), 0.999)
            source_columns[x] = width - 1 - int(u * width) if index % 2 else int(u * width)
            centrality[x] = u * (1 - u)
        for y in range(top, bottom):
            v = min(max((y + 0.5 - y0) / (y1 - y0), 0.0), 0.999)
            line = pictures[start + int(v * height) * width :]
            for x in range(np.uint64(left), np.uint64(right)):
                value = line[source_columns[x]]
                sums[y, x] += weight * value
                weight_sums[y, x] += weight
                means[index] += value
                claim = weight * v * (1 - v) * centrality[x]
                if claim > best_claims[y, x]:
                    best_claims[y, x], owners[y, x] = claim, index
        means[index] /= (right - left) * (bottom - top)
    return _match_brightness(sums, weight_sums, pasted_boxes, means, weights), owners


@kernel
def _match_brightness(
    sums: np.ndarray, weight_sums: np.ndarray, pasted_boxes: np.ndarray, means: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the average of the pasted pictures, once each has the brightness that agrees with the others.

    It alternately averages the pictures, and shifts each to the average's brightness beneath it. A shift is written at
    its box's four corners and spread by a running sum. The mean under a box comes from an integral image.
    """
    rows, columns = sums.shape
    damping = 0.01 * weight_sums.mean() + 1e-30  # what little covers fades to grey
    picture = np.empty((rows, columns), np.float32)
    shifts, integral = np.zeros((rows + 1, columns + 1)), np.zeros((rows + 1, columns + 1))
    for _ in range(_LEVELLING_STEPS + 1):
        for y in range(rows):
            row_shift = row_sum = 0.0
            for x in range(columns):
                row_shift += shifts[y, x]
                shifts[y, x] = row_shift + (shifts[y - 1, x] if y else 0.0)
                picture[y, x] = (sums[y, x] + shifts[y, x]) / (weight_sums[y, x] + damping)
                row_sum += picture[y, x]
                integral[y + 1, x + 1] = integral[y, x + 1] + row_sum
        shifts[:] = 0
        for index in range(len(pasted_boxes)):
            left, top, right, bottom = pasted_boxes[index]
            if right > left:
                box_sum = integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
                shift = weights[index] * (box_sum / ((right - left) * (bottom - top)) - means[index])
                shifts[top, left] += shift
                shifts[bottom, right] += shift
                shifts[top, right] -= shift
                shifts[bottom, left] -= shift
    return picture
