"""Dividing a collection so that each place can be scored by filters that have not seen it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from gmmex_core import boxes
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Instance

FOLDS = 5


class Folds:
    """Folds have about as many objects each, and copies of an image share one.

    An image that holds more than half a fold's objects is divided along the way that they spread most. A place
    in it has the fold of the nearest object.
    """

    def __init__(self, photos: Sequence[Photo], instances: Sequence[Instance], seed: int) -> None:
        firsts: dict[str | int, int] = {}
        self._originals = [firsts.setdefault(photo.digest or image, image) for image, photo in enumerate(photos)]
        centres: dict[int, set[tuple[float, float]]] = {}
        for each in instances:
            centres.setdefault(self._originals[each.image], set()).add(boxes.centre(each.box))
        total, done = sum(map(len, centres.values())), 0
        self._folds = [np.array([image % FOLDS]) for image in range(len(photos))]
        self._trees: dict[int, KDTree] = {}
        for image in np.random.default_rng(seed).permutation(list(centres)).tolist():
            places = np.array(sorted(centres[image]))
            places = places[np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")]
            folds = (done + np.arange(len(places))) * FOLDS // total
            done += len(places)
            self._folds[image] = folds if 2 * FOLDS * len(places) > total else folds[:1]
            if len(self.within(image)) > 1:
                self._trees[image] = KDTree(places)

    def within(self, image: int) -> list[int]:
        return sorted(set(self._folds[self._originals[image]].tolist()))

    def at(self, image: int, found: np.ndarray) -> np.ndarray:
        """The fold of each box of an image."""
        folds, tree = self._folds[self._originals[image]], self._trees.get(self._originals[image])
        return folds[tree.query((found[:, :2] + found[:, 2:]) / 2)[1]] if tree else folds[:1].repeat(len(found))

    def of(self, matches: np.ndarray) -> np.ndarray:
        """The fold of each MATCH."""
        return np.array(
            [self.at(image, box[None])[0] for image, box in zip(matches["image"], matches["box"], strict=True)]
        )


def kept_by(folds: np.ndarray) -> np.ndarray:
    """(FOLDS + 1, things): which are left when each fold is held out, and last, when none is."""
    return folds != np.arange(FOLDS + 1)[:, None]
