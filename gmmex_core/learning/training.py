"""The whole of training: statistics, then mining and solving, a group of parts at a time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from gmmex_core import boxes
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Shape
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.learning.anchored import AnchoredSearch
from gmmex_core.learning.fitting import Fitter, OnStep
from gmmex_core.learning.mining import Search, mine
from gmmex_core.learning.problem import Family
from gmmex_core.learning.roaming import RoamingSearch
from gmmex_core.learning.seeds import Seed, make_seeds
from gmmex_core.parallel import serial_blas
from gmmex_core.parts import Part, SearchStep
from gmmex_core.progress import Progress, Stopped
from gmmex_core.settings import METHODS, Settings
from gmmex_core.statistics.background import Background
from gmmex_core.statistics.category import category_statistics

_OBJECTS = 1500  # searched for positives; of more, a seeded sample
_GROUP = (16, 250)  # parts mined together: large groups are quicker, and small ones finish sooner


@dataclass(frozen=True)
class Watcher:
    """Told of each solve and each finished part, by the exemplar's index, from any thread."""

    on_step: OnStep = lambda index, steps: None
    on_part: Callable[[int, Part], None] = lambda index, part: None


@dataclass
class Training:
    """`parts` maps an exemplar's index to its part, in order. After a stop, some are missing."""

    parts: dict[int, Part] = field(default_factory=dict)
    solve_seconds: float = 0.0


def families(
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    shapes: Sequence[Shape],
    settings: Settings,
    progress: Progress,
) -> Iterator[Family]:
    """The family of each shape. They are large, so each is made when it is asked for."""
    method = METHODS[settings.method]
    background = Background.generic().adapted(photos, shapes, settings.seed, progress.span(0, 0.6))
    category = background.cells
    if method.covariance != "shared":
        step = progress.span(0.6, 1)
        category = category_statistics(category, photos, instances, shapes, settings.seed, step)
    for shape in shapes:
        yield Family(
            shape,
            background.mean(shape),
            background.cells.covariance(shape),
            category.covariance(shape, neighbours_only=method.covariance == "masked"),
            background.code_covariance(shape),
            settings.sparsity,
            # The margin grows with the root of a template's area, and the picture's error does not.
            settings.beta * method.reconstructs * math.sqrt(math.prod(shape) / 25),
        )


def train_parts(
    photos: Sequence[Photo],
    exemplars: Sequence[Exemplar],
    instances: Sequence[Instance],
    settings: Settings,
    progress: Progress,
    watcher: Watcher,
) -> Training:
    """Train a part for each exemplar. `instances` are the category's objects, and may be empty."""
    settings, training = settings.resolved(), Training()
    with suppress(Stopped), serial_blas():
        check = settings.positives == "auto"
        seeds = make_seeds(photos, exemplars, instances, settings.cells, check, progress.span(0, 0.02))
        start = 0.02 + 0.5 / (1 + len(seeds) / 10)
        shapes = sorted({seed.template.shape for seed in seeds})
        for family in families(photos, instances, shapes, settings, progress.span(0.02, start)):
            fitter = Fitter(family, settings)
            for group in _groups(seeds, family.shape):
                done = len(training.parts)
                step = progress.span(start, 1).span(done / len(seeds), (done + len(group)) / len(seeds))
                _train_group(photos, instances, group, fitter, settings, step, watcher, training)
    training.parts = dict(sorted(training.parts.items()))
    return training


def _groups(seeds: Sequence[Seed], shape: Shape) -> Iterator[dict[int, Seed]]:
    """Seeds that can share a search. The smallest parts come first: their features serve all the others."""
    size = min(max(len(seeds) // 4, _GROUP[0]), _GROUP[1])
    for anchored in (True, False):
        alike = [(i, s) for i, s in enumerate(seeds) if s.template.shape == shape and bool(s.home) == anchored]
        alike.sort(key=lambda pair: pair[1].template.cell / (boxes.size(pair[1].home.box) if pair[1].home else 1))
        for first in range(0, len(alike), size):
            yield dict(alike[first : first + size])


def _train_group(
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    group: dict[int, Seed],
    fitter: Fitter,
    settings: Settings,
    progress: Progress,
    watcher: Watcher,
    training: Training,
) -> None:
    assert settings.n_positives is not None
    indices, seeds, guided = list(group), list(group.values()), METHODS[settings.method].guided
    search: Search
    if seeds[0].home:
        chosen = np.sort(np.random.default_rng(settings.seed).permutation(len(instances))[:_OBJECTS])
        search = AnchoredSearch(photos, [instances[index] for index in chosen], seeds, guided=guided)
    else:
        search = RoamingSearch(photos, seeds, settings.seed)
    mining = 0.02 if settings.solver == "clarabel" else 0.9
    positives = mine(fitter.family, seeds, search, settings.n_positives, guided, progress.span(0, mining))

    def on_step(index: int, steps: tuple[SearchStep, ...]) -> None:
        watcher.on_step(indices[index], steps)
        progress.check()

    progress.report("Solving", mining)
    started = time.perf_counter()
    problems = fitter.pose(seeds, positives)
    for done, fit in enumerate(fitter.solve(problems, on_step)):
        training.solve_seconds += time.perf_counter() - started
        size = photos[seeds[done].exemplar.image].size
        part = training.parts[indices[done]] = fitter.finish(seeds[done], positives[done], problems[done], fit, size)
        watcher.on_part(indices[done], part)
        progress.callback("Solving", mining + (1 - mining) * (done + 1) / len(seeds))
        started = time.perf_counter()
