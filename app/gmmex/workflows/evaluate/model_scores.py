"""Scoring a project's model on its labelled images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gmmex.store import images, models
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.evaluate.detection_scores import DetectionResult, score_detector
from gmmex.workflows.evaluate.evaluation_set import EvaluationSet
from gmmex.workflows.evaluate.held_out import held_out_among, held_out_images
from gmmex.workflows.models.loading import load_stored_model
from gmmex.workflows.tables import Table
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.keypoints.pck import KeypointErrors
from gmmex_core.model import Model
from gmmex_core.parts.part_ap import PartScores, score_parts
from gmmex_core.parts.reconstruction.correlation import maximum_correlation
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress


@dataclass(frozen=True, eq=False)
class PartResult:
    """How well each part finds its own place in the objects, as average precision."""

    scored_on: EvaluationSet
    keypoints: list[str | None]
    scores: PartScores

    @property
    def score(self) -> float:
        return self.scores.mean_of()

    def ranked(self) -> np.ndarray:
        """Return the indices of the parts that could be scored, the best first."""
        return np.argsort(-self.scores.ap)[: np.count_nonzero(~np.isnan(self.scores.ap))]

    def table(self) -> Table:
        ap = [None if np.isnan(value) else round(value, 2) for value in self.scores.ap.tolist()]
        return Table(
            ("part", "keypoint", "AP"), list(zip(self.scored_on.part_numbers, self.keypoints, ap, strict=True))
        )

    def predictions(self) -> Iterator[dict[str, Any]]:
        """Yield each object with every part's best match in it, for writing as JSON."""
        for index, (matches, right) in enumerate(zip(self.scores.matches, self.scores.right.tolist(), strict=True)):
            found = [
                {"part": number, "box": box.tolist(), "score": score, "mirrored": mirrored, "right": correct}
                for number, (_, box, score, mirrored), correct in zip(
                    self.scored_on.part_numbers, matches.tolist(), right, strict=True
                )
                if np.isfinite(score)
            ]
            yield self.scored_on.place(index) | {"parts": found}


@dataclass(frozen=True, eq=False)
class KeypointResult:
    """Where a model places each object's keypoints, and how far those are from the labelled ones."""

    scored_on: EvaluationSet
    placed: list[dict[str, PlacedKeypoint]]
    errors: KeypointErrors

    @property
    def score(self) -> float:
        return float(self.errors.pck())

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return a range of distance thresholds, and the percentage of correct keypoints (PCK) at each."""
        thresholds = np.linspace(0, 0.25, 51)
        return thresholds, np.array([self.errors.pck(threshold) for threshold in thresholds])

    def table(self) -> Table:
        """Tabulate each keypoint's PCK at four thresholds."""
        thresholds = (0.05, 0.1, 0.15, 0.2)
        visible = (~np.isnan(self.errors.errors)).sum(axis=0).tolist()
        columns = (self.errors.pck(threshold, 0).round(1).tolist() for threshold in thresholds)
        titles = "keypoint", "visible", *(f"PCK at {threshold}" for threshold in thresholds)
        return Table(titles, list(zip(self.errors.names, visible, *columns, strict=True)))

    def predictions(self) -> Iterator[dict[str, Any]]:
        """Yield each object with its placed keypoints, for writing as JSON."""
        for index, placed in enumerate(self.placed):
            yield self.scored_on.place(index) | {
                "keypoints": {name: [point.x, point.y] for name, point in placed.items()},
                "confidence": {name: point.confidence for name, point in placed.items()},
            }


@dataclass(frozen=True, eq=False)
class ReconstructionResult:
    """Each object rebuilt from the parts' pictures, and the correlation of that with its photograph."""

    scored_on: EvaluationSet
    correlations: np.ndarray
    pictures: list[np.ndarray]  # of each object's box

    @property
    def score(self) -> float:
        return float(self.correlations.mean())

    def table(self) -> Table:
        rows = [
            (prediction["image"], *prediction["box"], round(prediction["correlation"], 3))
            for prediction in self.predictions()
        ]
        return Table(("image", "x0", "y0", "x1", "y1", "correlation"), rows)

    def predictions(self) -> Iterator[dict[str, Any]]:
        for index, correlation in enumerate(self.correlations.tolist()):
            yield self.scored_on.place(index) | {"correlation": correlation}


EvaluationResult = PartResult | KeypointResult | ReconstructionResult | DetectionResult


def evaluate(project: Project, name: str | None, task: str, split: str | None, progress: Progress) -> EvaluationResult:
    """Score a model on one task, on a split's images or with no split on the held-out ones.

    Detection is scored on the finished images among them, and the other tasks on those with the category's objects.
    """
    with project.reading() as db:
        info = models.find_model(db, name)
        all_images = images.list_images(db)
        model, numbers = load_stored_model(db, info)
    if task == "detection" and model.detector is None:
        raise GmmexError(f"'{info.name}' has parts, but no object detector. Train it with one.")
    chosen = selection.in_split(all_images, split) if split else held_out_images(project, all_images, info)
    with project.reading() as db:
        data = CategoryDataset.read(project, db, chosen, info.category.id)
    instances = [instance for instance in data.instances if instance.keypoints or task != "keypoints"]
    if not instances:
        what = "with visible keypoints" if task == "keypoints" else "to score against"
        raise GmmexError(f"These {counted(len(chosen), 'image')} have no boxes of '{info.category.name}' {what}.")
    scored = list(dict.fromkeys(instance.image for instance in instances))
    if task == "detection":
        scored = [image for image, photo in enumerate(data.photos) if photo.complete]
        instances = [instance for instance in instances if data.photos[instance.image].complete]
        if not instances:
            raise GmmexError(
                f"None of these images that has boxes of '{info.category.name}' is finished, so a detection without a "
                "box may be right. Box every object in some of them, and mark those finished."
            )
    used = {image: position for position, image in enumerate(scored)}
    data = CategoryDataset(
        [data.images[image] for image in used],
        [data.photos[image] for image in used],
        [replace(instance, image=used[instance.image]) for instance in instances],
    )
    seen = len(data.images) - len(held_out_among(project, data.images, all_images, info)) if split else 0
    scored_on = EvaluationSet(info, numbers, data, None if info.origin and info.origin.trained_on is None else seen)
    if task == "detection" and model.detector:
        return score_detector(model.detector, scored_on, progress)
    if task == "parts":
        keypoints = [part.anchor.keypoint if part.anchor else None for part in model.parts]
        return PartResult(scored_on, keypoints, score_parts(model.parts, data.photos, data.instances, progress))
    if task == "keypoints":
        placed = [keypoints for _, keypoints in sorted(model.keypoints_of(data.photos, data.instances, progress))]
        return KeypointResult(scored_on, placed, KeypointErrors.of(placed, data.instances))
    return _reconstruct(model, scored_on, progress)


def evaluate_each(
    project: Project,
    names: Sequence[str],
    task: str,
    split: str | None,
    progress: Progress,
    on_results: Callable[[list[EvaluationResult]], object] = lambda results: None,
) -> tuple[list[EvaluationResult], list[str]]:
    """Score several models, and return their results and a note on each that could not be scored.

    It is an error only if none could. `on_results` gets the results so far, after each model.
    """
    results: list[EvaluationResult] = []
    faults = {}
    for done, name in enumerate(names):
        try:
            results.append(
                evaluate(project, name, task, split, progress.span(done / len(names), (done + 1) / len(names)))
            )
        except GmmexError as error:
            faults[name] = error
        else:
            on_results(list(results))
    if not results:
        raise faults[names[0]]
    return results, [f"'{name}' is left out. {error}" for name, error in faults.items()]


def _reconstruct(model: Model, scored_on: EvaluationSet, progress: Progress) -> ReconstructionResult:
    """Rebuild each object from the parts' pictures, and correlate it with its photograph."""
    photos = scored_on.data.photos
    inside = [
        replace(instance, box=boxes.intersection(instance.box, photos[instance.image].box))
        for instance in scored_on.data.instances
    ]
    raster = lru_cache(2)(lambda image: photos[image].raster())

    def score(found: tuple[int, Reconstruction]) -> tuple[int, float, np.ndarray]:
        index, made = found
        return (
            index,
            maximum_correlation(made, raster(inside[index].image)),
            made.within(made.picture).astype(np.float16),
        )

    _, correlations, pictures = zip(
        *sorted(thread_map(score, model.reconstructor.reconstruct_objects(photos, inside, progress))), strict=True
    )
    return ReconstructionResult(scored_on, np.array(correlations), list(pictures))
