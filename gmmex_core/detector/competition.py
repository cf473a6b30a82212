"""Categories that compete, so that one object gets one name."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from gmmex_core.arrays import Arrays
from gmmex_core.geometry.iou import best_ious

SAME_OBJECT_IOU = 0.6

_MOST_SHARED = 0.2  # of the rarer category's labels, that may lie on the other's if the two are to compete


@dataclass(frozen=True)
class Rivalry:
    """A category and those that it competes with, by the names that they had in training. They may be renamed since."""

    name: str = ""
    rivals: tuple[str, ...] = ()

    @classmethod
    def read(cls, arrays: Arrays) -> "Rivalry":
        """Make it from a model file's arrays. Raises `ValueError` or `TypeError` if they are faulty."""
        name, *rivals = map(str, arrays["rivalry"].tolist()) if "rivalry" in arrays else [""]
        return cls(name, tuple(rivals))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return it as the arrays of a model file."""
        return {"rivalry": np.array([self.name, *self.rivals])} if self.rivals else {}

    def competes_with(self, other: "Rivalry") -> bool:
        return other.name in self.rivals or self.name in other.rivals


def do_compete(first: Mapping[int, np.ndarray], second: Mapping[int, np.ndarray]) -> bool:
    """Return whether two categories' labels, each as boxes by image, seldom name the same object.

    Those of "cell" and "dividing cell" often do, and such categories must not compete.
    """
    rarer, commoner = sorted((first, second), key=lambda labels: sum(map(len, labels.values())))
    shared = sum(
        np.count_nonzero(best_ious(rarer[image], commoner[image])[1] >= SAME_OBJECT_IOU)
        for image in rarer.keys() & commoner.keys()
    )
    return bool(shared <= _MOST_SHARED * sum(map(len, rarer.values())))


def beaten(boxes: np.ndarray, categories: np.ndarray, rivalries: Mapping[str, Rivalry]) -> np.ndarray:
    """Return which detections lose their object to a better one of a rival category. They are given best first."""
    rows = {category: np.flatnonzero(categories == category) for category in set(categories.tolist())}
    is_beaten = np.zeros(len(boxes), bool)
    for category, other in permutations(rows, 2):
        if rivalries[category].competes_with(rivalries[other]):
            own, others = rows[category], rows[other]
            nearest, ious = best_ious(boxes[own], boxes[others])
            is_beaten[own] |= (ious >= SAME_OBJECT_IOU) & (others[nearest] < own)
    return is_beaten
