"""Positive mining: each round searches with the LDA filter of the last round's positives."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from gmmex_core.learning.problem import Family
from gmmex_core.learning.seeds import Candidate, Seed
from gmmex_core.parts import Match
from gmmex_core.progress import Progress

_ROUNDS = (0.25, 0.5, 1.0, 1.0)  # shares of the positives wanted


class Search(Protocol):
    def find(self, filters: np.ndarray, offsets: np.ndarray, count: int, progress: Progress) -> list[list[Candidate]]:
        """Up to `count` windows for each of the flattened filters, best first."""


def mine(
    family: Family, seeds: Sequence[Seed], search: Search, count: int, in_rounds: bool, progress: Progress
) -> list[list[Candidate]]:
    """Up to `count` positives for each seed, its exemplar first."""
    exemplars = [(Match(seed.exemplar.image, seed.exemplar.box, 0.0, False), seed.features) for seed in seeds]
    positives = [[exemplar] for exemplar in exemplars]
    sizes = [math.ceil(share * count) for share in (_ROUNDS if in_rounds else (1.0,))]
    sizes = [size for size in sizes if size > 1]
    for done, size in enumerate(sizes):
        means = np.array([np.mean([features for _, features in each], axis=0) for each in positives])
        filters, _ = family.lda(means - family.mean)
        step = progress.span(done / len(sizes), (done + 1) / len(sizes))
        found = search.find(filters, filters @ family.mean, size - 1, step)
        positives = [[exemplar, *others] for exemplar, others in zip(exemplars, found, strict=True)]
        if not any(found):
            break
    return positives
