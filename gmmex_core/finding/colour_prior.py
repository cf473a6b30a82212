"""A penalty on colour for Find, learned from accepted and rejected matches, since features such as HOG ignore it."""

from dataclasses import dataclass

import numpy as np

_PRIOR_SPREAD = 15.0  # the usual standard deviation of a category's colours, in grey levels
_PRIOR_EXAMPLES = 2  # that this prior is worth
_WEIGHT = 0.35  # standard deviations of score for each unit of log-odds
_MAX_PENALTY = 4.0  # in standard deviations of score


def _log_density(colours: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Return the log density of colours (n, 3) under a Gaussian on each example, as wide as the examples spread."""
    count = len(examples)
    variance = (count * examples.var(axis=0) + _PRIOR_EXAMPLES * _PRIOR_SPREAD**2) / (count + _PRIOR_EXAMPLES)
    exponents = -0.5 * ((colours[:, None] - examples) ** 2 / variance).sum(axis=2)
    return np.asarray(np.logaddexp.reduce(exponents, axis=1) - np.log(count) - 0.5 * np.log(variance).sum())


@dataclass(frozen=True, eq=False)
class ColourPrior:
    """The mean colours (examples, 3) of the exemplar and the accepted matches, and those of the rejected ones."""

    accepted: np.ndarray
    rejected: np.ndarray

    def penalties(self, colours: np.ndarray) -> np.ndarray:
        """Return what to take from the score of windows with these colours (n, 3), in standard deviations.

        A colour is penalised as far as it is likelier among the rejected matches than among the accepted ones.
        """
        log_odds = _log_density(colours, self.rejected) - _log_density(colours, self.accepted)
        return np.clip(_WEIGHT * log_odds, 0, _MAX_PENALTY)
