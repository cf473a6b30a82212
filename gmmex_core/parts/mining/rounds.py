"""Positive mining: each round searches with the LDA filter of the last round's positives."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from gmmex_core.parts.prepared_exemplars import PreparedExemplar, Windows
from gmmex_core.parts.solver.eq4_problem import SharedCovariances
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filters import Filters
from gmmex_core.scan.matches import MATCH

_ROUNDS = (0.25, 0.5, 1.0, 1.0)  # shares of the positives wanted


class Miner(Protocol):
    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Up to `count` windows for each filter, best first."""


def as_filters(covariances: SharedCovariances, weights: np.ndarray, exemplars: Sequence[PreparedExemplar]) -> Filters:
    """Flattened weights, one for each seed, as filters that score the background's mean zero."""
    extents = np.array([seed.template.extent for seed in exemplars])
    return Filters(
        covariances.feature_map,
        weights.reshape(len(exemplars), *covariances.shape, -1),
        weights @ covariances.mean,
        extents,
    )


def mine(
    covariances: SharedCovariances,
    exemplars: Sequence[PreparedExemplar],
    search: Miner,
    count: int,
    in_rounds: bool,
    progress: Progress,
) -> list[Windows]:
    """Up to `count` positives for each seed, its exemplar first."""
    positives = own_windows = [
        Windows(np.array([(seed.exemplar.image, seed.exemplar.box, 0, False)], MATCH), seed.features[None])
        for seed in exemplars
    ]
    sizes = [math.ceil(share * count) for share in (_ROUNDS if in_rounds else (1.0,))]
    sizes = [size for size in sizes if size > 1]
    for done, size in enumerate(sizes):
        filters, _ = covariances.whitener.lda(
            np.array([each.features.mean(axis=0) for each in positives]) - covariances.mean
        )
        step = progress.span(done / len(sizes), (done + 1) / len(sizes))
        found = search.find(as_filters(covariances, filters, exemplars), size - 1, step)
        positives = [exemplar + others for exemplar, others in zip(own_windows, found, strict=True)]
        if not any(found):
            break
    return positives
