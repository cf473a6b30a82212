"""Parts' filters as they would be if they had been trained without each fold.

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
    """Return the parts' filters without each fold, and last, as they are. Positives on image -1 are in no fold."""
    bank = bank_of(parts)
    weights = [list(bank.weights) for _ in range(FOLDS)]
    offsets = np.tile(bank.offsets, (FOLDS, 1))
    for indices, filters in bank.groups:
        whitener = background.whitener(filters.shape)
        mean, covariance = whitener.mean, whitener.covariance
        positives = np.concatenate([parts[index].positives.array for index in indices])
        owners = np.repeat(np.arange(len(indices)), [len(parts[index].positives) for index in indices])
        in_a_fold = positives["image"] >= 0
        positives, owners = positives[in_a_fold], owners[in_a_fold]
        if not len(positives):
            continue

        sums = np.zeros((FOLDS, len(indices), len(mean)), np.float32)  # of each part's centred positives in each fold
        cells = box_sizes(positives["box"]) / np.sqrt(filters.extents[owners].prod(axis=1))
        for rows, features in describe_boxes(bank.feature_map, photos, positives, cells, filters.shape, progress):
            row_folds = folds.of_boxes(positives["image"][rows[0]], positives["box"][rows])
            for fold, owner, delta in zip(row_folds, owners[rows], features.reshape(len(rows), -1) - mean, strict=True):
                sums[fold, owner] += delta
        total = sums.sum(axis=0)
        lda, _ = whitener.lda(np.concatenate([total - sums, total[None]]))

        trained = filters.weights.reshape(len(indices), -1)
        for fold in range(FOLDS):
            shifted = trained + lda[fold] - lda[-1]
            scales = deviations(trained, covariance) / np.maximum(deviations(shifted, covariance), 0.5)
            offsets[fold, indices] = scales * (filters.offsets + (shifted - trained) @ mean)
            for index, row in zip(indices, shifted * scales[:, None], strict=True):
                weights[fold][index] = row.reshape(filters.weights.shape[1:])
    held_out = [FilterBank(bank.feature_map, weights[fold], offsets[fold], bank.extents) for fold in range(FOLDS)]
    return [*held_out, bank]
