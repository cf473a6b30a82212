"""Solver problems from real mining, for the tests and the benchmarks."""

from gmmex_core.learning.anchored import AnchoredSearch
from gmmex_core.learning.fitting import Fitter
from gmmex_core.learning.mining import mine
from gmmex_core.learning.seeds import make_seeds
from gmmex_core.learning.training import families
from gmmex_core.progress import Progress


def mined_problems(photos, exemplars, instances, settings):
    """A fitter and its problems. The exemplars must share a shape and lie in objects."""
    settings, progress = settings.resolved(), Progress()
    seeds = make_seeds(photos, exemplars, instances, settings.cells, False, progress)
    (shape,) = {seed.template.shape for seed in seeds}
    (family,) = families(photos, instances, [shape], settings, progress)
    search = AnchoredSearch(photos, instances, seeds, guided=True)
    fitter = Fitter(family, settings)
    return fitter, fitter.pose(seeds, mine(family, seeds, search, settings.n_positives, True, progress))
