"""The iteration of the batched solver: over-relaxed ADMM, in float32, on many parts at once.

The filter w has four copies: one for the L1 term, one in each cone, and its scores Δw. Each copy and its
dual are held as one point q, whose proximal step is the copy and whose remainder is the dual. A cone's
copy is always a multiple θ of its q, so Σq is carried beside q and no matrix root is needed.
"""

import math
from typing import NamedTuple

import numpy as np

from gmmex_core.runtime.compiled import kernel

RELAXATION = 1.7

# The vectors of a part's state.
SPARSE, POSITIVE, POSITIVE_IMAGE, NEGATIVE, NEGATIVE_IMAGE = range(5)


class Shared(NamedTuple):
    inverse: np.ndarray  # M⁻¹, where M = 2βΣʳˣᵀΣʳˣ + ρ(Σ⁺ + Σ⁻) + ρ₁I
    positive: np.ndarray
    negative: np.ndarray
    cone_penalty: float  # ρ
    sparse_penalty: float  # ρ₁
    sparsity: float  # λ


class State(NamedTuple):
    """One row a part. Parts with fewer than N positives leave the rest of their rows unused."""

    counts: np.ndarray  # (P,)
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
    """The joint proximal step of the cones and the scores. Sets α, and returns θ for each cone.

    Given a = Σα, the cones shrink by γa/ρ, which sets the threshold, which sets each α. That is one
    monotone, piecewise linear equation in a: Newton's method inside a bracket.
    """
    vectors, scores = _unpack(state, part)
    count, duals = state.counts[part], state.duals[part]
    penalty, limit = state.score_penalties[part], state.slack_costs[part]
    plus = math.sqrt(max(_dot(vectors[POSITIVE], vectors[POSITIVE_IMAGE]), 1e-20))
    minus = math.sqrt(max(_dot(vectors[NEGATIVE], vectors[NEGATIVE_IMAGE]), 1e-20))
    rate = margin / cone_penalty
    low, high, total = -1e-9, count * limit + 1e-9, duals.sum()
    for _ in range(80):
        threshold = margin * (max(0.0, plus - rate * total) + max(0.0, minus - rate * total))
        free = 0
        for i in range(count):
            duals[i] = min(limit, max(0.0, penalty * (threshold - scores[i])))
            free += 0 < duals[i] < limit
        excess = duals.sum() - total
        if abs(excess) < 1e-10:
            break
        low, high = (total, high) if excess > 0 else (low, total)
        total += excess / (1 + free * penalty * margin * rate * ((plus > rate * total) + (minus > rate * total)))
        if not low < total < high:
            total = (low + high) / 2
    return max(0.0, 1 - rate * total / plus), max(0.0, 1 - rate * total / minus)


@kernel
def iterate(shared: Shared, state: State, parts: np.ndarray, margins: np.ndarray, steps: int) -> None:
    """Advance these parts, each at its own γ. A step is three matrix products over the batch."""
    size = shared.inverse.shape[0]
    right = np.empty((len(parts), size), np.float32)
    shrink = np.empty((len(parts), 2))
    relax, sparse_penalty = np.float32(RELAXATION), np.float32(shared.sparse_penalty)
    cut = np.float32(shared.sparsity / shared.sparse_penalty)
    for _step in range(steps):
        for row, part in enumerate(parts):
            shrink[row] = _hinge_step(state, part, margins[row], shared.cone_penalty)
            plus = np.float32(shared.cone_penalty * (2 * shrink[row, 0] - 1))
            minus = np.float32(shared.cone_penalty * (2 * shrink[row, 1] - 1))
            v, _ = _unpack(state, part)
            for i in range(size):
                q = v[SPARSE, i]
                reflected = q - np.float32(2) * min(cut, max(-cut, q))
                cones = plus * v[POSITIVE_IMAGE, i] + minus * v[NEGATIVE_IMAGE, i]
                right[row, i] = state.pulls[part, i] + cones + sparse_penalty * reflected
        weights = np.dot(right, shared.inverse)
        for row, part in enumerate(parts):
            _score_step(state, part, right[row], weights[row])
        positive, negative = np.dot(weights, shared.positive), np.dot(weights, shared.negative)
        for row, part in enumerate(parts):
            plus, minus = np.float32(1 - relax * shrink[row, 0]), np.float32(1 - relax * shrink[row, 1])
            v, w = _unpack(state, part)[0], weights[row]
            sparse = v[SPARSE]
            for i in range(size):
                sparse[i] += relax * (w[i] - sparse[i] + min(cut, max(-cut, sparse[i])))
            _blend(v[POSITIVE], plus, w)
            _blend(v[POSITIVE_IMAGE], plus, positive[row])
            _blend(v[NEGATIVE], minus, w)
            _blend(v[NEGATIVE_IMAGE], minus, negative[row])
    for row, part in enumerate(parts):
        _hinge_step(state, part, margins[row], shared.cone_penalty)


@kernel
def _blend(q: np.ndarray, keep: np.float32, new: np.ndarray) -> None:
    for i in range(len(q)):
        q[i] = keep * q[i] + np.float32(RELAXATION) * new[i]


@kernel
def _score_step(state: State, part: int, right: np.ndarray, weights: np.ndarray) -> None:
    """Add the rank-N correction to `weights`, which also meets the equality, and move the scores' q."""
    count, penalty = state.counts[part], state.score_penalties[part]
    solved, woodbury = state.solved[part], state.woodbury[part]
    scores, duals = _unpack(state, part)[1], state.duals[part]
    gap, pull, lift = np.empty(count), np.zeros(count), np.zeros(count)
    for i in range(count):
        gap[i] = scores[i] + 2 * duals[i] / penalty - _dot(solved[i], right)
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
