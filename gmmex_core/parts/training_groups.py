"""From exemplars to groups that share their statistics and their search for positives."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Shape
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.parts.mining.in_boxes import GUIDED, UNGUIDED, InBoxMiner
from gmmex_core.parts.mining.rounds import Miner, mine
from gmmex_core.parts.mining.whole_images import WholeImageMiner
from gmmex_core.parts.prepared_exemplars import PreparedExemplar, Windows, prepare_exemplars
from gmmex_core.parts.sampling import at_most
from gmmex_core.parts.solver.eq4_problem import SharedCovariances
from gmmex_core.runtime.parallel import CLUSTER
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import METHODS, Settings
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.category_statistics import category_statistics

_OBJECTS = 1500  # searched for positives; of more, a seeded sample
_GROUP = (32, 250)  # parts mined together: large groups are quicker, and small ones finish sooner


@dataclass(frozen=True)
class TrainingGroup:
    covariances: SharedCovariances
    indices: list[int]  # of its exemplars
    exemplars: list[PreparedExemplar]
    search: Miner
    progress: Progress

    def mine_positives(self, settings: Settings, progress: Progress) -> list[Windows]:
        """Each seed's positives."""
        assert settings.n_positives is not None
        return mine(
            self.covariances,
            self.exemplars,
            self.search,
            settings.n_positives,
            METHODS[settings.method].guided,
            progress,
        )


def weighted(covariances: SharedCovariances, settings: Settings) -> SharedCovariances:
    """The family under these settings' λ and β."""
    assert settings.beta is not None
    # The margin grows with the root of a template's area, and the picture's error does not.
    beta = settings.beta * math.sqrt(math.prod(covariances.shape) / 25)
    return replace(covariances, sparsity=settings.sparsity, reconstruction=beta)


def _shared_covariances(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    shapes: Sequence[Shape],
    settings: Settings,
    progress: Progress,
) -> Iterator[SharedCovariances]:
    """They are large, so each is made when it is asked for."""
    kind = METHODS[settings.method].covariance
    background = Background.generic(feature_map).adapted(photos, shapes, settings.seed, progress.span(0, 0.6))
    category = background.cells
    if kind != "shared":
        category = category_statistics(category, photos, instances, shapes, settings.seed, progress.span(0.6, 1))
    for shape in shapes:
        negative = background.cells.covariance(shape)
        positive = negative if kind == "shared" else category.covariance(shape, neighbours_only=kind == "masked")
        yield weighted(
            SharedCovariances(
                feature_map, shape, background.mean(shape), negative, positive, background.code_covariance(shape)
            ),
            settings,
        )


def _divided(exemplars: Sequence[PreparedExemplar], shape: Shape, checked: bool) -> Iterator[list[int]]:
    """Seeds that can share a search. Those that look in the same places go together, which narrows it."""

    def whereabouts(index: int) -> tuple[str, float]:
        anchor = exemplars[index].anchor
        return ((checked and anchor.keypoint) or "", anchor.place[1]) if anchor else ("", 0)

    cluster = CLUSTER.get()
    size = min(max(len(exemplars) // max(4, cluster.threads if cluster else 0), _GROUP[0]), _GROUP[1])
    for anchored in (True, False):
        alike = [
            i for i, seed in enumerate(exemplars) if seed.template.shape == shape and bool(seed.anchor) == anchored
        ]
        if alike:
            alike.sort(key=whereabouts)
            yield from (each.tolist() for each in np.array_split(alike, math.ceil(len(alike) / size)))


def groups_of(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    exemplars: Sequence[Exemplar],
    instances: Sequence[Instance],
    settings: Settings,
    progress: Progress,
) -> Iterator[TrainingGroup]:
    """`instances` are the category's objects, and may be empty. `settings` must be resolved."""
    method, checked = METHODS[settings.method], settings.positives == "auto"
    prepared = prepare_exemplars(feature_map, photos, exemplars, instances, settings.cells, progress.span(0, 0.02))
    sampled = at_most(_OBJECTS, instances, settings.seed)
    scope = replace(GUIDED if method.guided else UNGUIDED, checked=checked)
    finest = min((seed.anchor.cell for seed in prepared if seed.anchor), default=None)
    start, done = 0.02 + 0.5 / (1 + len(prepared) / 10), 0
    shapes = sorted({seed.template.shape for seed in prepared})
    for covariances in _shared_covariances(
        feature_map, photos, instances, shapes, settings, progress.span(0.02, start)
    ):
        for indices in _divided(prepared, covariances.shape, checked):
            some = [prepared[index] for index in indices]
            step = progress.span(start, 1).span(done / len(prepared), (done + len(some)) / len(prepared))
            search: Miner = (
                InBoxMiner(photos, sampled, some, scope, finest)
                if some[0].anchor
                else WholeImageMiner(feature_map, photos, some, settings.seed)
            )
            yield TrainingGroup(covariances, indices, some, search, step)
            done += len(some)
