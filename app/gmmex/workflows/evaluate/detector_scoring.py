"""Applying a detector, or a set of them together, to labelled images, and matching the answers with the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmmex.records import ModelInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.evaluate.confusion_matrix import ConfusionMatrix
from gmmex.workflows.evaluate.detection_scores import DetectionResult
from gmmex.workflows.evaluate.evaluation_set import EvaluationSet
from gmmex_core.detector.detector import usual_top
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

_Found = tuple[np.ndarray, np.ndarray]  # one image's boxes and scores, best first


class Member(NamedTuple):
    """One of the models that are applied together."""

    info: ModelInfo
    model: Model
    scored_on: EvaluationSet | None  # None if it has nothing to be scored against. It still competes with the others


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
    thresholds = [member.model.detector.threshold for member in members if member.model.detector]
    names = [member.info.category.name for member in members]
    if len(set(names)) < len(names):  # categories were merged after the set was trained
        names = [member.info.name for member in members]
    together = ModelSet(tuple(member.model for member in members))

    def run(item: tuple[Photo, Sequence[GroundTruth]]) -> list[_Answer]:
        photo, own_truths = item
        return list(map(_answer, together.run(photo), thresholds, own_truths))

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
            results.append(_result(scored_on, thresholds[number], own_answers, own_truths, confusion))
    return results


def _answer(run: tuple[np.ndarray, dict[str, StageDetections]], threshold: float, truth: GroundTruth) -> _Answer:
    """Keep as many of a detector's detections in an image as it would list alone."""
    candidates, stages = run
    last = list(stages.values())[-1]
    top, passes = usual_top(last.scores), last.scores >= threshold
    found = {name: (stage.boxes[:top].copy(), stage.scores[:top].copy()) for name, stage in stages.items()}
    covered = int((best_ious(truth.objects, candidates["box"])[1] >= IOU_THRESHOLD).sum())
    return _Answer(found, (last.boxes[passes], last.scores[passes]), covered)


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
