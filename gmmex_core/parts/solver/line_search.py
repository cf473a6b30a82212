"""The three-point quadratic line search for γ, with its trust region (Sect. 3.3).

Departures from the paper: the search starts at the LDA filter's own margin, with a radius relative to it.
And since f can have a kink at its peak, which a parabola fits badly, the signs of f′ keep a bracket round
the peak. The search ends when that bracket, not the last step, is within the tolerance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from gmmex_core.parts.part import SearchStep, Status, parabola
from gmmex_core.parts.solver.eq4_problem import Solution, Solver

TOLERANCE = 0.01  # relative to γ
_RADIUS = 0.04  # likewise
_MAX_STEPS = 30
_MAX_GROWTH = 8.0  # times the start: if f still rises here, it has no peak


class LineSearch:
    """One part's search for its best γ. Solve at `next_margin` and `record` the result, until that is None.

    A `fixed` search solves once, at `start`.
    """

    def __init__(self, start: float, *, fixed: bool = False) -> None:
        self.next_margin: float | None = start
        self.steps: list[SearchStep] = []
        self._start, self._fixed = start, fixed
        self._region = (start, start) if fixed else (start * (1 - _RADIUS), start * (1 + _RADIUS))
        self._pattern: tuple[int, ...] = ()  # the three steps that the last parabola went through
        self._rising: Solution | None = None  # the bracket's two ends
        self._falling: Solution | None = None
        self._widths: list[float] = []  # of the bracket, after each step
        self._status: Status | None = None

    @property
    def best(self) -> Solution:
        """The better of the solutions at the bracket's ends, with the search's status if it gave up."""
        best = max(filter(None, (self._rising, self._falling)), key=lambda end: end.objective)
        return replace(best, status=self._status or best.status)

    def record(self, solution: Solution) -> None:
        """Take the solution at `next_margin`, narrow the bracket by its slope, and choose the next margin."""
        margin = solution.margin
        step = SearchStep(margin, solution.objective, solution.slope, solution.iterations, self._region, self._pattern)
        self.steps.append(step)
        low, high = self._bracket()
        if low < margin < high:
            if solution.slope > 0:
                self._rising = solution
            else:
                self._falling = solution
        self.next_margin = None if self._fixed else self._choose_next_margin()

    def _bracket(self) -> tuple[float, float]:
        """Return the margins between which the peak is known to lie."""
        return (
            self._rising.margin if self._rising else 0.0,
            self._falling.margin if self._falling else math.inf,
        )

    def _choose_next_margin(self) -> float | None:
        """Return the next γ to solve at, or None if the search has ended.

        It is the vertex of a parabola through three steps, kept inside the trust region until the peak is bracketed,
        and inside the bracket afterwards.
        """
        if len(self.steps) < 3:
            # The end of the region that lies uphill comes last, so that the solver is warm near the peak.
            left, right = self._region
            downhill, uphill = (left, right) if self.steps[0].slope > 0 else (right, left)
            return downhill if len(self.steps) == 1 else uphill
        low, high = self._bracket()
        if high - low <= TOLERANCE * low or high < TOLERANCE * self._start:
            return None
        if low > _MAX_GROWTH * self._start or len(self.steps) >= _MAX_STEPS:
            self._status = Status.UNBOUNDED if self._falling is None else Status.INACCURATE
            return None

        middle = self.best.margin
        nearest = sorted(range(len(self.steps)), key=lambda i: abs(self.steps[i].margin - middle))[:3]
        self._pattern = tuple(sorted(nearest, key=lambda i: self.steps[i].margin))
        a, b, _ = parabola([self.steps[i] for i in self._pattern])
        vertex = -b / (2 * a) if a < 0 else math.nan

        left, right = self._region
        if self._falling is None:  # f rises at every step so far
            if low >= right:
                self._region = left, right + (right - left)
            return vertex if low + (right - left) / 4 < vertex < self._region[1] else self._region[1]
        if self._rising is None:  # f falls at every step so far
            if high <= left:
                self._region = max(left - (right - left), left / 2), right
            return vertex if self._region[0] < vertex < high - (right - left) / 4 else self._region[0]

        self._widths.append(high - low)
        if math.isnan(vertex) or (len(self._widths) > 2 and self._widths[-1] > self._widths[-3] / 2):
            vertex = (low + high) / 2  # bisect, since the parabola has no peak or the bracket is closing slowly
        # A step just short of the tolerance from an end closes the bracket if it lands past the peak.
        min_step = min(0.95 * TOLERANCE * low, (high - low) / 2)
        return min(max(vertex, low + min_step), high - min_step)


def run_searches(
    solver: Solver, searches: Sequence[LineSearch], on_step: Callable[[int, tuple[SearchStep, ...]], None]
) -> None:
    """Step the searches together until all have ended. There is one for each of the solver's problems."""
    while active := {index: search.next_margin for index, search in enumerate(searches) if search.next_margin}:
        for index, solution in zip(active, solver.solve(list(active), list(active.values())), strict=True):
            searches[index].record(solution)
            on_step(index, tuple(searches[index].steps))
