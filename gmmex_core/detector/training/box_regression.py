"""Fitting the box regressor: a ridge regression from a candidate's pooled parts to the deltas of its box."""

from collections.abc import Callable

import numpy as np

from gmmex_core.detector.box_regression import BoxRegressor
from gmmex_core.detector.training.folds import FOLDS, training_masks
from gmmex_core.detector.training.linear_models import fit_linear
from gmmex_core.runtime.progress import Progress

MIN_IOU = 0.45  # with its object, from which a candidate is an example to learn from
_COST = 0.0017


def fit_box_regressors(
    symmetric: Callable[[], np.ndarray],
    antisymmetric: Callable[[], np.ndarray],
    deltas: np.ndarray,
    folds: np.ndarray,
    progress: Progress,
) -> list[BoxRegressor]:
    """Return a regressor fitted without each fold, and last, one fitted with everything.

    `deltas` (examples, 4) are the targets. The two functions return the examples' features that mirroring keeps and
    those that it negates. They are large, so only one kind is held at a time.
    """
    costs = _COST * training_masks(folds)
    for_dx = fit_linear(antisymmetric(), deltas[:, 0], costs, progress)[:, :-1]
    for_others = fit_linear(symmetric(), np.tile(deltas.T[1:], (FOLDS + 1, 1)), costs.repeat(3, axis=0), progress)
    weights = np.zeros((FOLDS + 1, 4, for_others.shape[1]), np.float32)
    weights[:, 0, : for_dx.shape[1]] = for_dx
    weights[:, 1:] = for_others.reshape(FOLDS + 1, 3, -1)
    return [BoxRegressor(fold_weights) for fold_weights in weights]
