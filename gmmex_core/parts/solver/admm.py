"""The iteration of the batched solver: over-relaxed ADMM, in float32, on many parts at once.

The filter w has four copies: one for the L1 term, one in each cone, and its scores Δw. Each copy and its
dual are held as one point q, whose proximal step is the copy and whose remainder is the dual. A cone's
copy is always a multiple θ of its q, so Σq, its image, is carried beside q and no matrix root is needed.

The symbols are those of `eq4_problem.py`. Δ (N, d) has the centred positives δᵢ as its rows.
"""

import math
from typing import NamedTuple

import numpy as np

from gmmex_core.runtime.compiled import kernel

RELAXATION = 1.7

# The vectors of a part's state: q for the L1 term, and q and Σq for the cones of Σ⁺ and of Σ⁻.
SPARSE, POSITIVE, POSITIVE_IMAGE, NEGATIVE, NEGATIVE_IMAGE = range(5)


class Shared(NamedTuple):
    """The matrices and penalties that all the parts of one shape share, at one value of ρ."""

    inverse: np.ndarray  # M⁻¹, where M = 2βΣʳˣᵀΣʳˣ + ρ(Σ⁺ + Σ⁻) + ρ₁I
    positive: np.ndarray  # Σ⁺
    negative: np.ndarray  # Σ⁻
    cone_penalty: float  # ρ
    sparse_penalty: float  # ρ₁
    sparsity: float  # λ


class State(NamedTuple):
    """The data and the iterates of P parts, one row each. Those with fewer than N positives leave the rest unused."""

    counts: np.ndarray  # (P,) of positives
    scales: np.ndarray  # (P,) c
    slack_costs: np.ndarray  # (P,) C
    score_penalties: np.ndarray  # (P,) ρₛ
    pulls: np.ndarray  # (P, d) 2βΣʳˣᵀr₁/D
    solved: np.ndarray  # (P, N, d) ΔM⁻¹
    woodbury: np.ndarray  # (P, N, N) (I/ρₛ + ΔM⁻¹Δᵀ)⁻¹
    points: np.ndarray  # (P, 5d + N): the five vectors, then the scores' q
    duals: np.ndarray  # (P, N) α


@kernel
def _unpack(state: State, part: int) -> tuple[np.ndarray, np.ndarray]:
    """Return views of a part's five vectors (5, d), and of its scores' q (N,)."""
    size, point = state.pulls.shape[1], state.points[part]
    return point[: 5 * size].reshape(5, size), point[5 * size :]


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@kernel
def _hinge_step(state: State, part: int, margin: float, cone_penalty: float) -> tuple[float, float]:
    """Take the joint proximal step of the cones and the scores: set the duals α, and return θ for each cone.

    Given a = Σα, the cones shrink by γa/ρ, which sets the threshold, which sets each α. That is one
    monotone, piecewise linear equation in a: Newton's method inside a bracket.
    """
    vectors, scores = _unpack(state, part)
    count, duals = state.counts[part], state.duals[part]
    penalty, limit = state.score_penalties[part], state.slack_costs[part]
    sigma_plus = math.sqrt(max(_dot(vectors[POSITIVE], vectors[POSITIVE_IMAGE]), 1e-20))
    sigma_minus = math.sqrt(max(_dot(vectors[NEGATIVE], vectors[NEGATIVE_IMAGE]), 1e-20))
    rate = margin / cone_penalty
    low, high = -1e-9, count * limit + 1e-9
    total = duals.sum()
    for _ in range(80):
        threshold = margin * (max(0.0, sigma_plus - rate * total) + max(0.0, sigma_minus - rate * total))
        unclipped = 0
        for i in range(count):
            duals[i] = min(limit, max(0.0, penalty * (threshold - scores[i])))
            unclipped += 0 < duals[i] < limit
        excess = duals.sum() - total
        if abs(excess) < 1e-10:
            break
        low, high = (total, high) if excess > 0 else (low, total)
        open_cones = (sigma_plus > rate * total) + (sigma_minus > rate * total)  # not yet shrunk to zero
        total += excess / (1 + unclipped * penalty * margin * rate * open_cones)
        if not low < total < high:
            total = (low + high) / 2
    return max(0.0, 1 - rate * total / sigma_plus), max(0.0, 1 - rate * total / sigma_minus)


@kernel
def iterate(shared: Shared, state: State, parts: np.ndarray, margins: np.ndarray, steps: int) -> None:
    """Advance these parts by `steps` iterations, each at its own γ. An iteration is three matrix products."""
    size = shared.inverse.shape[0]
    right_side = np.empty((len(parts), size), np.float32)
    shrink = np.empty((len(parts), 2))
    relax, sparse_penalty = np.float32(RELAXATION), np.float32(shared.sparse_penalty)
    l1_threshold = np.float32(shared.sparsity / shared.sparse_penalty)
    for _step in range(steps):
        for row, part in enumerate(parts):
            shrink[row] = _hinge_step(state, part, margins[row], shared.cone_penalty)
            plus = np.float32(shared.cone_penalty * (2 * shrink[row, 0] - 1))
            minus = np.float32(shared.cone_penalty * (2 * shrink[row, 1] - 1))
            vectors, _ = _unpack(state, part)
            for i in range(size):
                q = vectors[SPARSE, i]
                reflected = q - np.float32(2) * min(l1_threshold, max(-l1_threshold, q))
                cones = plus * vectors[POSITIVE_IMAGE, i] + minus * vectors[NEGATIVE_IMAGE, i]
                right_side[row, i] = state.pulls[part, i] + cones + sparse_penalty * reflected
        weights = np.dot(right_side, shared.inverse)
        for row, part in enumerate(parts):
            _score_step(state, part, right_side[row], weights[row])
        positive, negative = np.dot(weights, shared.positive), np.dot(weights, shared.negative)
        for row, part in enumerate(parts):
            plus, minus = np.float32(1 - relax * shrink[row, 0]), np.float32(1 - relax * shrink[row, 1])
            vectors, _ = _unpack(state, part)
            w = weights[row]
            sparse = vectors[SPARSE]
            for i in range(size):
                sparse[i] += relax * (w[i] - sparse[i] + min(l1_threshold, max(-l1_threshold, sparse[i])))
            _blend(vectors[POSITIVE], plus, w)
            _blend(vectors[POSITIVE_IMAGE], plus, positive[row])
            _blend(vectors[NEGATIVE], minus, w)
            _blend(vectors[NEGATIVE_IMAGE], minus, negative[row])
    for row, part in enumerate(parts):
        _hinge_step(state, part, margins[row], shared.cone_penalty)


@kernel
def _blend(q: np.ndarray, keep: np.float32, new: np.ndarray) -> None:
    """Set q to keep · q + RELAXATION · new, in place."""
    for i in range(len(q)):
        q[i] = keep * q[i] + np.float32(RELAXATION) * new[i]


@kernel
def _score_step(state: State, part: int, right_side: np.ndarray, weights: np.ndarray) -> None:
    """Add the rank-N correction to `weights`, which also meets the equality, and move the scores' q."""
    count, penalty = state.counts[part], state.score_penalties[part]
    solved, woodbury = state.solved[part], state.woodbury[part]
    scores, duals = _unpack(state, part)[1], state.duals[part]
    gap, pull, lift = np.empty(count), np.zeros(count), np.zeros(count)
    for i in range(count):
        gap[i] = scores[i] + 2 * duals[i] / penalty - _dot(solved[i], right_side)
    shortfall, response = count * state.scales[part], 0.0
    for i in range(count):
        for j in range(count):
            pull[i] += woodbury[i, j] * gap[j]
            lift[i] += woodbury[i, j]
        shortfall -= scores[i] + (2 * duals[i] - pull[i]) / penalty
        response += 1 - lift[i] / penalty
    multiplier = shortfall / response
    for i in range(count):
        force = pull[i] + multiplier * lift[i]
        scores[i] += RELAXATION * (multiplier + (duals[i] - force) / penalty)
        row, step = solved[i], np.float32(force)
        for k in range(len(weights)):
            weights[k] += step * row[k]
