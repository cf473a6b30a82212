"""Whole-object templates, on clusters, their medoids or single exemplars: with all the data, and without each fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.detector.training.aspect_components import AspectComponent
from gmmex_core.detector.training.folds import FOLDS, Folds, kept_by
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.metrics.detection_matching import GroundTruth
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.hard_negative_svm import SvmTarget, mined_svms

EXEMPLARS = 300  # in an ensemble; of more objects, a seeded sample
_SHARED = 20  # a cluster's mean counts that of its whole aspect as this many members
_COARSEST = 16  # pixels: every template is sought down to half of this, if the category has objects that small


@dataclass(frozen=True, eq=False)
class ObjectTemplate:
    component: AspectComponent
    members: np.ndarray  # indices into the view's objects
    weights: np.ndarray  # (FOLDS + 1, d); zero where a fold holds every member

    @property
    def extent(self) -> tuple[float, float]:
        return self.component.extent(self.members)


def smallest_cell(component: AspectComponent, members: np.ndarray, category: np.ndarray) -> float:
    """In pixels, given the sizes of all the category's objects. Templates are sought down to half of it."""
    small = min(np.quantile(category, 0.25), 2 * np.quantile(category, 0.03)) / math.sqrt(component.area)
    own = np.quantile(box_sizes(component.objects["box"][members]), 0.25) / math.sqrt(component.area)
    return float(max(small, min(own, _COARSEST), 1))


def memberships(component: AspectComponent, kind: str, share: float, seed: int) -> Sequence[np.ndarray]:
    """Each template's members. `share` is that of the objects that may become exemplars."""
    if kind == "exemplars":
        chosen = np.random.default_rng(seed).permutation(len(component.objects))[
            : math.ceil(share * len(component.objects))
        ]
        # Neighbours in a bank are scanned equally deep, so like sizes go together.
        return list(chosen[np.argsort(box_sizes(component.objects["box"][chosen]), kind="stable"), None])
    return component.clusters if kind == "clusters" else [cluster[:1] for cluster in component.clusters]


def closed_form(
    component: AspectComponent, groups: Sequence[np.ndarray], folds: Folds, *, whiten: bool = True
) -> list[ObjectTemplate]:
    """LDA filters, or without whitening, the centred means."""
    kept = kept_by(folds.of(component.objects)).astype(np.float32)
    usual = kept @ component.deltas / np.maximum(kept.sum(axis=1, keepdims=True), 1)
    deltas = np.array([kept[:, each] @ component.deltas[each] + _SHARED * (len(each) > 1) * usual for each in groups])
    flat = deltas.reshape(-1, deltas.shape[-1])
    weights = component.whitener.standardised(component.whitener.lda(flat)[0] if whiten else flat).reshape(deltas.shape)
    return [ObjectTemplate(component, *pair) for pair in zip(groups, weights, strict=True)]


def svms(
    component: AspectComponent,
    groups: Sequence[np.ndarray],
    folds: Folds,
    collection: tuple[Sequence[Photo], Sequence[GroundTruth]],
    seed: int,
    progress: Progress,
) -> list[ObjectTemplate]:
    """Linear SVMs, with hard negatives. Those without each fold reuse the negatives."""
    (photos, ground_truth), kept = collection, kept_by(folds.of(component.objects))
    avoided = [np.concatenate([truth.objects, truth.difficult, truth.crowds]) for truth in ground_truth]
    targets = []
    for members in groups:
        image = int(component.objects["image"][members[0]])
        cell = smallest_cell(component, members, box_sizes(component.objects["box"]))
        targets.append(
            SvmTarget(
                component.deltas[members] + component.whitener.mean,
                component.extent(members),
                cell,
                image,
                avoided.__getitem__,
            )
        )
    trained = mined_svms(
        component.feature_map,
        component.shape,
        component.whitener.mean,
        targets,
        photos,
        [i for i, photo in enumerate(photos) if photo.complete],
        seed,
        progress,
    )
    return [
        ObjectTemplate(
            component, members, component.whitener.standardised(np.array([svm.on(left[members]) for left in kept]))
        )
        for members, svm in zip(groups, trained, strict=True)
    ]


def banks_of(templates: Sequence[ObjectTemplate]) -> list[FilterBank]:
    """Without each fold, and last, with everything. A template with no members left is zero."""
    extents, banks = np.array([each.extent for each in templates]), []
    for fold in range(FOLDS + 1):
        weights = [each.weights[fold].reshape(*each.component.shape, -1) for each in templates]
        banks.append(
            FilterBank(
                templates[0].component.feature_map,
                weights,
                np.array([each.weights[fold] @ each.component.whitener.mean for each in templates], float),
                extents,
            )
        )
    return banks
