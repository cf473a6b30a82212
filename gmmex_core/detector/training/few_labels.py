"""A detector from labels that cannot be cross-validated: one to four boxes, or ones that test no template.

It is Find's search, kept for use on other images. With the network, the surest matches in the unfinished images
become examples too.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from gmmex_core.detector.calibration import Calibration
from gmmex_core.detector.detector import Detector
from gmmex_core.detector.network_stage import POOLED, SCALARS, NetworkStage
from gmmex_core.detector.training.fitting import TEMPLATES_ALONE, fit_templates_alone
from gmmex_core.detector.training.network_scanners import label_scanners, typical_example
from gmmex_core.detector.training.training_set import TrainingSet, is_usable
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import AUTO
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.finding.examples import Example
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.iou import best_ious
from gmmex_core.labels import Instance
from gmmex_core.limits import FEWEST_TO_CROSS_VALIDATE
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, Outcome, ground_truths
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import Matches

_SEARCHED_IMAGES = 40
_GUESSES, _SURE = 16, 0.6  # the most matches that become examples, and their least probability
_THRESHOLD = 0.5
_MARGIN = 1.0  # in log-odds, by which a known mistake is kept below the threshold
_TEMPLATE_SIGMOID = (1.0, -1.5)  # with no network, only a close likeness is taken for an object


def fit_to_few_labels(
    feature_map: FeatureMap, objects: TrainingSet, seed: int, progress: Progress, *, with_network: bool
) -> tuple[Detector, list[Matches], list[Instance]]:
    """Return the detector, each template's members, and the matches that became examples."""
    guessed = []
    if with_network and len(objects.instances) < FEWEST_TO_CROSS_VALIDATE:
        guessed = _sure_matches(objects, seed, progress.span(0, 0.7))
    labelled, objects = objects, replace(objects, instances=[*objects.instances, *guessed])
    shown = {instance.image for instance in objects.instances}
    photos = [replace(photo, complete=photo.complete or image in shown) for image, photo in enumerate(objects.photos)]
    step = progress.span(0.7, 0.8)
    fitted = fit_templates_alone(feature_map, replace(objects, photos=photos), seed, step, with_network=with_network)
    stage = None
    if with_network:
        (scanner,) = label_scanners(objects, range(len(photos)), None, seed, progress.span(0.8, 1))
        stage = NetworkStage(scanner, np.zeros((2, POOLED + SCALARS), np.float32))
    sigmoid = np.array((1.0, 0.0) if with_network else _TEMPLATE_SIGMOID)
    calibration = Calibration(sigmoid, np.zeros((1, 3)), measured=False, chosen_threshold=_THRESHOLD)
    detector = Detector(TEMPLATES_ALONE, fitted.candidate_generator, None, calibration, stage, objects.rivalry)
    sigmoid = sigmoid - (0, _shift_for_mistakes(detector, labelled, seed, progress.span(1, 1)))
    return replace(detector, calibration=replace(calibration, sigmoid=sigmoid)), fitted.members, guessed


def _shift_for_mistakes(detector: Detector, objects: TrainingSet, seed: int, progress: Progress) -> float:
    """Return by how much the log-odds should fall, so that known background is not taken for an object.

    The labelled objects keep half of theirs, since a detection as good as they are may be an object without a box.
    """
    truths, rejected, rivals = (
        ground_truths(objects.photos, some) for some in (objects.instances, objects.rejected, objects.rival_objects)
    )

    def in_image(image: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-odds of the right detections, and of the mistakes. A rival's object is left to compete for."""
        progress.check()
        found = detector.detect(objects.photos[image])
        log_odds = logit(np.clip(found.scores, 1e-9, 1 - 1e-9))
        outcomes, _ = truths[image].match(found.boxes)
        is_rejected, is_rival = (
            best_ious(found.boxes, own[image].objects)[1] >= IOU_THRESHOLD for own in (rejected, rivals)
        )
        is_known = is_rejected | (objects.photos[image].complete & ~is_rival)
        return log_odds[outcomes == Outcome.TRUE_POSITIVE], log_odds[(outcomes == Outcome.BACKGROUND) & is_known]

    known = [image for image, photo in enumerate(objects.photos) if photo.complete or len(rejected[image].objects)]
    checked = set(np.random.default_rng(seed).permutation(known)[:_SEARCHED_IMAGES].tolist())
    checked |= {instance.image for instance in objects.instances[:FEWEST_TO_CROSS_VALIDATE]}
    right, mistakes = map(np.concatenate, zip(*thread_map(in_image, sorted(checked)), strict=True))
    if not (len(right) and len(mistakes)):
        return 0.0
    return max(0.0, min(float(mistakes.max()) + _MARGIN, float(np.median(right)) / 2))


def _sure_matches(objects: TrainingSet, seed: int, progress: Progress) -> list[Instance]:
    """Search some unfinished images from the labelled objects, and return the likeliest matches."""
    unfinished = [image for image, photo in enumerate(objects.photos) if not photo.complete]
    searched = sorted(np.random.default_rng(seed).permutation(unfinished)[:_SEARCHED_IMAGES].tolist())
    if not searched:
        return []
    accepted, rejected = (
        [Example(instance.image, instance.box) for instance in instances]
        for instances in (objects.instances, objects.negatives(seed))
    )
    exemplar = typical_example(accepted)
    photos = {image: objects.photos[image] for image in (*searched, *(one.image for one in (*accepted, *rejected)))}
    hidden: dict[int, list[Box]] = {}
    for known in (*objects.instances, *objects.rejected, *objects.rival_objects):
        hidden.setdefault(known.image, []).append(known.box)
    try:
        search = ExemplarSearch(AUTO, photos, exemplar, SearchRange())
    except GmmexError:  # the box is too plain or too thin for Find's template
        return []
    accepted.remove(exemplar)
    request = SearchRequest(accepted, rejected, hidden, _GUESSES, min_probability=_SURE)
    matches = map(Example.of, search.best(searched, request, progress))
    return [Instance(match.image, match.box) for match in matches if is_usable(match.box)]
