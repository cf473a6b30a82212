"""Training the second stage's SVM on the first stage's candidates, with hard-negative mining."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gmmex_core.detector.rescorer import Rescorer
from gmmex_core.detector.second_stage_features import (
    CONTEXT_LENGTH,
    PooledParts,
    SecondStageFeatures,
    candidate_features,
)
from gmmex_core.detector.training import box_regression
from gmmex_core.detector.training.folds import training_masks
from gmmex_core.detector.training.linear_models import fit_linear
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_POSITIVE_IOU = 0.6
_NEGATIVE_IOU = 0.4
_COST = 0.003  # the SVM's C
_POSITIVE_WEIGHT = 2.0  # of an object's only positive, against a negative
_MINING_ROUNDS = 3
_MAX_FLOATS = 1 << 26  # in the positives' features, and again in the negatives'
_CHUNK = 2048  # candidates that are scored at once


@dataclass(frozen=True)
class CandidateExamples:
    """Every candidate of the training images, with its features and its label. Each array has a row for each."""

    records: np.ndarray  # from an extractor's `gather`
    context: np.ndarray  # from `context_features`
    folds: np.ndarray
    objects: np.ndarray  # the one that each overlaps most, numbered across the images, or -1 for one that is ignored
    ious: np.ndarray  # with that object
    deltas: np.ndarray  # (candidates, 4), that would take each box to its object
    labelled: np.ndarray  # whether that object's box is a label. A guessed box is no target for box regression


def fit_rescorers(
    extractor: SecondStageFeatures, examples: CandidateExamples, seed: int, progress: Progress
) -> list[Rescorer]:
    """Return a rescorer trained without each fold, and last, one trained with everything."""
    max_rows = _MAX_FLOATS // (extractor.length + CONTEXT_LENGTH)
    svms, mean = _fit_svms(extractor, examples, max_rows, seed, progress)
    if not isinstance(extractor, PooledParts):
        return [Rescorer(extractor, mean, svm) for svm in svms]

    progress.report("Learning to move boxes", 0.7)
    rows = _sample_rows(max_rows, np.flatnonzero((examples.ious >= box_regression.MIN_IOU) & examples.labelled), seed)
    regressors = box_regression.fit_box_regressors(
        lambda: _features(extractor, examples, rows),
        lambda: extractor.antisymmetric_features(examples.records[rows]),
        examples.deltas[rows],
        examples.folds[rows],
        progress,
    )
    return [Rescorer(extractor, mean, svm, regressor) for svm, regressor in zip(svms, regressors, strict=True)]


def _fit_svms(
    extractor: SecondStageFeatures, examples: CandidateExamples, max_rows: int, seed: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the SVMs (FOLDS + 1, features + 1), and the mean features of random negatives.

    The first round trains on those negatives, and each later one on the hardest for the last round's SVMs.
    """

    def highest_scores(svms: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (_features(extractor, examples, rows) @ svms[:, :-1].T + svms[:, -1]).max(axis=1)

    positives = _sample_rows(max_rows, _positive_rows(examples), seed)
    objects = examples.objects[positives]
    positive_weights = _POSITIVE_WEIGHT / np.sqrt(np.bincount(objects)[objects])
    all_negatives = np.flatnonzero(examples.ious < _NEGATIVE_IOU)
    negatives = _sample_rows(min(max_rows, 3000), all_negatives, seed)
    if len(negatives):
        mean = _features(extractor, examples, negatives).mean(axis=0)
    else:
        mean = np.zeros(extractor.length + CONTEXT_LENGTH, np.float32)

    svms = None
    for done in range(_MINING_ROUNDS):
        progress.report("Training the second stage", 0.7 * done / _MINING_ROUNDS)
        if svms is not None and len(all_negatives):
            chunks = np.split(all_negatives, range(_CHUNK, len(all_negatives), _CHUNK))
            scores = np.concatenate(list(thread_map(partial(highest_scores, svms), chunks)))
            hardest = np.argsort(-scores, kind="stable")[:max_rows]
            inside_margin = np.count_nonzero(scores > -1.05)
            negatives = np.sort(all_negatives[hardest[: max(200, inside_margin)]])
        rows = np.concatenate([positives, negatives])
        example_weights = np.concatenate([positive_weights, np.ones(len(negatives))])
        costs = _COST * example_weights * training_masks(examples.folds[rows])
        targets = np.where(np.arange(len(rows)) < len(positives), 1, -1)
        svms = fit_linear(_features(extractor, examples, rows), targets, costs, progress, hinge=True, start=svms)
    assert svms is not None
    return svms, mean


def _positive_rows(examples: CandidateExamples) -> np.ndarray:
    """Return the candidates that fit an object well. If all of an object's fit loosely, its best still counts."""
    best_ious = np.zeros(examples.objects.max() + 2)  # by object, and last for -1
    np.maximum.at(best_ious, examples.objects, examples.ious)
    required = np.clip(best_ious[examples.objects], 0.5, _POSITIVE_IOU)
    return np.flatnonzero((examples.ious >= required) & (examples.objects >= 0))


def _features(extractor: SecondStageFeatures, examples: CandidateExamples, rows: np.ndarray) -> np.ndarray:
    return candidate_features(extractor, examples.records[rows], examples.context[rows])


def _sample_rows(count: int, rows: np.ndarray, seed: int) -> np.ndarray:
    """Return at most `count` of the rows, chosen at random, in ascending order."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:count])
