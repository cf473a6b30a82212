"""Fitting whole-object templates to clusters, their medoids or single exemplars, by LDA or as SVMs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.detector.training.aspect_components import AspectComponent
from gmmex_core.detector.training.folds import FOLDS, Folds, training_masks
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.metrics.detection_matching import GroundTruth
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.hard_negative_svm import SvmTarget, mined_svms

MAX_EXEMPLARS = 300  # in an ensemble; of more objects, a seeded sample
_PRIOR_MEMBERS = 20  # a cluster's mean counts that of its whole aspect as this many members
_LARGEST_CELL = 16  # pixels: every template is sought down to half of this, if the category has objects that small


@dataclass(frozen=True, eq=False)
class ObjectTemplate:
    """One template's weights, fitted without each fold and last with everything, and the objects that it stands for."""

    component: AspectComponent
    members: np.ndarray  # indices into the component's objects
    weights: np.ndarray  # (FOLDS + 1, d); zero where a fold holds every member
    shown: np.ndarray | None = None  # of a rotated template's members, those that lie nearest its angle

    @property
    def extent(self) -> tuple[float, float]:
        return self.component.extent(self.members)


def smallest_cell(component: AspectComponent, members: np.ndarray, category_sizes: np.ndarray) -> float:
    """Return the side, in pixels, of a template's cell on a small object. It is sought down to half of that.

    `category_sizes` are those of all the category's objects.
    """
    cells_across = math.sqrt(component.area)
    category_cell = min(np.quantile(category_sizes, 0.25), 2 * np.quantile(category_sizes, 0.03)) / cells_across
    own_cell = np.quantile(box_sizes(component.objects["box"][members]), 0.25) / cells_across
    return float(max(category_cell, min(own_cell, _LARGEST_CELL), 1))


def member_groups(component: AspectComponent, kind: str, exemplar_share: float, seed: int) -> Sequence[np.ndarray]:
    """Return the indices of the objects that each template is to be fitted to.

    `kind` is "clusters", "medoids" or "exemplars". At most `exemplar_share` of the objects become exemplars.
    """
    if kind == "clusters":
        return component.clusters
    if kind == "medoids":
        return [cluster[:1] for cluster in component.clusters]
    count = len(component.objects)
    chosen = np.random.default_rng(seed).permutation(count)[: math.ceil(exemplar_share * count)]
    # Neighbours in a bank are scanned equally deep, so like sizes go together.
    by_size = chosen[np.argsort(box_sizes(component.objects["box"][chosen]), kind="stable")]
    return list(by_size[:, None])


def lda_templates(
    component: AspectComponent, groups: Sequence[np.ndarray], folds: Folds, *, whiten: bool = True
) -> list[ObjectTemplate]:
    """Return the LDA template of each group of objects, or without `whiten`, its centred mean."""
    masks = training_masks(folds.of_matches(component.objects)).astype(np.float32)
    component_means = masks @ component.deltas / np.maximum(masks.sum(axis=1, keepdims=True), 1)

    def summed(members: np.ndarray) -> np.ndarray:
        """Return (FOLDS + 1, d): the sum of a group's centred features, shrunk toward the component's mean."""
        total = masks[:, members] @ component.deltas[members]
        return total + _PRIOR_MEMBERS * component_means if len(members) > 1 else total

    sums = np.array([summed(members) for members in groups])
    filters = sums.reshape(-1, sums.shape[-1])
    if whiten:
        filters, _ = component.whitener.lda(filters)
    weights = component.whitener.standardised(filters).reshape(sums.shape)
    return [ObjectTemplate(component, members, own) for members, own in zip(groups, weights, strict=True)]


def svm_templates(
    component: AspectComponent,
    groups: Sequence[np.ndarray],
    folds: Folds,
    photos: Sequence[Photo],
    ground_truth: Sequence[GroundTruth],
    seed: int,
    progress: Progress,
) -> list[ObjectTemplate]:
    """Return a linear SVM for each group of objects, with hard negatives. Those without a fold reuse the negatives."""
    whitener = component.whitener
    labelled = [np.concatenate([truth.objects, truth.difficult, truth.crowds]) for truth in ground_truth]
    targets = [
        SvmTarget(
            positives=component.deltas[members] + whitener.mean,
            extent=component.extent(members),
            cell=smallest_cell(component, members, box_sizes(component.objects["box"])),
            image=int(component.objects["image"][members[0]]),
            avoided=labelled.__getitem__,
        )
        for members in groups
    ]
    complete = [image for image, photo in enumerate(photos) if photo.complete]
    svms = mined_svms(component.feature_map, component.shape, whitener.mean, targets, photos, complete, seed, progress)
    masks = training_masks(folds.of_matches(component.objects))
    templates = []
    for members, svm in zip(groups, svms, strict=True):
        weights = np.array([svm.refit(mask[members]) for mask in masks])
        templates.append(ObjectTemplate(component, members, whitener.standardised(weights)))
    return templates


def fold_banks(templates: Sequence[ObjectTemplate]) -> list[FilterBank]:
    """Return the templates as a bank without each fold, and last, with everything. One with no members left is zero."""
    feature_map = templates[0].component.feature_map
    extents = np.array([template.extent for template in templates])
    banks = []
    for fold in range(FOLDS + 1):
        weights = [template.weights[fold].reshape(*template.component.shape, -1) for template in templates]
        offsets = [template.weights[fold] @ template.component.whitener.mean for template in templates]
        banks.append(FilterBank(feature_map, weights, np.array(offsets, float), extents))
    return banks
