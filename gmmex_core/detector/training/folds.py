"""Cross-validation folds, so that each place in a collection can be scored by filters that have not seen it."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np
from scipy.spatial import KDTree

from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.labels import Instance

FOLDS = 5


class Folds:
    """The fold of every place in every image.

    Folds have about as many objects each, and the near-copies of an image share one. An image that holds more than half
    a fold's objects is divided along the axis on which they spread most. A place in it has the fold of the nearest
    object, and so has the same place in its near-copies.
    """

    def __init__(self, photos: Sequence[Photo], instances: Sequence[Instance], seed: int) -> None:
        centres: dict[int, set[tuple[float, float]]] = {}
        for instance in instances:
            centres.setdefault(instance.image, set()).add(boxes.centre(instance.box))
        self._sizes = np.array([(photo.width, photo.height) for photo in photos])
        self._originals = _originals(photos, centres)
        if sum(len(centres.get(image, ())) for image in set(self._originals)) < FOLDS:
            self._originals = list(range(len(photos)))  # nothing can be held out, so there will be no forecast
        centres = {image: points for image, points in centres.items() if self._originals[image] == image}

        # For each image, its one fold, or if it is divided, the fold of each object and a tree of their centres.
        self._folds = [np.array([image % FOLDS]) for image in range(len(photos))]
        self._trees: dict[int, KDTree] = {}
        total = sum(map(len, centres.values()))
        assigned = 0
        for image in np.random.default_rng(seed).permutation(list(centres)).tolist():
            points = np.array(sorted(centres[image]))
            widest_axis = np.ptp(points, axis=0).argmax()
            points = points[np.argsort(points[:, widest_axis], kind="stable")]
            folds = (assigned + np.arange(len(points))) * FOLDS // total
            assigned += len(points)
            self._folds[image] = folds if 2 * FOLDS * len(points) > total else folds[:1]
            if len(self.of_image(image)) > 1:
                self._trees[image] = KDTree(points)

    def of_image(self, image: int) -> list[int]:
        """Return the folds that an image is divided among."""
        return np.unique(self._folds[self._originals[image]]).tolist()

    def of_boxes(self, image: int, image_boxes: np.ndarray) -> np.ndarray:
        """Return the fold of each box (n, 4) in one image."""
        original = self._originals[image]
        folds = self._folds[original]
        if original not in self._trees:
            return folds[:1].repeat(len(image_boxes))
        centres = (image_boxes[:, :2] + image_boxes[:, 2:]) / 2
        _, nearest = self._trees[original].query(centres * (self._sizes[original] / self._sizes[image]))
        return folds[nearest]

    def of_matches(self, matches: np.ndarray) -> np.ndarray:
        """Return the fold of each MATCH, in any images."""
        folds = np.empty(len(matches), int)
        for image in np.unique(matches["image"]).tolist():
            rows = matches["image"] == image
            folds[rows] = self.of_boxes(image, matches["box"][rows])
        return folds


def _originals(photos: Sequence[Photo], centres: Mapping[int, Sized]) -> list[int]:
    """Return, for each image, the one that stands for all its near-copies: the first of those with most objects."""
    chosen: dict[str | int, int] = {}
    for image in sorted(range(len(photos)), key=lambda image: -len(centres.get(image, ()))):
        chosen.setdefault(photos[image].scene or image, image)
    return [chosen[photo.scene or image] for image, photo in enumerate(photos)]


def training_masks(folds: np.ndarray) -> np.ndarray:
    """Return (FOLDS + 1, examples): which examples are left when each fold is held out, and last, when none is."""
    return folds != np.arange(FOLDS + 1)[:, None]
