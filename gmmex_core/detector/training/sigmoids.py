"""Fitting the calibration: a sigmoid for each template, one for the whole detector, and the prior over sizes."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from gmmex_core.detector.calibration import Calibration
from gmmex_core.detector.candidates import OCTAVES
from gmmex_core.metrics.detection_matching import MatchResult, Outcome

_SHRINKAGE = (20.0, 2.0)  # how firmly a template's slope and intercept are held to the common ones
_LOG_ODDS_SPREADS = (0.15, 0.2)  # of the priors on the slope and the intercept, for scores that are log-odds
_SMALLEST_SLOPE = 0.05
_BANDWIDTH = 0.3  # of the density of sizes, in octaves
_PRIOR_FLOOR = 0.02  # the density of a size that was never seen, against the commonest
_LOGITS_PER_DEVIATION = 2.5  # of a template's score, usually
_CURVE_POINTS = 400
_PRIOR_OBJECTS = 15  # with this many objects, the threshold lies halfway between 0.5 and the held-out one


def size_prior(sizes: np.ndarray) -> np.ndarray:
    """Return the log density of objects' sizes (in pixels) at OCTAVES, in standard deviations of a template's score."""
    density = np.exp(-0.5 * ((OCTAVES[:, None] - np.log2(sizes)) / _BANDWIDTH) ** 2).sum(axis=1)
    return np.log(density / density.max() + _PRIOR_FLOOR) / _LOGITS_PER_DEVIATION


def fit_sigmoids(scores: np.ndarray, positive: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Fit Platt's sigmoid to each of `count` groups of scores, and return (count, 2): the slopes and intercepts.

    `groups` gives each score's group. One with few examples stays near the sigmoid that they all share. The targets are
    a little inside 0 and 1, so that scores that separate perfectly give a finite slope.
    """
    targets = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
    middle = float(np.median(scores[positive])) if positive.any() else 0.0
    centred = scores - middle

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        shared, offsets = flat[:2], flat[2:].reshape(count, 2)
        logits = (shared[0] + offsets[groups, 0]) * centred + shared[1] + offsets[groups, 1]
        errors = expit(logits) - targets
        gradients = np.stack([np.bincount(groups, errors * centred, count), np.bincount(groups, errors, count)], axis=1)
        loss = np.logaddexp(0, logits).sum() - logits @ targets + (offsets**2 * _SHRINKAGE).sum() / 2
        return loss, np.concatenate([gradients.sum(axis=0), (gradients + offsets * _SHRINKAGE).ravel()])

    start = np.r_[1, np.zeros(2 * count + 1)]
    fitted = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
    slopes, intercepts = (fitted[:2] + fitted[2:].reshape(count, 2)).T
    slopes = np.maximum(slopes, _SMALLEST_SLOPE)
    return np.stack([slopes, intercepts - slopes * middle], axis=1)


def measured_calibration(held_out: MatchResult, *, are_log_odds: bool = False) -> Calibration:
    """Return a detector's calibration from its held-out detections.

    The sigmoid is fitted on the detections that a user might look at: ten for each object. If the scores are
    log-odds already, it is held toward leaving them as they are, which a few boxes could not improve on.
    """
    precision, recall, scores = held_out.curve
    positive = held_out.outcomes[held_out.outcomes != Outcome.IGNORED] == Outcome.TRUE_POSITIVE
    top = slice(10 * sum(map(len, held_out.found_at)))
    if are_log_odds:
        signs = np.where(positive[top], 1, -1)

        def objective(sigmoid: np.ndarray) -> float:
            loss = np.logaddexp(0, -signs * (sigmoid[0] * scores[top] + sigmoid[1])).sum()
            return float(loss + (((sigmoid - (1, 0)) / _LOG_ODDS_SPREADS) ** 2).sum() / 2)

        sigmoid = minimize(objective, (1, 0), bounds=[(_SMALLEST_SLOPE, None), (None, None)]).x
    else:
        (sigmoid,) = fit_sigmoids(scores[top], positive[top], np.zeros(len(scores[top]), int), 1)
    return _with_curve(sigmoid, scores, precision, recall)


def estimated_calibration(
    sigmoid: np.ndarray, scores: np.ndarray, probabilities: np.ndarray, share_found: float
) -> Calibration:
    """Return a calibration from the probability that each detection is an object, where no labels say for certain.

    `share_found` is the share of all objects that any detection finds.
    """
    order = np.argsort(-scores, kind="stable")
    true_positives = np.cumsum(probabilities[order])
    precision = true_positives / np.arange(1, len(true_positives) + 1)
    recall = share_found * true_positives / true_positives[-1]
    return replace(_with_curve(sigmoid, scores[order], precision, recall), measured=False)


def with_unbiased_threshold(calibration: Calibration, objects: int) -> Calibration:
    """Set the default threshold to where the held-out detections are as many as the objects.

    There, precision equals recall. With few objects that place is uncertain, so it is held toward a probability of 0.5.
    """
    probabilities, precision, recall = calibration.curve.T
    first = np.append(np.flatnonzero((recall >= precision) & (recall > 0)), len(recall) - 1)[0]
    either_side = logit(np.clip(probabilities[first : first + 2], 1e-3, 1 - 1e-3))
    log_odds = np.clip(0, either_side.min(), either_side.max())  # any threshold between them gives that count
    threshold = expit(log_odds * objects / (objects + _PRIOR_OBJECTS))
    return replace(calibration, chosen_threshold=round(float(np.clip(threshold, 0.05, 0.95)), 2))


def _with_curve(sigmoid: np.ndarray, scores: np.ndarray, precision: np.ndarray, recall: np.ndarray) -> Calibration:
    """Return a calibration that keeps a precision-recall curve at points spaced evenly in the logarithm of rank."""
    points = np.unique(np.geomspace(1, len(scores), _CURVE_POINTS).round().astype(int) - 1)
    probabilities = Calibration(sigmoid, np.empty((0, 3))).probabilities(scores)
    return Calibration(sigmoid, np.stack([probabilities, precision, recall], axis=1)[points])
