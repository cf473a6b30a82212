"""Eq. 1 and Eq. 4 in their bounded form. docs/method.md derives it.

At a margin γ, with δᵢ = xᵢ − μₓ and σ±(w) = √(wᵀΣ±w), both solvers minimise

    cost(w) = λ‖w‖₁ + C Σᵢ max(0, γ(σ₊ + σ₋) − wᵀδᵢ) + β‖Σʳˣw − r₁/D‖²   such that   wᵀδ̄ = c

and the search maximises f(γ) = γ − cost. The equality is the departure from the paper, whose problem is
unbounded without it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.template import Shape
from gmmex_core.parts.part import Status
from gmmex_core.whitening.whitener import Whitener, deviations


@dataclass(frozen=True, eq=False)
class SharedCovariances:
    """The statistics and the weights λ and β that all of a category's parts of one shape share.

    Windows are flattened to d numbers.
    """

    feature_map: FeatureMap
    shape: Shape
    mean: np.ndarray  # μₓ (d,), of the background
    negative: np.ndarray  # Σ⁻ (d, d), of the background
    positive: np.ndarray  # Σ⁺ (d, d), of the category
    code: np.ndarray  # Σʳˣ (code values, d), between the image code and the features
    sparsity: float = 0.0  # λ
    reconstruction: float = 0.0  # β

    @cached_property
    def whitener(self) -> Whitener:
        """The whitener of Σ⁻. Its LDA filters have σ₋ = 1."""
        return Whitener(self.mean, self.negative)


@dataclass(frozen=True)
class Problem:
    """One part's data for Eq. 4: its centred positives, its exemplar's image code, and an LDA filter to start from."""

    deltas: np.ndarray  # δᵢ (N, d), the exemplar's first
    target: np.ndarray  # r₁ / D
    scale: float  # c, the Mahalanobis length of δ̄
    distance: float  # D, the Mahalanobis length of δ₁
    slack_cost: float  # C
    lda: np.ndarray  # the LDA filter, which meets the equality
    lda_spread: float  # its σ₊ + σ₋
    lda_margin: float  # its best γ


def make_problems(
    covariances: SharedCovariances, positives: Sequence[np.ndarray], codes: Sequence[np.ndarray], nu: float
) -> list[Problem]:
    """Return the problem for each part, from its positives' features (N, d) and its exemplar's image code.

    `nu` is about the share of positives that may lie inside the margin. It sets C.
    """
    part_deltas = [features - covariances.mean for features in positives]
    filters, scales = covariances.whitener.lda(np.array([deltas.mean(axis=0) for deltas in part_deltas]))
    _, distances = covariances.whitener.lda(np.array([deltas[0] for deltas in part_deltas]))
    spreads = 1 + deviations(filters, covariances.positive)
    problems = []
    for deltas, code, lda, scale, distance, spread in zip(
        part_deltas, codes, filters, scales.tolist(), distances.tolist(), spreads.tolist(), strict=True
    ):
        # For a fixed filter, the best margin leaves the share ν of the positives inside it.
        quantile = float(np.sort(deltas @ lda)[math.ceil(nu * len(deltas) - 1e-9) - 1])
        problems.append(
            Problem(
                deltas=deltas,
                target=(code.reshape(-1) / distance).astype(np.float32),
                scale=scale,
                distance=distance,
                slack_cost=1 / (nu * len(deltas) * spread),
                lda=lda,
                lda_spread=spread,
                lda_margin=max(quantile / spread, scale / 10),
            )
        )
    return problems


def cost(covariances: SharedCovariances, problem: Problem, w: np.ndarray, margin: float) -> float:
    """Return cost(w) at a margin γ, straight from its definition at the top of this module."""
    spread = math.sqrt(w @ covariances.positive @ w) + math.sqrt(w @ covariances.negative @ w)
    slack = np.maximum(0, margin * spread - problem.deltas @ w).sum()
    error = np.sum((covariances.code @ w - problem.target) ** 2)
    return float(
        covariances.sparsity * np.abs(w).sum() + problem.slack_cost * slack + covariances.reconstruction * error
    )


@dataclass(frozen=True)
class Solution:
    """The filter that solves one part's problem at one margin γ."""

    margin: float
    objective: float  # f(γ)
    slope: float  # f′(γ), from the duals
    weights: np.ndarray
    status: Status
    iterations: int


class Solver(Protocol):
    """A solver of a fixed list of problems."""

    def solve(self, parts: Sequence[int], margins: Sequence[float]) -> list[Solution]:
        """Solve some of the solver's problems, each at its own γ."""
