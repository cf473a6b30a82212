"""Choosing the images whose labels would teach most: a varied few of those in which a detector is least sure."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gmmex.records import ImageInfo
from gmmex.store import images, labels
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.dataset.selection import training_images
from gmmex.workflows.detect.image_similarity import Appearance, appearances, similarities
from gmmex.workflows.detect.proposing import off_labels
from gmmex_core.detector.detector import MIN_PROBABILITY
from gmmex_core.errors import GmmexError
from gmmex_core.features.near_copies import have_near_copies
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.boxes import Box
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress, Stopped

DEFAULT_COUNT = 10
DEFAULT_SAMPLE = 500  # unfinished images that are looked at
_MAX_COMPARED = 1000  # unfinished images that are compared with each other, and as many finished ones
_SHORTLIST = 3  # times the number wanted: the most uncertain images, among which variety decides


@dataclass(frozen=True)
class ImagesToLabel:
    """The images that are offered, in the order in which to label them."""

    images: list[ImageInfo]
    uncertainties: dict[int, float]  # by image id. Empty if there was no detector
    examined: int  # how many of the unfinished images were looked at
    unfinished: int

    def describe(self) -> str:
        """Say in one sentence how the images were chosen."""
        among = counted(self.unfinished, "unfinished image")
        if self.examined < self.unfinished:
            among = f"a sample of {self.examined:,} of {among}"
        which = "of those that the detector is least sure of" if self.uncertainties else "that are typical of the rest"
        return f"Chose {len(self.images):,} from {among}: a varied few {which}."


def choose_images(
    project: Project,
    models: Sequence[Model],
    progress: Progress,
    *,
    count: int | None = None,
    sample: int | None = None,
    split: str | None = None,
) -> ImagesToLabel:
    """Choose up to `count` unfinished images to label, by the detectors of `models`, or with none by variety alone.

    They come from a split, or else from the images that training would use. Only a random `sample` of those is looked
    at, so the time does not grow with the project. A stop ends the detecting, and chooses among the images done.
    """
    if not all(model.detector for model in models):
        raise GmmexError("Choosing images by a model needs one with an object detector.")
    count = count or DEFAULT_COUNT
    with project.reading() as db:
        usable = training_images(images.list_images(db), split)
    finished = [image for image in usable if image.finished]
    unfinished = [image for image in usable if not image.finished]
    if not unfinished:
        raise GmmexError("Every image to train on is marked as finished. Add more images to label.")
    random = np.random.default_rng(len(finished))  # the same answer until more is labelled, and then another sample

    def some(listed: Sequence[ImageInfo], most: int) -> list[ImageInfo]:
        return [listed[index] for index in random.permutation(len(listed))[:most]]

    candidates = some(unfinished, max(sample or DEFAULT_SAMPLE, count))
    uncertainties = _uncertainties(project, models, candidates, progress.span(0, 0.9)) if models else {}
    if uncertainties:
        candidates = sorted(candidates[: len(uncertainties)], key=lambda image: -uncertainties[image.id])
    examined = len(candidates) if uncertainties else min(len(candidates), _MAX_COMPARED)
    done = {image.digest for image in finished}
    candidates = [image for image in candidates if image.digest not in done][:_MAX_COMPARED]
    progress = progress.unstoppable().span(0.9 if models else 0, 1)
    described = appearances(project, [*candidates, *some(finished, _MAX_COMPARED)], progress.span(0, 0.9))
    weights = np.array([uncertainties.get(image.id, 1) for image in candidates])
    shortlist = _SHORTLIST * count if uncertainties else len(candidates)
    places = _varied(described, weights, count, shortlist, progress.span(0.9, 1))
    if not places:
        raise GmmexError("These unfinished images are all copies or near-copies of finished ones. Add new images.")
    chosen = [candidates[place] for place in (sorted(places) if uncertainties else places)]
    return ImagesToLabel(chosen, uncertainties, examined, len(unfinished))


def _uncertainties(
    project: Project, models: Sequence[Model], chosen: Sequence[ImageInfo], progress: Progress
) -> dict[int, float]:
    """Return, by image id, how many mistakes the detectors expect to make. A stop keeps the images that are done.

    A detection of probability p is judged wrongly with probability min(p, 1 − p). Those on labels are not in doubt.
    """
    together = ModelSet(tuple(replace(model, locator=None) for model in models))
    with project.reading() as db:
        labelled = labels.boxes_by_image(db, 0, others=True)

    def expected_mistakes(pair: tuple[Photo, list[Box]]) -> float:
        photo, label_boxes = pair
        found = off_labels(together.detect_and_count(photo, min_score=MIN_PROBABILITY).detections, label_boxes)
        return float(sum(min(detection.score, 1 - detection.score) for detection in found))

    pairs = zip(photos_of(project, chosen), (labelled.get(image.id, []) for image in chosen), strict=True)
    uncertainties: dict[int, float] = {}
    with suppress(Stopped):
        for image, value in zip(chosen, distributed_map(expected_mistakes, pairs), strict=True):
            uncertainties[image.id] = value
            progress.report("Detecting", len(uncertainties) / len(chosen))
    return uncertainties


def _varied(
    described: Sequence[Appearance], weights: np.ndarray, count: int, shortlist: int, progress: Progress
) -> list[int]:
    """Return the places of up to `count` candidates, by greedy facility location.

    `described` has the candidates, one for each weight, and then the finished images. The aim is to raise the
    weighted sum of every candidate's similarity to its nearest finished or chosen image. Each step takes, among the
    first `shortlist` candidates, the one whose gain times its own weight is highest. It passes over any near-copy of a
    finished or chosen image.
    """
    size = len(weights)
    miniatures = [image.miniature for image in described]
    matrix = similarities(described)[:, :size]
    nearest = matrix[size:].max(axis=0, initial=0)
    is_known = have_near_copies(miniatures[:size], miniatures[size:]) if size else []
    waiting = [place for place in range(size) if not is_known[place]]
    chosen: list[int] = []
    while waiting and len(chosen) < count:
        progress.report("Choosing", len(chosen) / count)
        first = waiting[: shortlist - len(chosen)]
        gains = weights[first] * (np.maximum(matrix[first] - nearest, 0) @ weights)
        best = waiting.pop(int(gains.argmax()))
        if not have_near_copies([miniatures[best]], [miniatures[place] for place in chosen])[0]:
            chosen.append(best)
            nearest = np.maximum(nearest, matrix[best])
    return chosen
