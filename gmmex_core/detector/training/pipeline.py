"""Training an object detector from start to finish: completing the labels, fitting, and calibrating.

In a finished image, whatever has no box is background. In an unfinished one it is unknown, so templates first look
there for the objects that lack a box. The detector is then fitted as if those had been labelled, and doubtful places
are left out. Precision and recall are forecast only from finished images.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from gmmex_core.detector.detector import Detector
from gmmex_core.detector.training import unfinished_images
from gmmex_core.detector.training.few_labels import fit_to_few_labels
from gmmex_core.detector.training.fitting import TEMPLATES_ALONE, CannotCrossValidate, FittedDetector, fit_detector
from gmmex_core.detector.training.network_stage_fitting import with_network_stage
from gmmex_core.detector.training.sigmoids import estimated_calibration, measured_calibration, with_unbiased_threshold
from gmmex_core.detector.training.training_set import TrainingSet, is_usable
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Instance
from gmmex_core.limits import FEWEST_TO_CROSS_VALIDATE, FORECAST_IMAGES, FORECAST_OBJECTS
from gmmex_core.metrics.detection_matching import MatchResult, ground_truths
from gmmex_core.parts.part import Part
from gmmex_core.runtime.parallel import serial_blas
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import Matches
from gmmex_core.settings import detector_method

_FINISHED_WHILE_GUESSING = 100  # images
_LIKELY = 0.5  # the probability from which a detection without a box is taken for an object
_DOUBTFUL = 0.1  # and from which it is at least no negative


@dataclass(frozen=True)
class TrainedDetector:
    """A calibrated detector, with the record of its training."""

    detector: Detector
    members: list[Matches]  # of each template, the most typical first
    held_out: dict[str, float]  # all-point AP after each stage, across the folds; empty if there is no forecast
    unfinished_images: int  # that it learned from
    guessed_objects: int  # that seem to lack a box in those images
    is_cross_validated: bool = True


def train_detector(
    feature_map: FeatureMap,
    objects: TrainingSet,
    parts: Sequence[Part | None],
    method: str,
    seed: int,
    progress: Progress,
    *,
    with_network: bool = False,
) -> TrainedDetector:
    """Train and calibrate a detector by the named method. `parts` are the model's, with None for those to leave out."""
    with serial_blas():
        if len(objects.instances) >= FEWEST_TO_CROSS_VALIDATE:
            try:
                return _cross_validated(feature_map, objects, parts, method, seed, progress, with_network)
            except CannotCrossValidate:
                if method != detector_method(True):
                    raise
        detector, members, guessed = fit_to_few_labels(feature_map, objects, seed, progress, with_network=with_network)
    return TrainedDetector(detector, members, {}, len({instance.image for instance in guessed}), len(guessed), False)


def _cross_validated(
    feature_map: FeatureMap,
    objects: TrainingSet,
    parts: Sequence[Part | None],
    method: str,
    seed: int,
    progress: Progress,
    with_network: bool,
) -> TrainedDetector:
    """Train a detector in folds, and calibrate it on its held-out detections."""
    in_unfinished = [instance for instance in objects.instances if not objects.photos[instance.image].complete]
    unfinished = {instance.image for instance in in_unfinished}
    from_search = bool(in_unfinished) and unfinished_images.came_from_a_search(in_unfinished)
    completed = objects
    if unfinished:
        step = progress.span(0, 0.3)
        completed = _complete_labels(feature_map, objects, unfinished, from_search, with_network, seed, step)
        progress = progress.span(0.3, 1)
    step = progress.span(0, 0.6 if with_network else 1)
    fitted = fit_detector(feature_map, completed, parts, method, seed, step, with_network=with_network)
    if with_network:
        fitted = with_network_stage(fitted, completed, seed, progress.span(0.6, 1))

    held_out = _held_out_results(fitted, objects) if _supports_a_forecast(fitted, objects) else {}
    if held_out:
        calibration = measured_calibration(list(held_out.values())[-1], are_log_odds=with_network)
    elif unfinished and not from_search:
        found = _labelled_detections(fitted, objects)
        sigmoid, unboxed = unfinished_images.fit_to_random_boxes(found)
        boxes_found = float(found.has_box.sum()) / len(objects.instances)
        calibration = estimated_calibration(sigmoid, found.scores, found.has_box + unboxed, boxes_found)
    else:
        on_guessed_labels = list(_held_out_results(fitted, completed).values())[-1]
        calibration = replace(measured_calibration(on_guessed_labels, are_log_odds=with_network), measured=False)
    if with_network:
        calibration = with_unbiased_threshold(calibration, len(objects.instances))
    return TrainedDetector(
        Detector(
            method, fitted.candidate_generator, fitted.rescorer, calibration, fitted.network_stage, objects.rivalry
        ),
        fitted.members,
        {name: result.ap for name, result in held_out.items()},
        len(unfinished),
        len(completed.guessed),
    )


def _complete_labels(
    feature_map: FeatureMap,
    objects: TrainingSet,
    images: set[int],
    from_search: bool,
    with_network: bool,
    seed: int,
    progress: Progress,
) -> TrainingSet:
    """Add the objects that seem to lack a box in these images, and mark doubtful places as difficult."""
    finished = [image for image, photo in enumerate(objects.photos) if photo.complete]
    searched = images | set(np.random.default_rng(seed).permutation(finished)[:_FINISHED_WHILE_GUESSING].tolist())
    photos = [replace(photo, complete=image in searched) for image, photo in enumerate(objects.photos)]
    fitted = fit_detector(
        feature_map,
        replace(objects, photos=photos),
        [],
        TEMPLATES_ALONE,
        seed,
        progress.span(0, 0.6),
        with_network=with_network,
    )
    found = _labelled_detections(fitted, objects)
    unboxed = (
        unfinished_images.fit_to_accepted_matches(found)
        if from_search
        else unfinished_images.fit_to_random_boxes(found)[1]
    )
    completed = _with_guesses(objects, fitted.images, found, unboxed)
    if with_network and from_search:  # such boxes need not be ones that a template can find
        fitted = with_network_stage(fitted, objects, seed, progress.span(0.6, 1), is_corrected=False)
        found = _labelled_detections(fitted, replace(objects, instances=[*objects.instances, *completed.guessed]))
        completed = _with_guesses(completed, fitted.images, found, np.where(found.unknown, expit(found.scores), 0))
    photos = [
        replace(photo, complete=True) if image in images else photo for image, photo in enumerate(completed.photos)
    ]
    return replace(completed, photos=photos)


def _with_guesses(
    objects: TrainingSet, images: Sequence[int], found: unfinished_images.LabelledDetections, unboxed: np.ndarray
) -> TrainingSet:
    """Add the detections that are likely objects without a box, and mark the doubtful ones as difficult."""
    guessed = list(objects.guessed)
    doubtful: dict[int, list[Box]] = {}
    for row in np.flatnonzero(unboxed >= _DOUBTFUL).tolist():
        image = images[found.images[row]]
        box = tuple(found.boxes[row].tolist())
        if unboxed[row] >= _LIKELY and is_usable(box):
            guessed.append(Instance(image, box))
        else:
            doubtful.setdefault(image, []).append(box)
    photos = list(objects.photos)
    for image, boxes in doubtful.items():
        photos[image] = replace(photos[image], difficult=(*photos[image].difficult, *boxes))
    return replace(objects, photos=photos, guessed=guessed)


def _labelled_detections(fitted: FittedDetector, objects: TrainingSet) -> unfinished_images.LabelledDetections:
    """Return a fitted detector's held-out detections, with what the user's labels say about each."""
    ground_truth = ground_truths(objects.photos, objects.instances)
    rejections = ground_truths(objects.photos, [*objects.rejected, *objects.rival_objects])
    labellings = [
        unfinished_images.Labelling(ground_truth[image], objects.photos[image].complete, rejections[image].objects)
        for image in fitted.images
    ]
    return unfinished_images.LabelledDetections.of(fitted.final_detections, labellings)


def _supports_a_forecast(fitted: FittedDetector, objects: TrainingSet) -> bool:
    """Whether the finished images show enough objects, in enough scenes, to say how the detector will do on others."""
    ground_truth = ground_truths(objects.photos, objects.instances)
    scenes: dict[str | int, int] = {}  # the most objects that an image of each scene has
    for image in fitted.images:
        if objects.photos[image].complete and len(ground_truth[image].objects):
            scene = objects.photos[image].scene or image
            scenes[scene] = max(scenes.get(scene, 0), len(ground_truth[image].objects))
    return len(scenes) >= FORECAST_IMAGES and sum(scenes.values()) >= FORECAST_OBJECTS


def _held_out_results(fitted: FittedDetector, objects: TrainingSet) -> dict[str, MatchResult]:
    """Return, for each stage, the held-out detections in the complete photographs matched to their boxes."""
    ground_truth = ground_truths(objects.photos, [*objects.instances, *objects.guessed])
    scored = [
        (stages, ground_truth[image])
        for image, stages in zip(fitted.images, fitted.stages, strict=True)
        if objects.photos[image].complete
    ]
    return {
        name: MatchResult.of(
            [(stages[name].boxes, stages[name].scores) for stages, _ in scored], [truth for _, truth in scored]
        )
        for name in fitted.stages[0]
    }
