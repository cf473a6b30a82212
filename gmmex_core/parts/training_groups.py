"""Dividing exemplars into groups that share their covariances and their search for positives."""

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
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.parts.solver.eq4_problem import SharedCovariances
from gmmex_core.runtime.parallel import CLUSTER
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import METHODS, Settings
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.category_statistics import category_statistics

_MAX_OBJECTS = 1500  # searched for positives; of more, a seeded sample
# Parts that are mined together: large groups are quicker, and small ones finish sooner.
_MIN_GROUP_SIZE, _MAX_GROUP_SIZE = 32, 250


@dataclass(frozen=True)
class TrainingGroup:
    """Exemplars of one template shape, which are mined and solved together."""

    covariances: SharedCovariances
    indices: list[int]  # of its exemplars
    exemplars: list[PreparedExemplar]
    miner: Miner
    progress: Progress

    def mine_positives(self, settings: Settings, progress: Progress) -> list[Windows]:
        """Return each exemplar's positives, itself first."""
        assert settings.n_positives is not None
        return mine(
            self.covariances,
            self.exemplars,
            self.miner,
            settings.n_positives,
            METHODS[settings.method].guided,
            progress,
        )


def with_cost_weights(covariances: SharedCovariances, settings: Settings) -> SharedCovariances:
    """Return the covariances with these settings' weights of sparsity, λ, and of reconstruction, β."""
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
    """Yield the covariances for each shape. They are large, so each is made only when it is asked for."""
    kind = METHODS[settings.method].covariance
    background = Background.generic(feature_map).adapted(photos, shapes, settings.seed, progress.span(0, 0.6))
    category = background.cells
    if kind != "shared":
        category = category_statistics(category, photos, instances, shapes, settings.seed, progress.span(0.6, 1))
    for shape in shapes:
        negative = background.cells.covariance(shape)
        positive = negative if kind == "shared" else category.covariance(shape, neighbours_only=kind == "masked")
        yield with_cost_weights(
            SharedCovariances(
                feature_map, shape, background.mean(shape), negative, positive, background.code_covariance(shape)
            ),
            settings,
        )


def _group_indices(exemplars: Sequence[PreparedExemplar], shape: Shape, check_keypoints: bool) -> Iterator[list[int]]:
    """Yield the indices of exemplars of one shape that can share a search.

    Those that are sought in the same places go together, which narrows it.
    """

    def search_place(index: int) -> tuple[str, float]:
        anchor = exemplars[index].anchor
        if not anchor:
            return "", 0
        keypoint = anchor.keypoint if check_keypoints else None
        return keypoint or "", anchor.place[1]

    cluster = CLUSTER.get()
    groups_wanted = max(4, cluster.threads if cluster else 0)
    size = min(max(len(exemplars) // groups_wanted, _MIN_GROUP_SIZE), _MAX_GROUP_SIZE)
    for anchored in (True, False):
        indices = [
            index
            for index, exemplar in enumerate(exemplars)
            if exemplar.template.shape == shape and bool(exemplar.anchor) == anchored
        ]
        if indices:
            indices.sort(key=search_place)
            yield from (group.tolist() for group in np.array_split(indices, math.ceil(len(indices) / size)))


def groups_of(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    exemplars: Sequence[Exemplar],
    instances: Sequence[Instance],
    settings: Settings,
    progress: Progress,
) -> Iterator[TrainingGroup]:
    """Prepare the exemplars, and yield them in groups, one template shape after another.

    `instances` are the category's objects, and may be empty. `settings` must be resolved.
    """
    check_keypoints = settings.positives == "auto"
    scope = replace(GUIDED if METHODS[settings.method].guided else UNGUIDED, checked=check_keypoints)
    prepared = prepare_exemplars(feature_map, photos, exemplars, instances, settings.cells, progress.span(0, 0.02))
    sampled = seeded_sample(_MAX_OBJECTS, instances, settings.seed)
    smallest_cell = min((exemplar.anchor.cell for exemplar in prepared if exemplar.anchor), default=None)
    shapes = sorted({exemplar.template.shape for exemplar in prepared})
    statistics_end = 0.02 + 0.5 / (1 + len(prepared) / 10)
    by_shape = _shared_covariances(
        feature_map, photos, instances, shapes, settings, progress.span(0.02, statistics_end)
    )
    done = 0
    for covariances in by_shape:
        for indices in _group_indices(prepared, covariances.shape, check_keypoints):
            members = [prepared[index] for index in indices]
            step = progress.span(statistics_end, 1).span(done / len(prepared), (done + len(members)) / len(prepared))
            miner: Miner = (
                InBoxMiner(photos, sampled, members, scope, smallest_cell)
                if members[0].anchor
                else WholeImageMiner(feature_map, photos, members, settings.seed)
            )
            yield TrainingGroup(covariances, indices, members, miner, step)
            done += len(members)
