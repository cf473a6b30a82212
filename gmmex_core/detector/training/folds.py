"""Dividing a collection so that each place can be scored by filters that have not seen it."""

from collections.abc import Mapping, Sequence, Sized

import numpy as np
from scipy.spatial import KDTree

from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.labels import Instance

FOLDS = 5


class Folds:
    """Folds have about as many objects each, and the near-copies of an image share one.

    An image that holds more than half a fold's objects is divided along the way that they spread most. A place
    in it has the fold of the nearest object, and so has the same place in its near-copies.
    """

    def __init__(self, photos: Sequence[Photo], instances: Sequence[Instance], seed: int) -> None:
        centres: dict[int, set[tuple[float, float]]] = {}
        for instance in instances:
            centres.setdefault(instance.image, set()).add(boxes.centre(instance.box))
        self._sizes = np.array([(photo.width, photo.height) for photo in photos])
        self._originals = _originals(photos, centres)
        if sum(len(centres.get(image, ())) for image in set(self._originals)) < FOLDS:
            self._originals = list(range(len(photos)))  # nothing can be held out, so there will be no forecast
        centres = {image: places for image, places in centres.items() if self._originals[image] == image}
        total, done = sum(map(len, centres.values())), 0
        self._folds = [np.array([image % FOLDS]) for image in range(len(photos))]
        self._trees: dict[int, KDTree] = {}
        for image in np.random.default_rng(seed).permutation(list(centres)).tolist():
            places = np.array(sorted(centres[image]))
            places = places[np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")]
            folds = (done + np.arange(len(places))) * FOLDS // total
            done += len(places)
            self._folds[image] = folds if 2 * FOLDS * len(places) > total else folds[:1]
            if len(self.of_image(image)) > 1:
                self._trees[image] = KDTree(places)

    def of_image(self, image: int) -> list[int]:
        """The folds that an image is divided among."""
        return np.unique(self._folds[self._originals[image]]).tolist()

    def at(self, image: int, found: np.ndarray) -> np.ndarray:
        """The fold of each box of an image."""
        original = self._originals[image]
        folds, tree = self._folds[original], self._trees.get(original)
        if tree is None:
            return folds[:1].repeat(len(found))
        return folds[tree.query((found[:, :2] + found[:, 2:]) / 2 * (self._sizes[original] / self._sizes[image]))[1]]

    def of(self, matches: np.ndarray) -> np.ndarray:
        """The fold of each MATCH."""
        folds = np.empty(len(matches), int)
        for image in np.unique(matches["image"]).tolist():
            rows = matches["image"] == image
            folds[rows] = self.at(image, matches["box"][rows])
        return folds


def _originals(photos: Sequence[Photo], centres: Mapping[int, Sized]) -> list[int]:
    """For each image, the one that stands for all its near-copies: the first of those that have most objects."""
    chosen: dict[str | int, int] = {}
    for image in sorted(range(len(photos)), key=lambda image: -len(centres.get(image, ()))):
        chosen.setdefault(photos[image].scene or image, image)
    return [chosen[photo.scene or image] for image, photo in enumerate(photos)]


def kept_by(folds: np.ndarray) -> np.ndarray:
    """(FOLDS + 1, things): which are left when each fold is held out, and last, when none is."""
    return folds != np.arange(FOLDS + 1)[:, None]
