"""Calibration: a sigmoid for each template, one for the detector, and the prior over sizes."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gmmex_core.detector.calibration import Calibration
from gmmex_core.detector.candidates import OCTAVES
from gmmex_core.metrics.detection_matching import MatchResult, Outcome

_SHRINKAGE = (20.0, 2.0)  # how firmly a template's slope and intercept are held to the common ones
_SMALLEST_SLOPE = 0.05
_BANDWIDTH, _PRIOR_FLOOR = 0.3, 0.02  # in octaves; and the prior of a size never seen, against the commonest
_LOGITS = 2.5  # that a standard deviation of a template's score is usually worth
_POINTS = 400


def size_prior(sizes: np.ndarray) -> np.ndarray:
    density = np.exp(-0.5 * ((OCTAVES[:, None] - np.log2(sizes)) / _BANDWIDTH) ** 2).sum(axis=1)
    return np.log(density / density.max() + _PRIOR_FLOOR) / _LOGITS


def fit_sigmoids(scores: np.ndarray, right: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """(count, 2): each owner's slope and intercept. One with few examples stays near those of them all.

    The targets are Platt's, a little inside 0 and 1, so that scores that separate perfectly give a finite slope.
    """
    targets = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))
    middle = float(np.median(scores[right])) if right.any() else 0.0
    centred = scores - middle

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        common, own = flat[:2], flat[2:].reshape(count, 2)
        logits = (common[0] + own[owners, 0]) * centred + common[1] + own[owners, 1]
        errors = expit(logits) - targets
        slopes = np.stack([np.bincount(owners, each, count) for each in (errors * centred, errors)], axis=1)
        loss = np.logaddexp(0, logits).sum() - logits @ targets + (own**2 * _SHRINKAGE).sum() / 2
        return loss, np.concatenate([slopes.sum(axis=0), (slopes + own * _SHRINKAGE).ravel()])

    found = minimize(
        objective, np.r_[1, np.zeros(2 * count + 1)], jac=True, method="L-BFGS-B", options={"ftol": 1e-7}
    ).x
    slopes, intercepts = (found[:2] + found[2:].reshape(count, 2)).T
    slopes = np.maximum(slopes, _SMALLEST_SLOPE)
    return np.stack([slopes, intercepts - slopes * middle], axis=1)


def calibrated(held_out: MatchResult) -> Calibration:
    """The sigmoid is fitted on the detections that a user might look at: ten for each object."""
    precision, recall, scores = held_out.curve
    right = held_out.outcomes[held_out.outcomes != Outcome.IGNORED] == Outcome.TRUE_POSITIVE
    top = slice(10 * sum(map(len, held_out.found_at)))
    (sigmoid,) = fit_sigmoids(scores[top], right[top], np.zeros(len(scores[top]), int), 1)
    return _with_curve(sigmoid, scores, precision, recall)


def estimated_calibration(
    sigmoid: np.ndarray, scores: np.ndarray, probabilities: np.ndarray, share_found: float
) -> Calibration:
    """A calibration from the probability that each detection is right, where no labels say so for certain.

    `share_found` is the share of all objects that any detection finds.
    """
    order = np.argsort(-scores, kind="stable")
    right = np.cumsum(probabilities[order])
    precision, recall = right / np.arange(1, len(right) + 1), share_found * right / right[-1]
    return replace(_with_curve(sigmoid, scores[order], precision, recall), measured=False)


def _with_curve(sigmoid: np.ndarray, scores: np.ndarray, precision: np.ndarray, recall: np.ndarray) -> Calibration:
    points = np.unique(np.geomspace(1, len(scores), _POINTS).round().astype(int) - 1)
    probabilities = Calibration(sigmoid, np.empty((0, 3))).probabilities(scores)
    return Calibration(sigmoid, np.stack([probabilities, precision, recall], axis=1)[points])
