"""The batched solver against Clarabel, on parts of birds: accuracy, the search, and speed.

python -m tests.benchmarks.solver [hog] [pretrained]
"""

import sys

import numpy as np

from gmmex_core import Settings
from gmmex_core.parts.fitting import Fitter
from gmmex_core.parts.solver.batched import BatchedSolver, Factors
from gmmex_core.parts.solver.reference import ReferenceSolver
from gmmex_core.runtime.parallel import CORES, thread_map
from tests.benchmarks.common import arrays_of, exemplars_on_keypoints, feature_maps_named, project_of, timed
from tests.problems import mined_problems

SHAPES = [(25, 1.0), (25, 2.7), (25, 0.6), (36, 1.0)]  # cells, and width over height
GRID = 1 + np.linspace(-0.04, 0.04, 41)
GRIDDED = 8  # parts whose search is checked on the grid


def search(family, settings, problems):
    """Every time counts the solver's set-up: nothing is kept from an earlier call."""
    return [solution for solution, _ in Fitter(family, settings.resolved()).solve(problems)]


def solve_at(family, problems, margins, **options):
    factors = Factors(family)

    def solve(share):
        return BatchedSolver(factors, [problems[i] for i in share], **options).solve(range(len(share)), margins[share])

    return [each for found in thread_map(solve, np.array_split(range(len(problems)), CORES)) for each in found]


def compare(photos, instances, feature_map):
    print(f"\n{feature_map.key}")
    print("| Cells | Positives | Error in f | Error in γ | Fewest non-zero | Clarabel | In a batch | Alone, searched |")
    print("|---|---|---|---|---|---|---|---|")
    for cells, aspect in SHAPES:
        for positives in (1, 10, 40):
            settings = Settings(cells=cells, n_positives=positives)
            exemplars = exemplars_on_keypoints(instances, 100, aspect)
            fitter, problems = mined_problems(photos, exemplars, instances, settings, feature_map)
            family, found = fitter.covariances, search(fitter.covariances, settings, problems)
            assert all(each.status == "converged" for each in found)
            margins = np.array([each.margin for each in found])

            reference = ReferenceSolver(family, problems)
            (exact,) = reference.solve([0], margins[:1])
            clarabel = reference.clarabel_seconds
            batch, cold = timed(solve_at, family, problems, margins)
            error = max(abs(each.objective / exact.objective - 1) for each in (found[0], cold[0]))
            alone = np.median([timed(search, family, settings, [problem])[0] for problem in problems[:5]])

            misses = []
            for problem, margin in zip(problems[:GRIDDED], margins, strict=False):
                grid = solve_at(family, [problem] * len(GRID), margin * GRID, tolerance=1e-5)
                misses.append(abs(margin / max(grid, key=lambda each: each.objective).margin - 1))
            print(
                f"| {family.shape[1]}×{family.shape[0]} | {positives} | {error:.3%} | {max(misses):.1%} "
                f"| {min(np.mean(each.weights != 0) for each in found):.0%} | {clarabel:.1f} s "
                f"| {10 * batch:.2f} ms, {100 * clarabel / batch:,.0f}× "
                f"| {1000 * alone:.0f} ms, 1/{clarabel / alone:.0f} |",
                flush=True,
            )


def main(names):
    photos, instances = arrays_of(project_of("birds/train.json"))
    for feature_map in feature_maps_named(names):
        compare(photos, instances, feature_map)


if __name__ == "__main__":
    main(sys.argv[1:])
