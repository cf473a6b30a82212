"""From positives to finished parts, by the method and solver that the settings name."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gmmex_core import boxes
from gmmex_core.learning.batched import BatchedSolver, Factors
from gmmex_core.learning.problem import Family, Problem, Solution, Solver, cost, pose
from gmmex_core.learning.search import LineSearch, run_searches
from gmmex_core.learning.seeds import Candidate, Seed
from gmmex_core.parallel import CORES, thread_map
from gmmex_core.parts import Part, SearchStep, Status
from gmmex_core.reconstruction.picture import filter_picture
from gmmex_core.settings import METHODS, Settings

Fit = tuple[Solution, tuple[SearchStep, ...]]
OnStep = Callable[[int, tuple[SearchStep, ...]], None]

_BATCH = 64


class Fitter:
    """Solves parts of one family. `settings` must be resolved."""

    def __init__(self, family: Family, settings: Settings) -> None:
        self.family, self._settings = family, settings
        self._factors = Factors(family)

    def pose(self, seeds: Sequence[Seed], positives: Sequence[Sequence[Candidate]]) -> list[Problem]:
        assert self._settings.nu is not None
        features = [np.array([x for _, x in each]) for each in positives]
        return pose(self.family, features, [seed.code for seed in seeds], self._settings.nu)

    def solve(self, problems: Sequence[Problem], on_step: OnStep) -> Iterator[Fit]:
        """Each problem's solution and search, in order. `on_step` is called from several threads."""
        if not METHODS[self._settings.method].max_margin:
            yield from ((self._lda(problem), ()) for problem in problems)
            return
        size = 1 if self._settings.solver == "clarabel" else min(_BATCH, math.ceil(len(problems) / CORES))

        def solve_batch(first: int) -> list[Fit]:
            batch, margin = problems[first : first + size], self._settings.margin
            searches = [
                LineSearch(problem.lda_margin) if isinstance(margin, str) else LineSearch(margin, fixed=True)
                for problem in batch
            ]
            run_searches(self._solver(batch), searches, lambda index, steps: on_step(first + index, steps))
            return [(search.best, tuple(search.steps)) for search in searches]

        for fits in thread_map(solve_batch, range(0, len(problems), size)):
            yield from fits

    def _solver(self, problems: Sequence[Problem]) -> Solver:
        if self._settings.solver == "batched":
            return BatchedSolver(self._factors, problems)
        from gmmex_core.learning.reference import ReferenceSolver  # CVXPY takes a second to import

        return ReferenceSolver(self.family, problems)

    def _lda(self, problem: Problem) -> Solution:
        """The LDA filter, with the boundary halfway between the means."""
        margin = problem.scale / 2
        objective = margin - cost(self.family, problem, problem.lda, margin)
        return Solution(margin, objective, 0.0, problem.lda, Status.CONVERGED, 0)

    def finish(self, seed: Seed, positives: Sequence[Candidate], problem: Problem, fit: Fit, image_size: float) -> Part:
        family, (solution, steps) = self.family, fit
        weights = solution.weights
        deviation = math.sqrt(weights @ family.negative @ weights)
        scores = (problem.deltas @ weights / deviation).tolist()
        matches = [replace(match, score=score) for (match, _), score in zip(positives, scores, strict=True)]
        cells = [boxes.size(match.box) / math.sqrt(math.prod(family.shape)) for match in matches]
        return Part(
            weights=weights.reshape(*family.shape, -1),
            mean_response=float(weights @ family.mean),
            deviation=deviation,
            extent=seed.template.extent,
            smallest_cell=min(seed.template.cell, sorted(cells)[len(cells) // 4]),
            image_size=image_size,
            picture=filter_picture(family.code, weights, problem.distance, family.shape),
            margin=solution.margin,
            objective=solution.objective,
            status=solution.status,
            positives=tuple(matches),
            search=steps,
        )
