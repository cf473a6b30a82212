"""Find's scanner for a category's labels, on which a detector's network stage is built."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gmmex_core.detector.training.folds import Folds, training_masks
from gmmex_core.detector.training.training_set import TrainingSet
from gmmex_core.features.colour import colours_in
from gmmex_core.finding.combined_scanner import CombinedScanner
from gmmex_core.finding.examples import Example
from gmmex_core.finding.network_examples import NetworkExamples
from gmmex_core.finding.scanner_arrays import scanner_of_labels
from gmmex_core.geometry import boxes
from gmmex_core.labels import indices_by_image
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.runtime.progress import Progress

_EXAMPLES = 200  # objects that the filter is fitted to


def typical_example(examples: Sequence[Example]) -> Example:
    """Return the example of the median size."""
    return sorted(examples, key=lambda example: boxes.size(example.box))[len(examples) // 2]


def label_scanners(
    objects: TrainingSet, images: Iterable[int], folds: Folds | None, seed: int, progress: Progress
) -> list[CombinedScanner]:
    """Return the scanner for the labels without each fold, if there are folds, and last, for all of them.

    `images` stand for the background. The filter is fitted against the rejected windows and the rivals' objects.
    """
    examples = [Example(instance.image, instance.box) for instance in seeded_sample(_EXAMPLES, objects.instances, seed)]
    examples = [examples[index] for index in np.random.default_rng(seed).permutation(len(examples))]
    negatives = [Example(instance.image, instance.box) for instance in objects.negatives(seed)]
    photos = {image: objects.photos[image] for image in (*images, *(one.image for one in (*examples, *negatives)))}
    network = NetworkExamples(photos, typical_example(examples))
    network.prepare([*examples, *negatives], progress)
    colours = np.empty((len(examples), 3))
    for image, rows in indices_by_image(examples).items():
        colours[rows] = colours_in(photos[image], np.array([examples[row].box for row in rows]), network.zoom.size)

    def masks_of(some: Sequence[Example]) -> np.ndarray:
        if folds is None:
            return np.ones((1, len(some)), bool)
        return training_masks(np.array([folds.of_boxes(one.image, np.array([one.box]))[0] for one in some], int))

    scanners = []
    for mask, negative_mask in zip(masks_of(examples), masks_of(negatives), strict=True):
        kept = np.flatnonzero(mask) if mask.any() else np.arange(len(examples))
        wrong = [negatives[row] for row in np.flatnonzero(negative_mask)]
        model = network.model([examples[row] for row in kept], [], np.empty(0), wrong)
        # The negatives shape the filter. The ranker is not shown them, since a model file does not keep them.
        scanners.append(scanner_of_labels(replace(model, rejected=model.rejected[:0]), network.zoom, colours[kept]))
    return scanners
