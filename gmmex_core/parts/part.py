"""A trained part, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.matches import Matches, WindowMatch


class Status(StrEnum):
    """How the training of a part ended."""

    CONVERGED = "converged"
    INACCURATE = "inaccurate"  # the solver or the search reached its limit on steps first
    UNBOUNDED = "unbounded"  # f(γ) has no peak: ν is too high for this part
    NOT_SOLVED = "not-solved"  # a search's own filter, which no solver made: it has no objective


@dataclass(frozen=True)
class SearchStep:
    """One solve of the line search, and how its γ was chosen."""

    margin: float  # γ
    objective: float  # f(γ)
    slope: float  # f′(γ)
    iterations: int
    region: tuple[float, float]  # the trust region that held this γ
    pattern: tuple[int, ...]  # the three earlier steps whose parabola was fitted, if there were three


def parabola(points: Sequence[SearchStep]) -> tuple[float, float, float]:
    """Return (a, b, c) of the curve aγ² + bγ + c through the objectives of three steps."""
    (x0, y0), (x1, y1), (x2, y2) = ((point.margin, point.objective) for point in points)
    a = ((y2 - y1) / (x2 - x1) - (y1 - y0) / (x1 - x0)) / (x2 - x0)
    b = (y1 - y0) / (x1 - x0) - a * (x0 + x1)
    return a, b, y0 - x0 * (a * x0 + b)


@dataclass(frozen=True, eq=False)
class Part:
    """A trained linear filter, with what is needed to apply it and the record of how it was made.

    The score of a window with the features x is (wᵀx − `mean_response`) / `deviation`, in background standard
    deviations.

    Attributes
    ----------
    weights : ndarray of float32, shape (rows, columns, channels)
        The filter w.
    mean_response : float
        wᵀμₓ, its mean response to background.
    deviation : float
        σ₋(w), the standard deviation of that response.
    extent : (float, float)
        The width and height of a match's box, in cells.
    smallest_cell : float
        A cell's side in pixels, at the lower quartile of the positives. The part is sought down to half of it.
    image_size : float
        √(width · height) of the exemplar's image, in pixels.
    picture : ndarray of float32, shape (8 rows, 8 columns)
        What the filter responds to, as grey levels about zero: by Eq. 3, or on the pretrained map, the mean of its best
        positives.
    margin : float
        γ, in standard deviations.
    objective : float or None
        f(γ), which the line search maximises. None if the part was not solved.
    status : Status
        "converged", "inaccurate", "unbounded" or "not-solved".
    anchor : Anchor or None
        Where the exemplar sits in its object. None if it lies in no object box.
    features : str
        The key of its feature map.
    positives : sequence of WindowMatch
        The windows that it was trained on, the exemplar first. A model file keeps neither these nor the next two.
    search : tuple of SearchStep
        The steps of its line search.
    predicted_margin : float or None
        For a searched part, γ as predicted by a margin predictor that had not seen it.
    """

    weights: np.ndarray
    mean_response: float
    deviation: float
    extent: tuple[float, float]
    smallest_cell: float
    image_size: float
    picture: np.ndarray
    margin: float
    objective: float | None
    status: Status
    anchor: Anchor | None = None
    features: str = "hog"
    positives: Matches = field(default_factory=Matches)
    search: tuple[SearchStep, ...] = ()
    predicted_margin: float | None = None

    @property
    def failed_to_converge(self) -> bool:
        return self.status in (Status.INACCURATE, Status.UNBOUNDED)

    @property
    def exemplar(self) -> WindowMatch | None:
        """The window that the part was trained from, or None if its positives were not kept."""
        return self.positives[0] if len(self.positives) else None

    @property
    def bias(self) -> float:
        """The bias b: the response wᵀx on the decision boundary, where the score is γ."""
        return self.mean_response + self.margin * self.deviation


def prediction_errors(parts: Sequence[Part]) -> tuple[float, float] | None:
    """Return the mean absolute error of the searched parts' predicted margins, and that of predicting their mean.

    With fewer than two such parts, the result is None.
    """
    pairs = np.array([(part.margin, part.predicted_margin) for part in parts if part.predicted_margin is not None])
    if len(pairs) < 2:
        return None
    searched, predicted = pairs.T
    return float(np.abs(searched - predicted).mean()), float(np.abs(searched - searched.mean()).mean())
