"""Training the second stage on the hypotheses' own mistakes: without each fold, and with everything."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gmmex_core.detector.rescorer import Rescorer
from gmmex_core.detector.second_stage_features import CONTEXT, PooledParts, SecondStageFeatures, features_of
from gmmex_core.detector.training.folds import FOLDS, kept_by
from gmmex_core.detector.training.linear_models import fit_linear
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_RIGHT, _WRONG = 0.6, 0.4  # IoU
_NEAR = 0.45  # from which a box is worth moving
_COST, _POSITIVE_COST, _MOVE_COST = 0.003, 2.0, 0.0017
_ROUNDS = 3
_FLOATS = 1 << 26  # in the positives, and again in the negatives
_CHUNK = 2048


@dataclass(frozen=True)
class CandidateExamples:
    """Every hypothesis of the training images."""

    records: np.ndarray
    context: np.ndarray
    folds: np.ndarray
    objects: np.ndarray  # the one that each overlaps most, numbered across the images, or -1 for one that is ignored
    overlaps: np.ndarray
    moves: np.ndarray  # that would take each to its object
    drawn: np.ndarray  # whether that object's box is a label. One that was only guessed teaches no move


def _at_most(count: int, rows: np.ndarray, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:count])


def fit_rescorers(
    extractor: SecondStageFeatures, examples: CandidateExamples, seed: int, progress: Progress
) -> list[Rescorer]:
    room = _FLOATS // (extractor.length + CONTEXT)

    def features(rows: np.ndarray) -> np.ndarray:
        return features_of(extractor, examples.records[rows], examples.context[rows])

    def highest(svms: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (features(rows) @ svms[:, :-1].T + svms[:, -1]).max(axis=1)

    # An object whose hypotheses all fit loosely still has its best as a positive.
    best = np.zeros(examples.objects.max() + 2)
    np.maximum.at(best, examples.objects, examples.overlaps)
    enough = np.clip(best[examples.objects], 0.5, _RIGHT)
    positives = _at_most(room, np.flatnonzero((examples.overlaps >= enough) & (examples.objects >= 0)), seed)
    shares = _POSITIVE_COST / np.sqrt(np.bincount(examples.objects[positives])[examples.objects[positives]])
    wrong = np.flatnonzero(examples.overlaps < _WRONG)
    negatives, svms = _at_most(min(room, 3000), wrong, seed), None
    mean = features(negatives).mean(axis=0) if len(wrong) else np.zeros(extractor.length + CONTEXT, np.float32)
    for done in range(_ROUNDS):
        progress.report("Training the second stage", 0.7 * done / _ROUNDS)
        if svms is not None and len(wrong):
            chunks = np.split(wrong, range(_CHUNK, len(wrong), _CHUNK))
            scores = np.concatenate(list(thread_map(partial(highest, svms), chunks)))
            hardest = np.argsort(-scores, kind="stable")[:room]
            negatives = np.sort(wrong[hardest[: max(200, np.count_nonzero(scores > -1.05))]])
        rows = np.concatenate([positives, negatives])
        costs = _COST * np.concatenate([shares, np.ones(len(negatives))]) * kept_by(examples.folds[rows])
        targets = np.where(np.arange(len(rows)) < len(positives), 1, -1)
        svms = fit_linear(features(rows), targets, costs, progress, hinge=True, start=svms)
    assert svms is not None
    if not isinstance(extractor, PooledParts):
        return [Rescorer(extractor, mean, svm) for svm in svms]

    progress.report("Learning to move boxes", 0.7)
    rows = _at_most(room, np.flatnonzero((examples.overlaps >= _NEAR) & examples.drawn), seed)
    costs, targets = _MOVE_COST * kept_by(examples.folds[rows]), examples.moves[rows].T
    moves = np.zeros((FOLDS + 1, 4, svms.shape[1]), np.float32)
    moves[:, 0, : extractor.length] = fit_linear(
        extractor.antisymmetric_features(examples.records[rows]), targets[0], costs, progress
    )[:, :-1]
    upright = fit_linear(features(rows), np.tile(targets[1:], (FOLDS + 1, 1)), costs.repeat(3, axis=0), progress)
    moves[:, 1:] = upright.reshape(FOLDS + 1, 3, -1)
    return [Rescorer(extractor, mean, *pair) for pair in zip(svms, moves, strict=True)]
