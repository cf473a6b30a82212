"""Parts as they would be without each fold.

A part scores its own positives too well, so an SVM that learned from those scores would expect too much of new
objects. Training again for each fold would be slow. Each filter is instead moved as far as the LDA filter of its
positives moves when the fold is taken out.
"""

from collections.abc import Sequence

import numpy as np

from gmmex_core.detector.training.folds import FOLDS, Folds
from gmmex_core.features.box_features import describe_boxes
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import bank_of
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.whitener import deviations


def part_banks(
    parts: Sequence[Part], photos: Sequence[Photo], folds: Folds, background: Background, progress: Progress
) -> list[FilterBank]:
    """Without each fold, and last, as they are. Positives on image -1 are in no fold."""
    whole = bank_of(parts)
    weights, offsets = [list(whole.weights) for _ in range(FOLDS)], np.tile(whole.offsets, (FOLDS, 1))
    for indices, filters in whole.groups:
        whitener = background.whitener(filters.shape)
        mean, covariance = whitener.mean, whitener.covariance
        matches = np.concatenate([parts[index].positives.array for index in indices])
        owners = np.repeat(np.arange(len(indices)), [len(parts[index].positives) for index in indices])
        matches, owners = matches[matches["image"] >= 0], owners[matches["image"] >= 0]
        if not len(matches):
            continue
        sums = np.zeros((FOLDS, len(indices), len(mean)), np.float32)
        cells = box_sizes(matches["box"]) / np.sqrt(filters.extents[owners].prod(axis=1))
        for rows, features in describe_boxes(whole.feature_map, photos, matches, cells, filters.shape, progress):
            places = folds.at(matches["image"][rows[0]], matches["box"][rows])
            for fold, owner, delta in zip(places, owners[rows], features.reshape(len(rows), -1) - mean, strict=True):
                sums[fold, owner] += delta
        total = sums.sum(axis=0)
        deltas = np.concatenate([total - sums, total[None]])
        lda, _ = whitener.lda(deltas)
        own = filters.weights.reshape(len(indices), -1)
        for fold in range(FOLDS):
            shifted = own + lda[fold] - lda[-1]
            scales = deviations(own, covariance) / np.maximum(deviations(shifted, covariance), 0.5)
            offsets[fold, indices] = scales * (filters.offsets + (shifted - own) @ mean)
            for index, row in zip(indices, shifted * scales[:, None], strict=True):
                weights[fold][index] = row.reshape(filters.weights.shape[1:])
    return [
        *(FilterBank(whole.feature_map, *pair, whole.extents) for pair in zip(weights, offsets, strict=True)),
        whole,
    ]
