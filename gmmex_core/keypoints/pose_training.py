"""Training a `PoseEstimator` on jittered, rotated and mirrored looks at the labelled objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.features.sampler import FeatureSampler
from gmmex_core.geometry import boxes
from gmmex_core.keypoints.cascade import brightness, fit_cascade
from gmmex_core.keypoints.heat_map_training import NormalEquations, solve_filters
from gmmex_core.keypoints.heat_maps import locate
from gmmex_core.keypoints.locator import CORRECT_WITHIN, VOTE, KeypointLocator, poses_in_boxes, twins_in
from gmmex_core.keypoints.looks import Look, stored_inputs
from gmmex_core.keypoints.pose_estimator import CUES, FIRST_SIDE, SECOND_SIDE, PoseEstimator, confidence_cues, look_at
from gmmex_core.keypoints.poses import mean_pose_of, symmetries_of, turn_upright
from gmmex_core.labels import Instance, keypoint_names, mirrored_name
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.runtime.parallel import distributed_map, serial_blas
from gmmex_core.runtime.progress import Progress

_OBJECTS = 300
_FIRST_LOOKS, _SECOND_LOOKS = 160, 100  # in all, unless there are more objects than that
_MAX_LOOKS_AT_ONE = 32
_SHIFT, _OCTAVES, _DEGREES = 0.04, 0.25, 10  # a look's jitter; the shift is a share of its side
_WRONG_WAY = 4  # one second look in so many faces the other way, as after a mistaken first look
_LEAST_RADIUS = 0.35  # of a pose, in the first look's patches
_UNFAMILIAR = 2  # the confidence is fitted on so many looks at objects for each look at something else
_FOLDS = 4
_USUAL_CONFIDENCE = np.array([3.0, 1.0, 7.0])


class _Example(NamedTuple):
    """A look at a labelled object. Lengths are in its patches."""

    stored: np.ndarray  # the network's features
    brightness: np.ndarray
    pose: np.ndarray
    tolerance: float  # within which a keypoint is right


def fit_network_locator(
    part_count: int, photos: Sequence[Photo], instances: Sequence[Instance], seed: int, progress: Progress
) -> KeypointLocator | None:
    """Learn to place the objects' keypoints with the network, so that the parts' votes are empty.

    Returns None if they have none. A keypoint that no object shows is learned from its twin.
    """
    labelled = [instance for instance in instances if instance.keypoints]
    if not labelled:
        return None
    names = _names_and_twins(labelled)
    labelled, twins = seeded_sample(_OBJECTS, labelled, seed), twins_in(labelled[0], names)
    votes = np.zeros((part_count, len(names), len(VOTE)), np.float32)
    estimator = fit_pose_estimator(photos, labelled, names, twins, seed, progress)
    return KeypointLocator(names, votes, poses_in_boxes(labelled, names), twins, estimator)


def _names_and_twins(labelled: Sequence[Instance]) -> tuple[str, ...]:
    """Return the names that the objects show, and their twins. If no pairs are given, "left" and "right" name them."""
    shown, pairs = keypoint_names(labelled), labelled[0].mirror_pairs
    sided = [name for name in shown if pairs is not None or "left" in name.lower() or "right" in name.lower()]
    return tuple(sorted({*shown, *(mirrored_name(name, pairs) for name in sided)}))


def fit_pose_estimator(
    photos: Sequence[Photo],
    labelled: Sequence[Instance],
    names: Sequence[str],
    twins: np.ndarray,
    seed: int,
    progress: Progress,
) -> PoseEstimator:
    """Learn to place these keypoints, and how far to trust each from how it fares on held-out objects."""
    poses = np.array([instance.points(names) for instance in labelled], float)
    any_angle, can_mirror = symmetries_of(poses, twins)
    mean_pose = mean_pose_of(poses, twins, any_angle, can_mirror)
    is_turned = _shows_rotation(labelled, poses)
    if not is_turned:
        mean_pose = np.zeros_like(mean_pose)

    def numbers(total: int, index: int) -> range:
        """Number an object's looks, so that what is done to every nth look is spread evenly over the objects."""
        return range(index, index + int(np.clip(total // len(labelled), 1, _MAX_LOOKS_AT_ONE)))

    def describe(index: int) -> tuple[list[_Example], list[_Example]]:
        random, instance, pose = np.random.default_rng([seed, index]), labelled[index], poses[index]
        angle, mirrored = turn_upright(pose, np.ones(len(pose)), mean_pose, twins, can_mirror)

        def any_way(side: int, number: int) -> Look:
            """Half of these looks are at any angle, even if the labelled objects all stand upright."""
            turned = random.uniform(0, 360) if any_angle or number % 4 < 2 else 0
            return look_at(instance.box, side, turned, can_mirror and number % 2 == 1)

        def upright(side: int, number: int) -> Look:
            return look_at(instance.box, side, angle, mirrored != (can_mirror and number % _WRONG_WAY == 1))

        first = [any_way(FIRST_SIDE, number) for number in numbers(_FIRST_LOOKS, index)]
        second = [(upright if is_turned else any_way)(SECOND_SIDE, number) for number in numbers(_SECOND_LOOKS, index)]
        sampler = PRETRAINED_MAP.sampler(photos[instance.image])
        examples = [_example(sampler, _jittered(look, random), instance, pose, twins) for look in first + second]
        return examples[: len(first)], examples[len(first) :]

    first_sums, second_looks = NormalEquations(len(names)), []
    with serial_blas():
        for index, (first, second) in enumerate(distributed_map(describe, range(len(labelled)))):
            progress.report("Learning keypoints", index / len(labelled))
            for example in first:
                first_sums.add(stored_inputs(example.stored), example.pose)
            second_looks.append(second)
        folds = [
            [example for looks in second_looks[fold::_FOLDS] for example in looks]
            for fold in range(min(_FOLDS, len(labelled)))
        ]
        second_filters, confidence = _fit_second_look(folds, len(labelled), twins, seed, progress)
        examples = [example for fold in folds for example in fold]
        regressors = fit_cascade(
            [example.brightness for example in examples],
            np.array([example.pose for example in examples]),
            seed,
            progress,
        )
        return PoseEstimator(solve_filters([first_sums]), second_filters, mean_pose, can_mirror, regressors, confidence)


def _shows_rotation(labelled: Sequence[Instance], poses: np.ndarray) -> bool:
    """Return whether the keypoints lie far enough apart for a first look to tell how the object is turned."""
    radii = np.sqrt(np.nanvar(poses, axis=1).sum(axis=1))
    return bool(np.median(radii / [look_at(instance.box, FIRST_SIDE).patch for instance in labelled]) >= _LEAST_RADIUS)


def _jittered(look: Look, random: np.random.Generator) -> Look:
    return look._replace(
        centre=tuple(look.centre + random.normal(0, _SHIFT * look.side * look.patch, 2)),
        patch=look.patch * 2 ** random.uniform(-_OCTAVES, _OCTAVES),
        angle=look.angle + random.normal(0, _DEGREES),
    )


def _example(sampler: FeatureSampler, look: Look, instance: Instance, pose: np.ndarray, twins: np.ndarray) -> _Example:
    pixels = look.pixels(sampler)
    tolerance = CORRECT_WITHIN * max(boxes.extent(instance.box)) / look.patch
    return _Example(
        patch_maps.describe_pixels(pixels), brightness(pixels), look.in_crop(pose[look.order(twins)]), tolerance
    )


def _unfamiliar(example: _Example, random: np.random.Generator) -> _Example:
    """Return a look at something else, with no keypoints: this one, with its channels shuffled and half negated.

    The features are whitened, so these have the spread and the smoothness of a real picture's.
    """
    shuffled = example.stored[..., random.permutation(example.stored.shape[2])]
    stored = np.where(random.random(shuffled.shape[2]) < 0.5, shuffled, ~shuffled)
    return example._replace(stored=stored, pose=np.full_like(example.pose, np.nan))


def _fit_second_look(
    folds: Sequence[Sequence[_Example]], objects: int, twins: np.ndarray, seed: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the second look's filters, and the weights of the confidence, which are fitted on held-out folds.

    Both also see unfamiliar looks. Otherwise, if no held-out keypoint were wrong, any peak would be trusted.
    """
    random, sums = np.random.default_rng(seed), [NormalEquations(len(twins)) for _ in folds]
    for equations, fold in zip(sums, folds, strict=True):
        progress.check()
        for example in (*fold, *(_unfamiliar(example, random) for example in fold)):
            equations.add(stored_inputs(example.stored), example.pose)
    cues, right = [], []
    for index, fold in enumerate(folds if len(folds) > 1 else []):
        filters = solve_filters(sums[:index] + sums[index + 1 :])
        for example in (*fold, *(_unfamiliar(example, random) for example in fold[::_UNFAMILIAR])):
            points, heights = locate(filters, stored_inputs(example.stored))
            cues.append(confidence_cues(heights, twins))
            right.append(np.linalg.norm(points - example.pose, axis=1) <= example.tolerance)
    weight = objects / sum(map(len, folds))  # the looks at one object count as one
    confidence = _fit_confidence(np.reshape(cues, (-1, len(twins), CUES)), np.reshape(right, (-1, len(twins))), weight)
    return solve_filters(sums), confidence


def _fit_confidence(cues: np.ndarray, right: np.ndarray, weight: float) -> np.ndarray:
    """Fit a logistic regression of `right` (looks, keypoints) on the cues, and return its weights (keypoints, CUES).

    The keypoints share all but an intercept of their own. With few looks, the weights stay near the usual ones.
    """

    def weights_of(changes: np.ndarray) -> np.ndarray:
        return _USUAL_CONFIDENCE + changes[:CUES] + np.outer(changes[CUES:], np.arange(CUES) == CUES - 1)

    def loss_and_gradient(changes: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (cues * weights_of(changes)).sum(axis=2)
        errors = expit(logits) - right
        loss = (np.logaddexp(0, logits) - right * logits).sum()
        gradient = np.r_[np.einsum("lk,lkc->c", errors, cues), errors.sum(axis=0)]
        return weight * loss + changes @ changes / 2, weight * gradient + changes

    return weights_of(minimize(loss_and_gradient, np.zeros(CUES + right.shape[1]), jac=True).x)
