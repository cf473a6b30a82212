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
    """What all of a category's parts of one shape share. Templates are flattened to d numbers."""

    feature_map: FeatureMap
    shape: Shape
    mean: np.ndarray  # μₓ (d,)
    negative: np.ndarray  # Σ⁻ (d, d)
    positive: np.ndarray  # Σ⁺ (d, d)
    code: np.ndarray  # Σʳˣ (code values, d)
    sparsity: float = 0.0  # λ
    reconstruction: float = 0.0  # β

    @cached_property
    def whitener(self) -> Whitener:
        """The whitener of Σ⁻. Its LDA filters have σ₋ = 1."""
        return Whitener(self.mean, self.negative)


@dataclass(frozen=True)
class Problem:
    """What is one part's own."""

    deltas: np.ndarray  # δᵢ (N, d), the exemplar's first
    target: np.ndarray  # r₁ / D
    scale: float  # c, the Mahalanobis length of δ̄
    distance: float  # D, that of δ₁
    slack_cost: float  # C
    lda: np.ndarray  # the LDA filter, which meets the equality
    lda_spread: float  # its σ₊ + σ₋
    lda_margin: float  # its best γ


def make_problems(
    covariances: SharedCovariances, positives: Sequence[np.ndarray], codes: Sequence[np.ndarray], nu: float
) -> list[Problem]:
    """The problem for each part, from its positives' features (N, d) and its exemplar's image code."""
    deltas = [features - covariances.mean for features in positives]
    filters, scales = covariances.whitener.lda(np.array([each.mean(axis=0) for each in deltas]))
    _, distances = covariances.whitener.lda(np.array([each[0] for each in deltas]))
    spreads = 1 + deviations(filters, covariances.positive)
    problems = []
    for each, code, lda, scale, distance, spread in zip(
        deltas, codes, filters, scales.tolist(), distances.tolist(), spreads.tolist(), strict=True
    ):
        margin = float(np.sort(each @ lda)[math.ceil(nu * len(each) - 1e-9) - 1]) / spread
        target = (code.reshape(-1) / distance).astype(np.float32)
        slack_cost = 1 / (nu * len(each) * spread)
        problems.append(Problem(each, target, scale, distance, slack_cost, lda, spread, max(margin, scale / 10)))
    return problems


def cost(covariances: SharedCovariances, problem: Problem, w: np.ndarray, margin: float) -> float:
    """The bracketed cost, straight from its definition."""
    spread = math.sqrt(w @ covariances.positive @ w) + math.sqrt(w @ covariances.negative @ w)
    slack = np.maximum(0, margin * spread - problem.deltas @ w).sum()
    error = np.sum((covariances.code @ w - problem.target) ** 2)
    return float(
        covariances.sparsity * np.abs(w).sum() + problem.slack_cost * slack + covariances.reconstruction * error
    )


@dataclass(frozen=True)
class Solution:
    """One part at one γ."""

    margin: float
    objective: float  # f(γ)
    slope: float  # f′(γ), from the duals
    weights: np.ndarray
    status: Status
    iterations: int


class Solver(Protocol):
    def solve(self, parts: Sequence[int], margins: Sequence[float]) -> list[Solution]:
        """Solve some of the solver's problems, each at its own γ."""
