"""Scoring a project's model on its labelled images."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gmmex.records import ModelInfo
from gmmex.store import models
from gmmex.store.project import Project
from gmmex.workflows.evaluate.detection_scores import DetectionResult
from gmmex.workflows.evaluate.detector_scoring import Member, score_detectors
from gmmex.workflows.evaluate.evaluation_set import EvaluationSet, choose_evaluation_set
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
    """Score one model on one task, on a split's images or with no split on the held-out ones."""
    info, model, numbers = _load(project, name, task)
    scored_on = choose_evaluation_set(project, info, numbers, task, split)
    data = scored_on.data
    if task == "detection":
        return score_detectors(project, [Member(info, model, scored_on)], progress)[0]
    if task == "parts":
        keypoints = [part.anchor.keypoint if part.anchor else None for part in model.parts]
        return PartResult(scored_on, keypoints, score_parts(model.parts, data.photos, data.instances, progress))
    if task == "keypoints":
        placed = [keypoints for _, keypoints in sorted(model.keypoints_of(data.photos, data.instances, progress))]
        return KeypointResult(scored_on, placed, KeypointErrors.of(placed, data.instances))
    return _reconstruct(model, scored_on, progress)


def _load(project: Project, name: str | None, task: str) -> tuple[ModelInfo, Model, list[int]]:
    """Load a model for a task, with the numbers of its enabled parts."""
    with project.reading() as db:
        info = models.find_model(db, name)
        model, numbers = load_stored_model(db, info)
    if task == "detection" and model.detector is None:
        raise GmmexError(f"'{info.name}' has parts, but no object detector. Train it with one.")
    return info, model, numbers


def evaluate_together(
    project: Project, names: Sequence[str], split: str | None, progress: Progress
) -> tuple[list[DetectionResult], dict[str, GmmexError]]:
    """Score detectors of different categories as one set. Returns the results, and by name why any has none."""
    members, faults = [], {}
    for name in names:
        progress.report("Choosing the images", 0)
        try:
            info, model, numbers = _load(project, name, "detection")
            members.append(Member(info, model, None))
            members[-1] = Member(info, model, choose_evaluation_set(project, info, numbers, "detection", split))
        except GmmexError as error:
            faults[name] = error
    try:
        return score_detectors(project, members, progress) if len(faults) < len(names) else [], faults
    except GmmexError as error:
        return [], dict.fromkeys(names, error)


def evaluate_each(
    project: Project,
    names: Sequence[str],
    task: str,
    split: str | None,
    progress: Progress,
    on_results: Callable[[list[EvaluationResult]], object] = lambda results: None,
) -> tuple[list[EvaluationResult], list[str]]:
    """Score several models, and return their results and a note on each that could not be scored.

    It is an error only if none could. Detectors of one set are applied together. `on_results` gets the results so far,
    after each model or set.
    """
    with project.reading() as db:
        sets = {info.name: info.set_name for info in models.list_models(db) if task == "detection"}
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(sets.get(name) or name, []).append(name)
    results: list[EvaluationResult] = []
    faults: dict[str, GmmexError] = {}
    for done, group in enumerate(groups.values()):
        step = progress.span(done / len(groups), (done + 1) / len(groups))
        if task == "detection":
            scored, group_faults = evaluate_together(project, group, split, step)
            results += scored
            faults |= group_faults
        else:
            try:
                results.append(evaluate(project, group[0], task, split, step))
            except GmmexError as error:
                faults[group[0]] = error
        if results:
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
