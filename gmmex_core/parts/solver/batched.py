"""The default solver for Eq. 4: ADMM over a batch, stopped part by part by a duality gap.

ADMM is quick when the cones' penalty ρ is near the curvature γΣα/σ that they have at the optimum. Parts
share the inverse that ρ defines, so ρ takes only a few values, called levels. A part starts on the level that its LDA
filter suggests, and changes level if it is slow there. No choice looks at another part.

The symbols are those of `eq4_problem.py` and `admm.py`. An `index` is an array of rows of the batch.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from threading import Lock

import numpy as np

from gmmex_core.parts.part import Status
from gmmex_core.parts.solver import admm
from gmmex_core.parts.solver.anderson import Anderson
from gmmex_core.parts.solver.eq4_problem import Problem, SharedCovariances, Solution
from gmmex_core.whitening.whitener import inverse

TOLERANCE = 3e-4  # on the gap, relative both to the cost and to f(γ)
MAX_ITERATIONS = 4000
_ROUNDING = 1e-5  # the least gap that float32 can vouch for, relative to γ or the cost
_STEPS = 5  # between two tests
_PATIENCE = 40  # iterations before the penalty is first reconsidered
_PENALTY, _PENALTY_STEP = 2.5, 4.0  # ρ on level k is _PENALTY · _PENALTY_STEP^k
_LOWEST_PENALTY_LEVEL = -3


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the dot product of each pair of rows, in float64."""
    return np.einsum("pd,pd->p", a, b, dtype=np.float64)


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None]


class Factors:
    """The matrices for one template shape, made on first use and shared by the batches that solve its parts."""

    def __init__(self, covariances: SharedCovariances) -> None:
        self.covariances = covariances
        self.sparse_penalty = max(8 * covariances.sparsity, 0.005) * math.sqrt(math.prod(covariances.shape) / 25)
        self._by_level: dict[int, admm.Shared] = {}
        self._lock = Lock()

    @cached_property
    def gram(self) -> np.ndarray:
        """The Hessian of the reconstruction term."""
        return np.float32(2 * self.covariances.reconstruction) * (self.covariances.code.T @ self.covariances.code)

    def at(self, level: int) -> admm.Shared:
        """Return the matrices for the penalty ρ of this level."""
        with self._lock:
            if level not in self._by_level:
                covariances = self.covariances
                penalty = _PENALTY * _PENALTY_STEP**level
                matrix = self.gram + np.float32(penalty) * (covariances.positive + covariances.negative)
                matrix[np.diag_indices_from(matrix)] += self.sparse_penalty
                self._by_level[level] = admm.Shared(
                    inverse(matrix),
                    covariances.positive,
                    covariances.negative,
                    penalty,
                    self.sparse_penalty,
                    covariances.sparsity,
                )
            return self._by_level[level]


class BatchedSolver:
    """Solves a batch of parts of one shape. Each solve of a part starts from where its last one ended."""

    def __init__(self, factors: Factors, problems: Sequence[Problem], tolerance: float = TOLERANCE) -> None:
        self._tolerance = tolerance
        self._factors, self._covariances = factors, factors.covariances
        counts = np.array([len(problem.deltas) for problem in problems])
        parts, max_positives, size = len(problems), counts.max(), len(self._covariances.mean)  # P, N and d
        self._used = np.arange(max_positives) < counts[:, None]
        self._deltas = np.zeros((parts, max_positives, size), np.float32)
        self._deltas[self._used] = np.concatenate([problem.deltas for problem in problems])
        self._means = self._deltas.sum(axis=1) / _column(counts)
        self._lda = np.array([problem.lda for problem in problems])
        targets = np.array([problem.target for problem in problems])
        self._energies = self._covariances.reconstruction * _dot(targets, targets)
        self._penalty_levels = np.zeros(parts, int)
        self._started = np.zeros(parts, bool)
        self._state = admm.State(
            counts=counts,
            scales=np.array([problem.scale for problem in problems]),
            slack_costs=np.array([problem.slack_cost for problem in problems]),
            score_penalties=np.ones(parts),
            pulls=np.float32(2 * self._covariances.reconstruction) * (targets @ self._covariances.code),
            solved=np.empty_like(self._deltas),
            woodbury=np.empty((parts, max_positives, max_positives)),
            points=np.zeros((parts, 5 * size + max_positives), np.float32),
            duals=np.zeros((parts, max_positives)),
        )

    def solve(self, parts: Sequence[int], margins: Sequence[float]) -> list[Solution]:
        """Solve some of the batch's problems, each at its own γ, until its duality gap is within the tolerance."""
        index, gammas = np.array(parts), np.array(margins, float)
        fresh = ~self._started[index]
        if fresh.any():
            self._start_from_lda(index[fresh], gammas[fresh])
        state = self._state
        solutions = {}
        anderson = Anderson(len(index), state.points.shape[1])
        iterations = 0
        patience = _PATIENCE
        while True:
            before = state.points[index]
            for level in set(self._penalty_levels[index].tolist()):
                on_level = self._penalty_levels[index] == level
                admm.iterate(self._factors.at(level), state, index[on_level], gammas[on_level], _STEPS)
            iterations += _STEPS
            weights, costs, gaps, spreads = self._certify(index, gammas)
            allowed = self._tolerance * np.minimum(np.abs(gammas - costs), costs)
            converged = gaps <= np.maximum(allowed, _ROUNDING * np.maximum(gammas, costs))
            unfinished = ~converged & (iterations < MAX_ITERATIONS)
            slopes = 1 - state.duals[index].sum(axis=1) * spreads
            for row in np.flatnonzero(~unfinished):
                solutions[index[row]] = Solution(
                    float(gammas[row]),
                    float(gammas[row] - costs[row]),
                    float(slopes[row]),
                    weights[row].copy(),
                    Status.CONVERGED if converged[row] else Status.INACCURATE,
                    iterations,
                )
            if not unfinished.any():
                return [solutions[part] for part in parts]
            index, gammas = index[unfinished], gammas[unfinished]
            after = state.points[index]
            residual = after - before[unfinished]
            anderson.keep(unfinished)
            state.points[index] = anderson.step(after, residual, self._weighted(index, residual))
            if iterations >= patience:
                patience *= 2
                moved = self._best_penalty_levels(index, gammas, spreads[unfinished]) != self._penalty_levels[index]
                if moved.any():
                    self._restart(index[moved], gammas[moved], weights[unfinished][moved])
                    anderson.forget(moved)

    def _penalties(self, index: np.ndarray) -> np.ndarray:
        """Return these parts' cone penalties ρ."""
        return _PENALTY * _PENALTY_STEP ** self._penalty_levels[index]

    def _weighted(self, index: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Return changes of these parts' points, times the metric in which ADMM contracts."""
        cuts = len(self._covariances.mean) * np.arange(1, 6)
        sparse, _, positive_image, _, negative_image, scores = np.split(changes, cuts, axis=1)
        penalties = _column(self._penalties(index))
        zeros = np.zeros_like(sparse)
        cones = penalties * positive_image, zeros, penalties * negative_image, zeros
        scores = _column(self._state.score_penalties[index]) * scores
        return np.hstack([self._factors.sparse_penalty * sparse, *cones, scores])

    def _best_penalty_levels(self, index: np.ndarray, margins: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """Return the level whose ρ is nearest the curvature of each part's cones. `spreads` are σ₊ + σ₋."""
        curvature = 2 * margins * self._state.duals[index].sum(axis=1) / spreads
        curvature *= 1 + 1.5 / self._state.counts[index] ** 2  # few positives converge sooner on stiffer cones
        penalty_levels = np.log(np.maximum(curvature, 1e-9) / _PENALTY) / math.log(_PENALTY_STEP)
        return np.maximum(np.round(penalty_levels), _LOWEST_PENALTY_LEVEL).astype(int)

    def _start_from_lda(self, index: np.ndarray, margins: np.ndarray) -> None:
        """Start these parts from their LDA filters.

        α is guessed as at the peak of f: the lowest-scoring positives share a total of 1 / (σ₊ + σ₋).
        """
        weights = self._lda[index]
        spreads = 1 + np.sqrt(_dot(weights @ self._covariances.positive, weights))
        scores = np.where(self._used[index], np.matvec(self._deltas[index], weights), np.inf)
        limits = self._state.slack_costs[index, None]
        duals = np.clip(1 / spreads[:, None] - limits * scores.argsort().argsort(), 0, limits)
        self._state.duals[index] = duals * self._used[index]
        self._started[index] = True
        self._restart(index, margins, weights)

    def _restart(self, index: np.ndarray, margins: np.ndarray, weights: np.ndarray) -> None:
        """Choose these parts' penalties, and set their state to match `weights` and their duals."""
        state, covariances = self._state, self._covariances
        plus, minus = weights @ covariances.positive, weights @ covariances.negative
        sigma_plus, sigma_minus = np.sqrt(_dot(plus, weights)), np.sqrt(_dot(minus, weights))
        self._penalty_levels[index] = self._best_penalty_levels(index, margins, sigma_plus + sigma_minus)
        for level in set(self._penalty_levels[index].tolist()):
            on_level = index[self._penalty_levels[index] == level]
            deltas, counts = self._deltas[on_level], state.counts[on_level]
            solved = (deltas.reshape(-1, deltas.shape[2]) @ self._factors.at(level).inverse).reshape(deltas.shape)
            coupling = (solved @ deltas.swapaxes(1, 2)).astype(np.float64)
            # With few positives the equality pins the scores, and a stiff copy of them converges sooner.
            penalties = (1 + 20 / counts**2) * counts / np.trace(coupling, axis1=1, axis2=2)
            state.solved[on_level], state.score_penalties[on_level] = solved, penalties
            state.woodbury[on_level] = np.linalg.inv(coupling + np.eye(deltas.shape[1]) / penalties[:, None, None])
        shrinkage = margins * state.duals[index].sum(axis=1) / self._penalties(index)
        grow_plus, grow_minus = _column(1 + shrinkage / sigma_plus), _column(1 + shrinkage / sigma_minus)
        sparse = weights + self._sparse_duals(index)
        vectors = sparse, grow_plus * weights, grow_plus * plus, grow_minus * weights, grow_minus * minus
        scores = np.matvec(self._deltas[index], weights) - state.duals[index] / state.score_penalties[index, None]
        state.points[index] = np.hstack([*vectors, scores])

    def _sparse_duals(self, index: np.ndarray) -> np.ndarray:
        """Return the L1 term's duals, divided by their penalty."""
        l1_threshold = self._covariances.sparsity / self._factors.sparse_penalty
        return np.clip(self._state.points[index, : len(self._covariances.mean)], -l1_threshold, l1_threshold)

    def _certify(self, index: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return these parts' current filters, their costs, their duality gaps, and their σ₊ + σ₋.

        The filters are sparse and meet the equality. A gap bounds how far a cost is above the optimum: docs/method.md
        derives it.
        """
        covariances, state = self._covariances, self._state
        scales, slack_costs, pulls = state.scales[index], state.slack_costs[index], state.pulls[index]
        sparse_duals = self._sparse_duals(index)
        w = state.points[index, : len(covariances.mean)] - sparse_duals
        along = _dot(w, self._means[index])
        w = np.where((along > 1e-3 * scales)[:, None], w, self._lda[index])  # early on, L1 can empty a filter
        w *= _column(scales / _dot(w, self._means[index]))

        plus = w @ covariances.positive
        gram_w = w @ self._factors.gram
        sigma_plus = np.sqrt(_dot(plus, w))
        spreads = sigma_plus + np.sqrt(_dot(w @ covariances.negative, w))
        deltas, duals = self._deltas[index], state.duals[index]
        slacks = np.maximum(0, (margins * spreads)[:, None] - np.matvec(deltas, w)) * self._used[index]
        quadratic = _dot(gram_w, w) / 2
        error = quadratic - _dot(pulls, w) + self._energies[index]
        costs = covariances.sparsity * np.abs(w).sum(axis=1) + slack_costs * slacks.sum(axis=1) + error

        # What the other duals leave for the Σ⁻ cone, whose radius is γΣα, split along and across δ̄.
        radius = margins * duals.sum(axis=1)
        remainder = np.vecmat(duals.astype(np.float32), deltas) + pulls - gram_w - _column(radius / sigma_plus) * plus
        remainder -= np.float32(self._factors.sparse_penalty) * sparse_duals
        along = _dot(remainder, self._lda[index])
        remainder -= _column(along / scales) * self._means[index]
        across = np.sqrt(np.maximum(_dot(remainder @ covariances.whitener.precision, remainder), 0))
        # No filter as cheap as w has a larger σ₋ than this, which prices a step outside the cone.
        largest = np.maximum((scales + costs / (slack_costs * state.counts[index])) / margins, 1 + 1e-9)
        inside = np.sqrt(np.maximum(radius**2 - across**2, 0))
        outside = largest * radius - across * np.sqrt(largest**2 - 1)
        bounds = np.where(largest * inside > radius, inside, outside) - along + self._energies[index] - quadratic
        return w, costs, costs - bounds, spreads
