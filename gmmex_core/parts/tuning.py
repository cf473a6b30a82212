"""Choosing ν, β and λ by grid search. The positives do not depend on them, so they are mined once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.parts.fitting import Fitter
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_ap import score_parts
from gmmex_core.parts.training_groups import groups_of, with_cost_weights
from gmmex_core.runtime.parallel import serial_blas
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import METHODS, Settings

_NU, _BETA, _SPARSITY = (0.4, 0.8, 0.9), (0.18, 0.7, 2.0), (0.001, 0.0035, 0.012)


@dataclass(frozen=True)
class Trial:
    """One point of the grid, and how well its parts did on the validation objects."""

    settings: Settings
    score: float  # mean part AP, in percent


def grid_search(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    exemplars: Sequence[Exemplar],
    instances: Sequence[Instance],
    validation: tuple[Sequence[Photo], Sequence[Instance]],
    settings: Settings,
    progress: Progress,
) -> list[Trial]:
    """Train the exemplars at every point of the grid and at `settings` themselves, and return the trials best first.

    They are scored on the `validation` photographs and objects. A tie goes to `settings`.
    """
    settings = replace(settings.resolved(), margin="search")
    if METHODS[settings.method].trainer != "cone":
        raise GmmexError(f"The method {settings.method} has no ν, β or λ to tune.")
    grid = (
        replace(settings, nu=nu, beta=beta, sparsity=sparsity) for nu, beta, sparsity in product(_NU, _BETA, _SPARSITY)
    )
    parts: dict[Settings, list[Part]] = {trial: [] for trial in (settings, *grid)}
    with serial_blas():
        done = 0
        for group in groups_of(feature_map, photos, exemplars, instances, settings, progress.span(0, 0)):
            positives = group.mine_positives(settings, group.progress)
            for trial, trained in parts.items():
                progress.report("Solving", 0.8 * done / (len(parts) * len(exemplars)))
                fitter = Fitter(with_cost_weights(group.covariances, trial), trial)
                problems = fitter.make_problems(group.exemplars, positives)
                trained += map(fitter.finish, group.exemplars, positives, problems, fitter.solve(problems))
                done += len(problems)
    all_parts = [part for trained in parts.values() for part in trained]
    scores = score_parts(all_parts, *validation, progress.span(0.8, 1))
    size = len(exemplars)
    trials = [Trial(trial, scores.mean_of(slice(i * size, (i + 1) * size))) for i, trial in enumerate(parts)]
    return sorted(trials, key=lambda trial: -trial.score)
