"""Fitting parts' filters to their positives, by the solver that the settings name."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gmmex_core.parts.part import Part, SearchStep, Status
from gmmex_core.parts.prepared_exemplars import PreparedExemplar, Windows
from gmmex_core.parts.reconstruction.filter_picture import filter_picture
from gmmex_core.parts.solver.batched import BatchedSolver, Factors
from gmmex_core.parts.solver.eq4_problem import Problem, SharedCovariances, Solution, Solver, cost, make_problems
from gmmex_core.parts.solver.line_search import LineSearch, run_searches
from gmmex_core.runtime.parallel import CORES, thread_map
from gmmex_core.scan.matches import Matches
from gmmex_core.settings import Settings

Fit = tuple[Solution, tuple[SearchStep, ...]]  # the best solution, and the steps of the line search
OnStep = Callable[[int, tuple[SearchStep, ...]], None]  # called with a part's index and its steps so far

_BATCH = 64  # the most parts that one thread solves together


class Fitter:
    """Poses, solves and finishes parts of one template shape. `settings` must be resolved."""

    def __init__(self, covariances: SharedCovariances, settings: Settings) -> None:
        self.covariances, self._settings = covariances, settings
        self._factors = Factors(covariances)

    def make_problems(self, exemplars: Sequence[PreparedExemplar], positives: Sequence[Windows]) -> list[Problem]:
        """Return the problem of Eq. 4 for each exemplar and its positives."""
        assert self._settings.nu is not None
        features = [windows.features for windows in positives]
        codes = [exemplar.code for exemplar in exemplars]
        return make_problems(self.covariances, features, codes, self._settings.nu)

    def solve(
        self, problems: Sequence[Problem], margins: Sequence[float] | None = None, on_step: OnStep = lambda *_: None
    ) -> Iterator[Fit]:
        """Yield each problem's best solution and its line search, in order.

        With `margins`, each is solved once, at its own γ. `on_step` is called from several threads.
        """
        batch_size = 1 if self._settings.solver == "clarabel" else min(_BATCH, math.ceil(len(problems) / CORES))
        starts = margins or [problem.lda_margin for problem in problems]

        def solve_batch(first: int) -> list[Fit]:
            searches = [LineSearch(start, fixed=margins is not None) for start in starts[first : first + batch_size]]
            solver = self._solver(problems[first : first + batch_size])
            run_searches(solver, searches, lambda index, steps: on_step(first + index, steps))
            return [(search.best, tuple(search.steps)) for search in searches]

        for fits in thread_map(solve_batch, range(0, len(problems), batch_size)):
            yield from fits

    def _solver(self, problems: Sequence[Problem]) -> Solver:
        if self._settings.solver == "batched":
            return BatchedSolver(self._factors, problems)
        from gmmex_core.parts.solver.reference import ReferenceSolver  # CVXPY takes a second to import

        return ReferenceSolver(self.covariances, problems)

    def adopt(self, problem: Problem, weights: np.ndarray, bias: float, converged: bool = True) -> Fit:
        """Return a filter that was trained some other way, rescaled and scored as a solution of this problem."""
        margin = (bias - float(weights @ self.covariances.mean)) / math.sqrt(
            weights @ self.covariances.negative @ weights
        )
        weights = weights * np.float32(problem.scale / (weights @ problem.deltas.mean(axis=0)))
        objective = margin - cost(self.covariances, problem, weights, margin)
        return Solution(margin, objective, 0.0, weights, Status.CONVERGED if converged else Status.INACCURATE, 0), ()

    def finish(self, exemplar: PreparedExemplar, positives: Windows, problem: Problem, fit: Fit) -> Part:
        """Return the finished part for a solved problem, with its picture and its positives' scores."""
        covariances = self.covariances
        solution, steps = fit
        weights = solution.weights
        deviation = math.sqrt(weights @ covariances.negative @ weights)
        matches = positives.matches.copy()
        matches["score"] = problem.deltas @ weights / deviation
        areas = (matches["box"][:, 2:] - matches["box"][:, :2]).prod(axis=1)
        cells = np.sqrt(areas / math.prod(covariances.shape))
        lower_quartile = float(np.sort(cells)[len(cells) // 4])
        return Part(
            weights=weights.reshape(*covariances.shape, -1),
            mean_response=float(weights @ covariances.mean),
            deviation=deviation,
            extent=exemplar.template.extent,
            smallest_cell=min(exemplar.template.cell, lower_quartile),
            image_size=exemplar.image_size,
            picture=filter_picture(covariances.code, weights, problem.distance, covariances.shape),
            margin=solution.margin,
            objective=solution.objective,
            status=solution.status,
            anchor=exemplar.anchor,
            features=covariances.feature_map.key,
            positives=Matches(matches),
            search=steps,
        )
