"""Categories that compete, so that one object gets one name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from gmmex_core.arrays import Arrays
from gmmex_core.geometry.iou import best_ious

SAME_OBJECT_IOU = 0.6

_MOST_SHARED = 0.2  # of the rarer category's labels, that may lie on the other's if the two are to compete


@dataclass(frozen=True)
class Rivalry:
    """A category and those that it competes with, by the names that they had in training. They may be renamed since."""

    name: str = ""
    rivals: tuple[str, ...] = ()
    current_name: str = ""  # by which a rival that was trained after a renaming knows it

    @classmethod
    def read(cls, arrays: Arrays, current_name: str) -> "Rivalry":
        """Make it from a model file's arrays. Raises `ValueError` or `TypeError` if they are faulty."""
        name, *rivals = map(str, arrays["rivalry"].tolist()) if "rivalry" in arrays else [""]
        return cls(name, tuple(rivals), current_name if rivals else "")

    def arrays(self) -> dict[str, np.ndarray]:
        """Return it as the arrays of a model file."""
        return {"rivalry": np.array([self.name, *self.rivals])} if self.rivals else {}

    def competes_with(self, other: "Rivalry") -> bool:
        """Return whether either names the other as a rival."""
        return other._is_among(self.rivals) or self._is_among(other.rivals)

    def _is_among(self, names: tuple[str, ...]) -> bool:
        return self.name in names or self.current_name in names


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


class Competitor(NamedTuple):
    """One category's detections in an image."""

    rivalry: Rivalry
    threshold: float
    boxes: np.ndarray
    probabilities: np.ndarray

    @property
    def margins(self) -> np.ndarray:
        """How far each lies above the threshold, in log-odds. The same one then wins at any minimum score."""
        return logit(self.probabilities) - logit(self.threshold)


def winners(competitors: Sequence[Competitor]) -> list[np.ndarray]:
    """Return which of each category's detections do not lose their object to a rival's. The earlier wins a tie."""
    kept = [np.ones(len(competitor.boxes), bool) for competitor in competitors]
    present = [(index, competitor) for index, competitor in enumerate(competitors) if len(competitor.boxes)]
    for (index, own), (other_index, other) in permutations(present, 2):
        if own.rivalry.competes_with(other.rivalry):
            nearest, ious = best_ious(own.boxes, other.boxes)
            loses = np.less_equal if other_index < index else np.less
            kept[index] &= ~((ious >= SAME_OBJECT_IOU) & loses(own.margins, other.margins[nearest]))
    return kept
