"""The margin predictor (Sect. 3.4): a linear regression from a part's characteristics to its best γ.

Departures from Eq. 5, which needs a filter before one is trained: the filter is LDA's, the terms for each
positive are summarised so that their number may vary, and what is regressed is γ as a multiple of the LDA
filter's own margin, so that one predictor serves every template shape.
"""

from dataclasses import dataclass, field

import numpy as np

from gmmex_core.parts.solver.eq4_problem import Problem

_TERMS = 8
_PRIOR = 0.96  # the multiple that is predicted before any part has been seen
_RIDGE = 2e-3


@dataclass(frozen=True, eq=False)
class MarginFeatures:
    """All that the predictor needs of a problem."""

    characteristics: np.ndarray
    lda_margin: float

    @classmethod
    def of(cls, problem: Problem) -> "MarginFeatures":
        scores = problem.deltas @ problem.lda / problem.scale
        quantile = problem.lda_margin * problem.lda_spread / problem.scale
        characteristics = [
            1,
            problem.scale / problem.distance - 0.5,
            scores.std(),
            quantile - 1,
            np.maximum(scores - quantile, 0).mean(),
            problem.lda_spread - 2,
            np.linalg.norm(problem.lda) / 10 - 0.7,
            1 / len(scores),
        ]
        return cls(np.array(characteristics), problem.lda_margin)


@dataclass(frozen=True, eq=False)
class MarginPredictor:
    """Holds Σ zzᵀ over the parts seen, where z is their characteristics and then their target."""

    moments: np.ndarray = field(default_factory=lambda: np.zeros((_TERMS + 1, _TERMS + 1)))

    @property
    def seen(self) -> int:
        return round(self.moments[0, 0])

    def predict(self, traits: MarginFeatures) -> float:
        weights = np.linalg.solve(self.moments[:-1, :-1] + _RIDGE * np.eye(_TERMS), self.moments[:-1, -1])
        return traits.lda_margin * float(np.clip(_PRIOR + weights @ traits.characteristics, 0.5, 2))

    def having_seen(self, traits: MarginFeatures, margin: float) -> "MarginPredictor":
        row = np.append(traits.characteristics, margin / traits.lda_margin - _PRIOR)
        return MarginPredictor(self.moments + np.outer(row, row))
