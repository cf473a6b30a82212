"""Applying a detector, or a set of them together, to labelled images, and matching the answers with the labels."""

import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np

from gmmex.records import ModelInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.evaluate.confusion_matrix import ConfusionMatrix
from gmmex.workflows.evaluate.detection_scores import DetectionResult
from gmmex.workflows.evaluate.evaluation_set import EvaluationSet
from gmmex_core.detections import Detection
from gmmex_core.detector.detector import Detector, usual_top
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.iou import best_ious
from gmmex_core.metrics.coco_ap import coco_ap
from gmmex_core.metrics.confusion import confusion_counts
from gmmex_core.metrics.count_error import count_error_and_bias
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, GroundTruth, MatchResult, ground_truths
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress

_Run = tuple[np.ndarray, dict[str, StageDetections]]
_Found = tuple[np.ndarray, np.ndarray]  # one image's boxes and scores, best first


class Member(NamedTuple):
    """One of the models that are applied together."""

    info: ModelInfo
    model: Model
    scored_on: EvaluationSet | None  # None if it has nothing to be scored against. It still competes with the others


@dataclass(frozen=True, eq=False)
class _RememberingDetector(Detector):
    """A detector that remembers each thread's last run, so that one pass gives a set's answer and every stage's."""

    last_runs: dict[int, tuple[Photo, _Run]] = field(default_factory=dict)

    @classmethod
    def like(cls, detector: Detector | None) -> "_RememberingDetector":
        return cls(**{attribute.name: getattr(detector, attribute.name) for attribute in fields(Detector)})

    def run(self, photo: Photo) -> _Run:
        last = self.last_runs.get(threading.get_ident())
        if last is None or last[0] is not photo:
            last = self.last_runs[threading.get_ident()] = photo, super().run(photo)
        return last[1]


class _Answer(NamedTuple):
    """What one category's detector gave in one image."""

    stages: dict[str, _Found]  # the last is what is left once the set's categories have competed
    passing: _Found  # what the set gives at its default thresholds
    covered: int  # how many objects some candidate overlaps enough


def score_detectors(project: Project, members: Sequence[Member], progress: Progress) -> list[DetectionResult]:
    """Apply models as one set, and return a result for each that has images to be scored on.

    The confusion matrix is of the images on which all of those are scored.
    """
    image_lists = [member.scored_on.data.images for member in members if member.scored_on]
    images = list({image.id: image for listed in image_lists for image in listed}.values())
    truths = []  # by member, and then by image
    with project.reading() as db:
        for member in members:
            data = CategoryDataset.read(project, db, images, member.info.category.id)
            truths.append(ground_truths(data.photos, data.instances))
    detectors = [_RememberingDetector.like(member.model.detector) for member in members]
    names = [member.info.category.name for member in members]
    if len(set(names)) < len(names):  # categories were merged after the set was trained
        names = [member.info.name for member in members]
    together = ModelSet(
        tuple(
            replace(member.model, category=name, detector=detector, locator=None)
            for member, name, detector in zip(members, names, detectors, strict=True)
        )
    )

    def run(item: tuple[Photo, Sequence[GroundTruth]]) -> list[_Answer]:
        return _answers(together, *item)

    answers = []  # by image, and then by member
    for answer in distributed_map(run, zip(photos_of(project, images), zip(*truths, strict=True), strict=True)):
        answers.append(answer)
        progress.report("Detecting", 0.95 * len(answers) / len(images))

    places = {image.id: place for place, image in enumerate(images)}
    shared = set.intersection(*({places[image.id] for image in listed} for listed in image_lists))
    counts = np.zeros((len(members) + 1, len(members) + 1), int)
    for place in shared:
        progress.report("Scoring", 0.95)
        counts += confusion_counts([answer.passing for answer in answers[place]], [own[place] for own in truths])
    confusion = ConfusionMatrix(names, counts, len(shared))
    results = []
    for number, (_, _, scored_on) in enumerate(members):
        progress.report("Scoring", 0.95 + 0.05 * number / len(members))
        if scored_on:
            own = [places[image.id] for image in scored_on.data.images]
            own_answers, own_truths = (
                [answers[place][number] for place in own],
                [truths[number][place] for place in own],
            )
            results.append(_result(scored_on, detectors[number].threshold, own_answers, own_truths, confusion))
    return results


def _answers(together: ModelSet, photo: Photo, truths: Sequence[GroundTruth]) -> list[_Answer]:
    """Apply a set to an image. Each category keeps as many detections as it would list alone.

    The set is asked with no minimum score, and again at its default thresholds, where fewer detections compete.
    """
    every, passing = (
        _by_category(together.detect_and_count(photo, sys.maxsize, min_score).detections) for min_score in (0, None)
    )
    answers = []
    for model, truth in zip(together.models, truths, strict=True):
        assert model.detector is not None
        candidates, stages = model.detector.run(photo)
        found = {name: (stage.boxes, stage.scores) for name, stage in stages.items()}
        found[list(found)[-1]] = every[model.category]
        top = usual_top(every[model.category][1])
        found = {name: (boxes[:top].copy(), scores[:top].copy()) for name, (boxes, scores) in found.items()}
        covered = int((best_ious(truth.objects, candidates["box"])[1] >= IOU_THRESHOLD).sum())
        answers.append(_Answer(found, passing[model.category], covered))
    return answers


def _by_category(detections: Sequence[Detection]) -> dict[str, _Found]:
    """Return each category's boxes and scores. Those of a category with no detection are empty."""
    groups = defaultdict(list)
    for detection in detections:
        groups[detection.category].append(detection)
    found: dict[str, _Found] = defaultdict(lambda: (np.empty((0, 4)), np.empty(0)))
    for category, group in groups.items():
        found[category] = np.array([member.box for member in group]), np.array([member.score for member in group])
    return found


def _result(
    scored_on: EvaluationSet,
    threshold: float,
    answers: Sequence[_Answer],
    truths: list[GroundTruth],
    confusion: ConfusionMatrix,
) -> DetectionResult:
    """Match one category's answers with its ground truth, and work out its figures."""
    found = {name: [answer.stages[name] for answer in answers] for name in answers[0].stages}
    error, bias = count_error_and_bias([answer.passing[0] for answer in answers], truths)
    return DetectionResult(
        scored_on=scored_on,
        threshold=threshold,
        truths=truths,
        at_threshold=MatchResult.of([answer.passing for answer in answers], truths),
        stages={name: MatchResult.of(by_image, truths) for name, by_image in found.items()},
        candidate_recall=sum(answer.covered for answer in answers) / len(scored_on.data.instances),
        coco_ap=float(coco_ap(list(found.values())[-1], truths).mean()),
        count_error=error,
        count_bias=bias,
        confusion=confusion,
    )
