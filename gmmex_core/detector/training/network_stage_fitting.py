"""Fitting a detector's network stage, with the same folds as its earlier stages."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gmmex_core.detector.network_stage import POOLED, NetworkCandidates, NetworkStage, network_candidates
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.detector.training.fitting import FittedDetector
from gmmex_core.detector.training.folds import FOLDS, Folds, training_masks
from gmmex_core.detector.training.network_scanners import label_scanners
from gmmex_core.detector.training.training_set import TrainingSet
from gmmex_core.finding.combined_scanner import RIGHT
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, ground_truths
from gmmex_core.runtime.parallel import CORES, distributed_map, thread_map
from gmmex_core.runtime.progress import Progress

_MAX_CANDIDATES = 50_000  # that the correction is fitted to; of more, the likeliest
_POOLED_VARIANCE, _SCALAR_VARIANCE = 1.2, 0.1  # of the Gaussian priors on the correction's weights
_STEPS = 50


def with_network_stage(
    fitted: FittedDetector, objects: TrainingSet, seed: int, progress: Progress, *, is_corrected: bool = True
) -> FittedDetector:
    """Return a fitted detector with a network stage, and with that stage's held-out detections.

    Without the correction, the scores are those of Find's ranker, which takes no unlabelled place for background.
    """
    folds = Folds(objects.photos, objects.instances, seed)
    # The rivals' objects are among the correction's negatives, so the filter need not learn them too.
    scanners = label_scanners(replace(objects, rival_objects=()), fitted.images, folds, seed, progress.span(0, 0.1))

    def held_out_candidates(item: tuple[int, StageDetections]) -> NetworkCandidates:
        image, earlier = item
        pieces = []
        for fold in folds.of_image(image):
            candidates = network_candidates(scanners[fold], objects.photos[image], earlier)
            pieces.append(candidates[folds.of_boxes(image, candidates.boxes) == fold])
        return NetworkCandidates.joined(pieces)

    by_image: list[NetworkCandidates] = []
    for candidates in distributed_map(
        held_out_candidates, list(zip(fitted.images, fitted.final_detections, strict=True))
    ):
        progress.report("Looking with the pretrained network", 0.1 + 0.8 * len(by_image) / len(fitted.images))
        by_image.append(candidates)
    candidate_folds = [
        folds.of_boxes(image, candidates.boxes) for image, candidates in zip(fitted.images, by_image, strict=True)
    ]
    weights = np.zeros((FOLDS + 1, 2, by_image[0].features.shape[1]))
    if is_corrected:
        weights = _fit_corrections(objects, fitted.images, by_image, np.concatenate(candidate_folds), progress)

    stages = []
    for earlier_stages, candidates, own_folds in zip(fitted.stages, by_image, candidate_folds, strict=True):
        logits = np.zeros((len(own_folds), 2))
        for fold in np.unique(own_folds).tolist():
            logits[own_folds == fold] = candidates[own_folds == fold].logits(weights[fold])
        stages.append(earlier_stages | {"network": candidates.detections(logits)})
    return replace(fitted, stages=stages, network_stage=NetworkStage(scanners[-1], weights[-1]))


def _fit_corrections(
    objects: TrainingSet,
    images: Sequence[int],
    by_image: Sequence[NetworkCandidates],
    folds: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """Return the weights (FOLDS + 1, 2, features) without each fold, and last, with everything."""
    truths = ground_truths(objects.photos, [*objects.instances, *objects.guessed])
    image_ious, image_counted = [], []
    for image, candidates in zip(images, by_image, strict=True):
        nearest, ious = truths[image].nearest(candidates.boxes)
        is_ignored = ((nearest >= len(truths[image].objects)) & (ious > 0.3)) | truths[image].in_crowd(candidates.boxes)
        image_ious.append(ious)
        image_counted.append(~is_ignored)
    ious, counted = np.concatenate(image_ious), np.flatnonzero(np.concatenate(image_counted))
    every = NetworkCandidates.joined(list(by_image))
    likelihoods = every.priors[counted, RIGHT] + 10 * (ious[counted] >= IOU_THRESHOLD)
    rows = np.sort(counted[np.argsort(-likelihoods, kind="stable")[:_MAX_CANDIDATES]])
    targets = np.column_stack([ious[rows] >= IOU_THRESHOLD, np.clip((ious[rows] - 0.5) / 0.4, 0, 1)])
    features = every.features[rows].astype(np.float32)
    features *= (
        spreads := np.sqrt(np.where(np.arange(features.shape[1]) < POOLED, _POOLED_VARIANCE, _SCALAR_VARIANCE)).astype(
            np.float32
        )
    )
    masks = training_masks(folds[rows]).repeat(2, axis=0).T
    weights = _fit_logistic(
        features, np.tile(every.priors[rows], FOLDS + 1), np.tile(targets, FOLDS + 1), masks, progress
    )
    return (weights * spreads).reshape(FOLDS + 1, 2, -1)


def _fit_logistic(
    features: np.ndarray, offsets: np.ndarray, targets: np.ndarray, masks: np.ndarray, progress: Progress
) -> np.ndarray:
    """Fit a logistic regression for each column, with fixed offsets and a standard normal prior on its weights."""
    targets, masks = targets.astype(np.float32), masks.astype(np.float32)
    step = -(-len(features) // CORES)
    # The weights are solved for in units of the data's curvature, which makes the steps few.
    units = 1 / np.sqrt(1 + 0.05 * np.einsum("nd,nd->d", features, features))

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        progress.report("Training the network stage", 0.9)
        weights = (flat.reshape(offsets.shape[1], -1) * units).astype(np.float32)

        def share(first: int) -> tuple[float, np.ndarray]:
            rows = slice(first, first + step)
            logits = features[rows] @ weights.T + offsets[rows]
            loss = (masks[rows] * (np.logaddexp(0, logits) - targets[rows] * logits)).sum(dtype=float)
            return float(loss), (masks[rows] * (expit(logits) - targets[rows])).T @ features[rows]

        losses, gradients = zip(*thread_map(share, range(0, len(features), step)), strict=True)
        return sum(losses) + float(np.square(weights).sum()) / 2, (sum(gradients, weights) * units).ravel().astype(
            float
        )

    start = np.zeros(offsets.shape[1] * features.shape[1])
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS, "ftol": 1e-6}).x
    return (found.reshape(offsets.shape[1], -1) * units).astype(np.float32)
