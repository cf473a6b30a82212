"""Linear models, several at once. A pass over the features is bound by memory, so six cost little more than one."""

import numpy as np
from scipy.optimize import minimize

from gmmex_core.runtime.parallel import CORES, thread_map
from gmmex_core.runtime.progress import Progress

_BIAS = 10.0  # the size of the constant feature, which only conditions the problem: the bias is not penalised
_STEPS = 40


def fit_linear(
    features: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    progress: Progress,
    *,
    hinge: bool = False,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """For each row of `costs` (models, examples), minimise ½‖w‖² + Σ cost · (wᵀx + b − target)².

    With `hinge` that is the squared-hinge SVM: targets are ±1, and going beyond them is free. Returns
    (models, features + 1), with b last. `features` is centred in place.
    """
    features -= (centre := features.mean(axis=0))
    targets, costs = np.broadcast_to(targets, costs.shape).astype(np.float32), costs.astype(np.float32)
    first = np.zeros((len(costs), len(centre) + 1)) if start is None else start.astype(float)
    first[:, -1] = (first[:, -1] + first[:, :-1] @ centre) / _BIAS
    step = -(-len(features) // CORES)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        progress.check()
        models = flat.reshape(first.shape).astype(np.float32)

        def share(begin: int) -> tuple[float, np.ndarray]:
            rows = slice(begin, begin + step)
            errors = (features[rows] @ models[:, :-1].T).T + _BIAS * models[:, -1:] - targets[:, rows]
            errors *= errors * targets[:, rows] < 0 if hinge else 1
            slopes = 2 * costs[:, rows] * errors
            gradient = np.hstack([slopes @ features[rows], _BIAS * slopes.sum(axis=1, keepdims=True)])
            return float((slopes * errors).sum(dtype=float)) / 2, gradient

        losses, gradients = zip(*thread_map(share, range(0, len(features), step)), strict=True)
        models[:, -1] = 0
        return sum(losses) + float(np.square(models).sum(dtype=float)) / 2, sum(gradients, models).ravel().astype(float)

    options = {"maxiter": _STEPS, "ftol": 1e-6, "gtol": 0}
    models = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(first.shape)
    models[:, -1] = _BIAS * models[:, -1] - models[:, :-1] @ centre
    return models.astype(np.float32)
