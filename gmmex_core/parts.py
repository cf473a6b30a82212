"""A trained part, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from gmmex_core.boxes import Box


class Status(StrEnum):
    CONVERGED = "converged"
    INACCURATE = "inaccurate"  # the solver or the search reached its limit on steps first
    UNBOUNDED = "unbounded"  # f(γ) has no peak: ν is too high for this part


@dataclass(frozen=True)
class Match:
    """A window of an image. Its score is in background standard deviations."""

    image: int
    box: Box
    score: float
    mirrored: bool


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
    objective: float  # f(γ)
    status: Status
    positives: tuple[Match, ...] = ()  # the exemplar comes first; a model file keeps neither these
    search: tuple[SearchStep, ...] = ()  # nor these

    @property
    def bias(self) -> float:
        """b: the response that lies on the decision boundary, where the score is γ."""
        return self.mean_response + self.margin * self.deviation
