"""Dividing a collection so that each place can be scored by filters that have not seen it."""

from collections.abc import Sequence

import numpy as np

from gmmex_core import boxes
from gmmex_core.labels import Instance, indices_by_image

FOLDS = 5


class Folds:
    """Folds have about as many objects each. An image that holds more than half a fold's is cut into strips."""

    def __init__(self, images: int, instances: Sequence[Instance], seed: int) -> None:
        by_photo, done = indices_by_image(instances), 0
        self._cuts, self._folds = [np.empty(0)] * images, [np.array([image % FOLDS]) for image in range(images)]
        for image in np.random.default_rng(seed).permutation(list(by_photo)).tolist():
            places = np.sort([boxes.centre(instances[index].box)[0] for index in by_photo[image]])
            folds = (done + np.arange(len(places))) * FOLDS // len(instances)
            changes = np.flatnonzero(np.diff(folds)) if 2 * FOLDS * len(places) > len(instances) else np.empty(0, int)
            self._cuts[image], self._folds[image] = (
                (places[changes] + places[changes + 1]) / 2,
                folds[[0, *changes + 1]],
            )
            done += len(places)

    def within(self, image: int) -> list[int]:
        return list(self._folds[image].tolist())

    def at(self, image: int, found: np.ndarray) -> np.ndarray:
        """The fold of each box of an image."""
        return self._folds[image][np.searchsorted(self._cuts[image], (found[:, 0] + found[:, 2]) / 2)]

    def of(self, matches: np.ndarray) -> np.ndarray:
        """The fold of each MATCH."""
        return np.array(
            [self.at(image, box[None])[0] for image, box in zip(matches["image"], matches["box"], strict=True)]
        )


def kept_by(folds: np.ndarray) -> np.ndarray:
    """(FOLDS + 1, things): which are left when each fold is held out, and last, when none is."""
    return folds != np.arange(FOLDS + 1)[:, None]
