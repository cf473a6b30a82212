"""Choosing the matches that a search takes for weak positives."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.finding.examples import Example
from gmmex_core.geometry import boxes

GUESSES = 16
_LEAST_SCORE = 3.0  # standard deviations: a match that scores less is surely clutter


def choose_guesses(found: np.ndarray, known: Sequence[Example]) -> np.ndarray:
    """Return the best of some FOUND, which are best first, that lie on no example that is already known."""
    best = found[: 4 * GUESSES]
    best = best[(best["score"] >= _LEAST_SCORE) | (best["probability"] >= 0.5)]
    is_new = [not any(_lies_on(guess, example) for example in known) for guess in map(Example.of, best)]
    return best[np.array(is_new, bool)][:GUESSES]


def _lies_on(first: Example, second: Example) -> bool:
    """Return whether two boxes show much the same place, even at very different sizes."""
    if first.image != second.image:
        return False
    common = boxes.area(boxes.intersection(first.box, second.box))
    return common > 0.5 * min(boxes.area(first.box), boxes.area(second.box))
