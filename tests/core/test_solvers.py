from dataclasses import replace

import numpy as np
import pytest

from gmmex_core import Settings
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.parts.part import Status
from gmmex_core.parts.solver import batched, line_search
from gmmex_core.parts.solver.batched import BatchedSolver, Factors
from gmmex_core.parts.solver.eq4_problem import cost
from gmmex_core.parts.solver.reference import ReferenceSolver
from tests.problems import mined_problems
from tests.support import box_on


@pytest.fixture(scope="module")
def problems(cats):
    """Problems of 16 cells or so, which Clarabel solves in a second or two."""
    photos, instances = [Photo.of(image) for image in cats[0]], [Instance(*each) for each in cats[1]]

    def make(width=0.35, height=0.35, **settings):
        exemplars = [Exemplar(*box_on(cats[1][i], name, width, height)) for i, name in enumerate(["nose", "left_eye"])]
        return mined_problems(photos, exemplars, instances, Settings(cells=16, **settings))

    return make


def searched(fitter, problems, margin=None):
    return [solution for solution, _ in fitter.solve(problems, margin and [margin] * len(problems))]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "exemplar"},
        {"n_positives": 1, "width": 0.5, "height": 0.3},
        {"method": "paper", "width": 0.25, "height": 0.45},
        {"n_positives": 24},
    ],
    ids=str,
)
def test_the_batched_solver_reaches_clarabels_optimum(problems, options):
    fitter, posed = problems(**options)
    ours = searched(fitter, posed)[0]
    (reference,) = ReferenceSolver(fitter.covariances, posed).solve([0], [ours.margin])
    assert ours.status == reference.status == Status.CONVERGED
    assert ours.objective == pytest.approx(reference.objective, abs=1e-3 * (ours.margin - reference.objective))
    assert ours.objective <= reference.objective + 1e-4
    assert ours.margin - cost(fitter.covariances, posed[0], ours.weights, ours.margin) == pytest.approx(
        ours.objective, 1e-4
    )
    assert ours.weights @ posed[0].deltas.mean(axis=0) == pytest.approx(posed[0].scale, 1e-4)
    assert 0.3 < np.mean(ours.weights != 0) < 1
    assert np.corrcoef(ours.weights, reference.weights)[0, 1] > 0.99


@pytest.mark.parametrize("positives", [1, 10, 24])
def test_the_search_ends_at_the_peak_of_a_fine_grid(problems, positives):
    fitter, posed = problems(n_positives=positives)
    for problem, found in zip(posed, searched(fitter, posed), strict=True):
        grid = found.margin * np.linspace(0.95, 1.05, 41)
        solved = BatchedSolver(Factors(fitter.covariances), [problem] * len(grid), 1e-5).solve(range(len(grid)), grid)
        peak = max(solved, key=lambda each: each.objective).margin
        assert abs(found.margin / peak - 1) <= line_search.TOLERANCE


def test_the_duals_give_the_slope(problems):
    fitter, (problem, _) = problems(n_positives=20)
    margins = problem.lda_margin * np.array([0.895, 0.9, 0.905])
    left, middle, right = BatchedSolver(Factors(fitter.covariances), [problem] * 3, 1e-6).solve(range(3), margins)
    assert middle.slope == pytest.approx((right.objective - left.objective) / (margins[2] - margins[0]), abs=0.02)


def test_a_part_does_not_depend_on_its_batch(problems):
    fitter, posed = problems(n_positives=20)
    short = replace(posed[1], deltas=posed[1].deltas[:1], slack_cost=0.6)
    short = replace(short, lda=fitter.covariances.whitener.lda(short.deltas)[0][0], scale=short.distance)
    together = BatchedSolver(Factors(fitter.covariances), [posed[0], short]).solve([0, 1], [4.0, 6.0])
    for problem, with_others in zip([posed[0], short], together, strict=True):
        (alone,) = BatchedSolver(Factors(fitter.covariances), [problem]).solve([0], [with_others.margin])
        assert alone.status == with_others.status == Status.CONVERGED
        assert alone.objective == pytest.approx(with_others.objective, rel=1e-4)


@pytest.mark.parametrize(
    "options", [{"sparsity": 0}, {"sparsity": 0.1}, {"beta": 10}, {"nu": 0.05}, {"margin": 100}, {"margin": 2}], ids=str
)
def test_the_ends_of_each_range_converge(problems, options):
    for solution in searched(*problems(n_positives=10, **options), options.get("margin")):
        assert solution.status == Status.CONVERGED
        assert np.isfinite(solution.weights).all() and solution.weights.any()


def test_a_solve_that_is_cut_short_says_so(problems, monkeypatch):
    monkeypatch.setattr(batched, "MAX_ITERATIONS", 5)
    fitter, posed = problems(n_positives=1)
    assert {solution.status for solution in searched(fitter, posed, 3)} == {Status.INACCURATE}
