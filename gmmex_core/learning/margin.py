"""The margin predictor (Sect. 3.4): a linear regression from a part's characteristics to its best γ.

Departures from Eq. 5, which needs a filter before one is trained: the filter is LDA's, the terms for each
positive are summarised so that their number may vary, and what is regressed is γ as a multiple of the LDA
filter's own margin, so that one predictor serves every template shape.
"""

from dataclasses import dataclass, field

import numpy as np

from gmmex_core.learning.problem import Problem

_TERMS = 8
_PRIOR = 0.96  # the multiple that is predicted before any part has been seen
_RIDGE = 2e-3


def _characteristics(problem: Problem) -> np.ndarray:
    scores = problem.deltas @ problem.lda / problem.scale
    quantile = problem.lda_margin * problem.lda_spread / problem.scale
    return np.array(
        [
            1,
            problem.scale / problem.distance - 0.5,
            scores.std(),
            quantile - 1,
            np.maximum(scores - quantile, 0).mean(),
            problem.lda_spread - 2,
            np.linalg.norm(problem.lda) / 10 - 0.7,
            1 / len(scores),
        ]
    )


@dataclass(frozen=True, eq=False)
class MarginPredictor:
    """Holds Σ zzᵀ over the parts seen, where z is their characteristics and then their target."""

    moments: np.ndarray = field(default_factory=lambda: np.zeros((_TERMS + 1, _TERMS + 1)))

    @property
    def seen(self) -> int:
        return round(self.moments[0, 0])

    def predict(self, problem: Problem) -> float:
        weights = np.linalg.solve(self.moments[:-1, :-1] + _RIDGE * np.eye(_TERMS), self.moments[:-1, -1])
        return problem.lda_margin * float(np.clip(_PRIOR + weights @ _characteristics(problem), 0.5, 2))

    def having_seen(self, problem: Problem, margin: float) -> "MarginPredictor":
        row = np.append(_characteristics(problem), margin / problem.lda_margin - _PRIOR)
        return MarginPredictor(self.moments + np.outer(row, row))
