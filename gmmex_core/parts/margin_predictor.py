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
    """The regression's inputs for one part, and the LDA filter's margin, of which it predicts a multiple."""

    characteristics: np.ndarray
    lda_margin: float

    @classmethod
    def of(cls, problem: Problem) -> "MarginFeatures":
        """Summarise a problem by its LDA filter. The constants centre each term near zero."""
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
    """A ridge regression for γ that learns from one part at a time.

    It holds Σ zzᵀ over the parts seen, where z is a part's characteristics and then its target.
    """

    moments: np.ndarray = field(default_factory=lambda: np.zeros((_TERMS + 1, _TERMS + 1)))

    @property
    def seen(self) -> int:
        """The number of parts that it has learned from."""
        return round(self.moments[0, 0])

    def predict(self, margin_features: MarginFeatures) -> float:
        """Return the margin γ that a line search would probably find for a part."""
        weights = np.linalg.solve(self.moments[:-1, :-1] + _RIDGE * np.eye(_TERMS), self.moments[:-1, -1])
        return margin_features.lda_margin * float(np.clip(_PRIOR + weights @ margin_features.characteristics, 0.5, 2))

    def updated(self, margin_features: MarginFeatures, margin: float) -> "MarginPredictor":
        """Return the predictor that has also learned from a part whose search ended at this margin."""
        row = np.append(margin_features.characteristics, margin / margin_features.lda_margin - _PRIOR)
        return MarginPredictor(self.moments + np.outer(row, row))
