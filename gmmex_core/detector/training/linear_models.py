"""Fitting several linear SVMs or ridge regressions on the same features at once.

A pass over the features is bound by memory, so six models cost little more than one.
"""

import math

import numpy as np
from scipy.optimize import minimize

from gmmex_core.runtime.parallel import CORES, thread_map
from gmmex_core.runtime.progress import Progress

_BIAS = 10.0  # the size of the constant feature, which only conditions the problem: the bias is not penalised
_MAX_ITERATIONS = 40


def fit_linear(
    features: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    progress: Progress,
    *,
    hinge: bool = False,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """Fit a model for each row of `costs` (models, examples), by minimising ½‖w‖² + Σ cost · (wᵀx + b − target)².

    With `hinge` that is the squared-hinge SVM: targets are ±1, and going beyond them is free. `features` (examples,
    features) is centred in place. The result, like `start`, is (models, features + 1), with b last.
    """
    centre = features.mean(axis=0)
    features -= centre
    targets = np.broadcast_to(targets, costs.shape).astype(np.float32)
    costs = costs.astype(np.float32)
    initial = np.zeros((len(costs), len(centre) + 1)) if start is None else start.astype(float)
    initial[:, -1] = (initial[:, -1] + initial[:, :-1] @ centre) / _BIAS
    chunk_size = math.ceil(len(features) / CORES)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        progress.check()
        models = flat.reshape(initial.shape).astype(np.float32)

        def chunk_loss(begin: int) -> tuple[float, np.ndarray]:
            rows = slice(begin, begin + chunk_size)
            errors = (features[rows] @ models[:, :-1].T).T + _BIAS * models[:, -1:] - targets[:, rows]
            if hinge:
                inside_margin = errors * targets[:, rows] < 0
                errors *= inside_margin
            derivatives = 2 * costs[:, rows] * errors
            gradient = np.hstack([derivatives @ features[rows], _BIAS * derivatives.sum(axis=1, keepdims=True)])
            return float((derivatives * errors).sum(dtype=float)) / 2, gradient

        losses, gradients = zip(*thread_map(chunk_loss, range(0, len(features), chunk_size)), strict=True)
        models[:, -1] = 0  # which leaves the regulariser's gradient
        regulariser = float(np.square(models).sum(dtype=float)) / 2
        return sum(losses) + regulariser, sum(gradients, models).ravel().astype(float)

    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-6, "gtol": 0}
    models = minimize(objective, initial.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(initial.shape)
    models[:, -1] = _BIAS * models[:, -1] - models[:, :-1] @ centre
    return models.astype(np.float32)
