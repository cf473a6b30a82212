"""A thousand parts of birds through the command line, against Clarabel's time for one γ of one part.

python -m tests.benchmarks.thousand
"""

import numpy as np

from gmmex_core import Settings
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.parts.sampling import sample
from gmmex_core.parts.solver.reference import ReferenceSolver
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import ON_HOG, arrays_of, measured, project_of
from tests.problems import mined_problems


def main():
    with project_of("birds/train.json") as project:
        photos, instances = arrays_of(project)
        train = "train", project.path, "--model", "m", "--parts", 1000, *ON_HOG
        runs = {
            name: measured(*train, *more)
            for name, more in (("cold", ()), ("cached", ()), ("fast", ("--margin", "predict")))
        }
        peak = max(cost.gigabytes for cost, _ in runs.values())
        fitter, problems = mined_problems(
            photos, sample(HOG, photos, instances, 3, 0, 0, Progress()), instances, Settings()
        )
    times = []
    for problem, (found, _) in zip(problems, fitter.solve(problems), strict=True):
        reference = ReferenceSolver(fitter.covariances, [problem])
        reference.solve([0], [found.margin])
        times.append(reference.clarabel_seconds)
    clarabel = np.median(times)
    print(f"One Clarabel solve: {clarabel:.1f} s, the median of {np.round(times, 1)}. Peak memory: {peak:.2f} GB.")
    for name, ((wall, *_), result) in runs.items():
        solve, converged = result["seconds"]["solve"], sum(part["status"] == "converged" for part in result["parts"])
        print(
            f"{name}: {wall:.1f} s in all ({wall / clarabel:.1f} solves), "
            f"{solve:.1f} s solving ({solve / clarabel:.2f}), "
            f"{converged} converged, margin error {result['margin_error']}"
        )


if __name__ == "__main__":
    main()
