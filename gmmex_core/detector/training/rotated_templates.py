"""Templates at every angle, for a category whose objects have no upright.

Each object is described at twelve angles, and the objects are aligned with each other by their whitened features. If
that rotates many of them to a clearly better fit, the aligned objects give an LDA template for each angle.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmex_core.detector.training.aspect_components import RIDGE, AspectComponent
from gmmex_core.detector.training.folds import Folds
from gmmex_core.detector.training.templates import ObjectTemplate, lda_templates
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import Grid
from gmmex_core.finding.any_angle import ANGLES
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background

_TESTED_OBJECTS, _MAX_OBJECTS = 16, 200  # that show whether there is an upright, and that templates are made from
_OBJECT_CELLS = (4, 6)  # across an object, at least and at most. Its grid has one more
_SMALLEST_CELL = 4  # pixels
_ALIGNING_ROUNDS = 3
_LEAST_COSINE, _LEAST_GAIN = 0.2, 0.1  # between two objects at the best angle, and over that when upright
_TURNED = (np.arange(ANGLES)[:, None] + np.arange(ANGLES)) % ANGLES  # [turn, angle]: the angle after that turn


def rotated_shape(objects: np.ndarray) -> tuple[int, int]:
    """Return the square grid on which these objects (of MATCH) are described at any angle."""
    side = 1 + int(np.clip(np.quantile(_sizes(objects), 0.25) / _SMALLEST_CELL, *_OBJECT_CELLS))
    return side, side


def rotated_templates(
    photos: Sequence[Photo], objects: np.ndarray, background: Background, folds: Folds, seed: int, progress: Progress
) -> list[ObjectTemplate]:
    """Return a template for each angle, or none if the objects (of MATCH) have an upright."""
    shape = rotated_shape(objects)
    whitener = background.whitener(shape, RIDGE)
    objects = objects[np.random.default_rng(seed).permutation(len(objects))[:_MAX_OBJECTS]]

    def describe(some: np.ndarray) -> np.ndarray:
        return _at_every_angle(background.feature_map, photos, some, shape[0], progress) - whitener.mean

    def whitened(deltas: np.ndarray) -> np.ndarray:
        return whitener.whiten(deltas.reshape(-1, deltas.shape[-1])).reshape(deltas.shape)

    deltas = describe(objects[:_TESTED_OBJECTS])
    if not _lie_at_any_angle(whitened(deltas)):
        return []
    deltas = np.concatenate([deltas, describe(objects[_TESTED_OBJECTS:])])
    turns = _align(whitened(deltas))
    templates = []
    for angle in range(ANGLES):
        aligned = deltas[np.arange(len(objects)), (angle + turns) % ANGLES]
        # The objects that lie at about this angle, or at the opposite one, show what box the template stands for.
        closeness = np.exp(4 * np.cos(4 * np.pi * (angle + turns) / ANGLES))
        sides = (objects["box"][:, 2:] - objects["box"][:, :2]) * ((shape[0] - 1) / _sizes(objects))[:, None]
        width, height = np.average(sides, axis=0, weights=closeness).tolist()
        members = np.arange(len(objects))
        component = AspectComponent(
            shape, width * height, objects, aligned, [members], background.feature_map, whitener, width / height
        )
        (template,) = lda_templates(component, [members], folds)
        distances = np.abs((angle + turns + ANGLES // 2) % ANGLES - ANGLES // 2)
        templates.append(replace(template, shown=members[distances == distances.min()]))
    return templates


def _sizes(objects: np.ndarray) -> np.ndarray:
    """Return the side of the square with each box's diagonal, which hardly changes as a long object is rotated."""
    return np.hypot(*(objects["box"][:, 2:] - objects["box"][:, :2]).T) / math.sqrt(2)


def _at_every_angle(
    feature_map: FeatureMap, photos: Sequence[Photo], objects: np.ndarray, side: int, progress: Progress
) -> np.ndarray:
    """Return the flattened features (objects, ANGLES, d) of each object as it is rotated."""
    features = np.empty((len(objects), ANGLES, side * side * feature_map.channels), np.float32)
    centres, cells = (objects["box"][:, :2] + objects["box"][:, 2:]) / 2, _sizes(objects) / (side - 1)

    def describe_image(image: int) -> None:
        sampler = feature_map.sampler(photos[image])
        for row in np.flatnonzero(objects["image"] == image).tolist():
            progress.check()
            grid = Grid.centred(tuple(centres[row].tolist()), float(cells[row]), (side, side))
            features[row] = [sampler.features(grid, angle * 360 / ANGLES).reshape(-1) for angle in range(ANGLES)]

    list(thread_map(describe_image, np.unique(objects["image"]).tolist()))
    return features


def _lie_at_any_angle(whitened: np.ndarray) -> bool:
    """Return whether pairs of objects are alike, and much more so once one of each pair is rotated."""
    if len(whitened) < 2:
        return False
    directions = whitened / np.linalg.norm(whitened, axis=2, keepdims=True)
    cosines = np.array([_likeness_by_turn(directions, reference) for reference in directions]) / ANGLES
    of_pairs = cosines[~np.eye(len(whitened), dtype=bool)]
    best, upright = of_pairs.max(axis=1).mean(), of_pairs[:, 0].mean()
    return bool(best >= _LEAST_COSINE and best - upright >= _LEAST_GAIN)


def _likeness_by_turn(whitened: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return (objects, ANGLES): each object's dot products with a reference at all angles, after each turn."""
    return (whitened @ reference.T)[:, _TURNED, np.arange(ANGLES)].sum(axis=2)


def _align(whitened: np.ndarray) -> np.ndarray:
    """Return how many steps each object must be rotated by to lie as the others do."""
    rows = np.arange(len(whitened))
    upright = whitened[:, 0]
    reference = whitened[np.argmax(upright @ upright.sum(axis=0) - np.vecdot(upright, upright))]
    for _ in range(_ALIGNING_ROUNDS):
        turns = _likeness_by_turn(whitened, reference).argmax(axis=1)
        reference = whitened[rows[:, None], _TURNED[turns]].mean(axis=0)
    return turns
