"""What a user's decisions say about colour, which HOG cannot see."""

from dataclasses import dataclass

import numpy as np

_USUAL, _USUAL_WEIGHT = 15.0, 2  # the spread of a kind of thing's colours, and how many examples that is worth
_WEIGHT, _MAX_PENALTY = 0.35, 4.0  # standard deviations for each unit of log-odds, and in all


def _log_density(colours: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """A Gaussian on each example, as wide as they are far apart."""
    variance = (len(examples) * examples.var(axis=0) + _USUAL_WEIGHT * _USUAL**2) / (len(examples) + _USUAL_WEIGHT)
    exponents = -0.5 * ((colours[:, None] - examples) ** 2 / variance).sum(axis=2)
    return np.asarray(np.logaddexp.reduce(exponents, axis=1) - np.log(len(examples)) - 0.5 * np.log(variance).sum())


@dataclass(frozen=True, eq=False)
class ColourPrior:
    """The colours of the exemplar and the accepted matches, and of the rejected ones."""

    accepted: np.ndarray
    rejected: np.ndarray

    def penalties(self, colours: np.ndarray) -> np.ndarray:
        """For colours that are likelier among the rejected. Where both kinds have the same colours, there is little."""
        odds = _log_density(colours, self.rejected) - _log_density(colours, self.accepted)
        return np.clip(_WEIGHT * odds, 0, _MAX_PENALTY)
