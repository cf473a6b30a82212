"""A trained part, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.matches import Matches, WindowMatch


class Status(StrEnum):
    CONVERGED = "converged"
    INACCURATE = "inaccurate"  # the solver or the search reached its limit on steps first
    UNBOUNDED = "unbounded"  # f(γ) has no peak: ν is too high for this part
    NOT_SOLVED = "not-solved"  # a search's own filter, which no solver made: it has no objective


@dataclass(frozen=True)
class SearchStep:
    """One solve of the line search, and how its γ was chosen."""

    margin: float
    objective: float
    slope: float
    iterations: int
    region: tuple[float, float]  # the trust region that held this γ
    pattern: tuple[int, ...]  # the three earlier steps whose parabola was fitted, if there were three


def parabola(points: Sequence[SearchStep]) -> tuple[float, float, float]:
    """(a, b, c) of the curve aγ² + bγ + c through three steps."""
    (x0, y0), (x1, y1), (x2, y2) = ((point.margin, point.objective) for point in points)
    a = ((y2 - y1) / (x2 - x1) - (y1 - y0) / (x1 - x0)) / (x2 - x0)
    b = (y1 - y0) / (x1 - x0) - a * (x0 + x1)
    return a, b, y0 - x0 * (a * x0 + b)


@dataclass(frozen=True, eq=False)
class Part:
    """A filter, with what is needed to apply it and the record of how it was made."""

    weights: np.ndarray  # w, float32 (rows, columns, channels)
    mean_response: float  # wᵀμₓ
    deviation: float  # σ₋(w)
    extent: tuple[float, float]  # a match's width and height, in cells
    smallest_cell: float  # in pixels: the lower quartile among the positives
    image_size: float  # √(width · height) of the exemplar's image
    picture: np.ndarray  # Eq. 3, float32 (8 rows, 8 columns)
    margin: float  # γ
    objective: float | None  # f(γ); None if it was not solved
    status: Status
    anchor: Anchor | None = None  # None if the exemplar lies in no object box
    features: str = "hog"  # the key of its feature map
    # The record of its training, which a model file does not keep:
    positives: Matches = field(default_factory=Matches)  # the exemplar comes first
    search: tuple[SearchStep, ...] = ()
    predicted_margin: float | None = None  # for a searched part, by a predictor that had not seen it

    @property
    def failed_to_converge(self) -> bool:
        return self.status in (Status.INACCURATE, Status.UNBOUNDED)

    @property
    def exemplar(self) -> WindowMatch | None:
        return self.positives[0] if len(self.positives) else None

    @property
    def bias(self) -> float:
        """b: the response that lies on the decision boundary, where the score is γ."""
        return self.mean_response + self.margin * self.deviation


def prediction_errors(parts: Sequence[Part]) -> tuple[float, float] | None:
    """The mean absolute error of the searched parts' predicted margins, and that of predicting their mean."""
    pairs = np.array([(part.margin, part.predicted_margin) for part in parts if part.predicted_margin is not None])
    if len(pairs) < 2:
        return None
    return float(np.abs(pairs[:, 0] - pairs[:, 1]).mean()), float(np.abs(pairs[:, 0] - pairs[:, 0].mean()).mean())
