"""The reference solver: the problem as it is written, for CVXPY and Clarabel."""

import math
from collections.abc import Sequence

import cvxpy as cp
import numpy as np

from gmmex_core.parts.part import Status
from gmmex_core.parts.solver.eq4_problem import Problem, SharedCovariances, Solution


class ReferenceSolver:
    """Solves each problem from scratch as a second-order cone program. It is slow, and checks the batched solver."""

    def __init__(self, covariances: SharedCovariances, problems: Sequence[Problem]) -> None:
        self._covariances, self._problems = covariances, problems
        self._roots = [
            np.linalg.cholesky(matrix.astype(np.float64)).T for matrix in (covariances.positive, covariances.negative)
        ]
        self.clarabel_seconds = 0.0  # without CVXPY's translation

    def solve(self, parts: Sequence[int], margins: Sequence[float]) -> list[Solution]:
        return [self._solve(self._problems[part], margin) for part, margin in zip(parts, margins, strict=True)]

    def _solve(self, problem: Problem, margin: float) -> Solution:
        covariances, deltas = self._covariances, problem.deltas.astype(np.float64)
        w, slack = cp.Variable(deltas.shape[1]), cp.Variable(len(deltas), nonneg=True)
        bias = cp.Variable()  # b − wᵀμₓ
        sigma_positive, sigma_negative = cp.Variable(), cp.Variable()
        positives = deltas @ w - bias >= margin * sigma_positive - slack
        constraints = [
            positives,
            bias >= margin * sigma_negative,
            cp.SOC(sigma_positive, self._roots[0] @ w),
            cp.SOC(sigma_negative, self._roots[1] @ w),
            deltas.mean(axis=0) @ w == problem.scale,
        ]
        cost = covariances.sparsity * cp.norm1(w) + problem.slack_cost * cp.sum(slack)
        if covariances.reconstruction:
            cost += covariances.reconstruction * cp.sum_squares(covariances.code @ w - problem.target)
        program = cp.Problem(cp.Minimize(cost), constraints)
        program.solve(solver=cp.CLARABEL)
        stats = program.solver_stats
        self.clarabel_seconds += stats.solve_time
        spread = math.fsum(np.linalg.norm(root @ w.value) for root in self._roots)
        return Solution(
            margin,
            margin - float(program.value),
            1 - spread * float(np.sum(positives.dual_value)),
            w.value.astype(np.float32),
            Status.CONVERGED if program.status == cp.OPTIMAL else Status.INACCURATE,
            stats.num_iters,
        )
