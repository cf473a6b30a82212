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
    """A search for the positives of a fixed list of exemplars."""

    def find(self, filters: Filters, count: int, progress: Progress) -> list[Windows]:
        """Return up to `count` windows for each exemplar's filter, best first."""


def as_filters(covariances: SharedCovariances, weights: np.ndarray, exemplars: Sequence[PreparedExemplar]) -> Filters:
    """Return flattened weights (exemplars, d) as filters that give the background's mean a score of zero."""
    extents = np.array([exemplar.template.extent for exemplar in exemplars])
    return Filters(
        covariances.feature_map,
        weights.reshape(len(exemplars), *covariances.shape, -1),
        weights @ covariances.mean,
        extents,
    )


def mine(
    covariances: SharedCovariances,
    exemplars: Sequence[PreparedExemplar],
    miner: Miner,
    count: int,
    in_rounds: bool,
    progress: Progress,
) -> list[Windows]:
    """Return up to `count` positives for each exemplar, itself first.

    With `in_rounds`, their number grows over several searches. Otherwise the exemplar's own filter finds them all.
    """
    own_windows = [
        Windows(np.array([(exemplar.source.image, exemplar.source.box, 0, False)], MATCH), exemplar.features[None])
        for exemplar in exemplars
    ]
    positives = own_windows
    sizes = [math.ceil(share * count) for share in (_ROUNDS if in_rounds else (1.0,))]
    sizes = [size for size in sizes if size > 1]
    for done, size in enumerate(sizes):
        means = np.array([windows.features.mean(axis=0) for windows in positives])
        weights, _ = covariances.whitener.lda(means - covariances.mean)
        step = progress.span(done / len(sizes), (done + 1) / len(sizes))
        found = miner.find(as_filters(covariances, weights, exemplars), size - 1, step)
        positives = [own + others for own, others in zip(own_windows, found, strict=True)]
        if not any(found):
            break
    return positives
