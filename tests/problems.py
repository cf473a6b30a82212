"""Solver problems from real mining, for the tests and the benchmarks."""

from dataclasses import replace

from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.parts.fitting import Fitter
from gmmex_core.parts.training_groups import groups_of
from gmmex_core.runtime.progress import Progress


def mined_problems(photos, exemplars, instances, settings, feature_map=HOG):
    """A fitter and its problems. The exemplars must share a shape."""
    settings = replace(settings.resolved(), positives="mined")
    groups = list(groups_of(feature_map, photos, exemplars, instances, settings, Progress()))
    assert len({group.covariances.shape for group in groups}) == 1
    fitter = Fitter(groups[0].covariances, settings)
    return fitter, [
        problem
        for group in groups
        for problem in fitter.make_problems(group.exemplars, group.mine_positives(settings, Progress()))
    ]
