"""Scoring object detectors on a project's labelled images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmex.records import ImageInfo
from gmmex.workflows.evaluate.evaluation_set import EvaluationSet
from gmmex.workflows.tables import Table
from gmmex_core.detector.detector import Detector, usual_top
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.iou import best_ious
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, GroundTruth, MatchResult, Outcome, ground_truths
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress

_COLUMNS = ("category", "objects", "AP", "AP all-point", "threshold", "precision", "recall", "hypotheses' recall")


@dataclass(frozen=True)
class Mistake:
    """A false positive or a missed object."""

    image: ImageInfo
    box: Box
    score: float  # for a miss, that of the right detection below the threshold, or -inf
    cause: str


@dataclass(frozen=True, eq=False)
class DetectionResult:
    """A detector's answers on labelled images, matched with the ground truth after each of its stages."""

    scored_on: EvaluationSet
    threshold: float
    truths: list[GroundTruth]
    stages: dict[str, MatchResult]  # the last is the detector's answer
    candidate_recall: float  # the share of the objects that some hypothesis overlaps enough

    @property
    def matching(self) -> MatchResult:
        """The detector's final answers, matched with the ground truth."""
        return [*self.stages.values()][-1]

    @property
    def score(self) -> float:
        """The 11-point average precision."""
        return self.matching.ap11

    @property
    def model_name(self) -> str:
        """The name of the model's set, or else its own."""
        return self.scored_on.info.set_name or self.scored_on.info.name

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the recall and the precision at each true positive, in percent."""
        precision, recall, _ = self.matching.curve
        steps = np.flatnonzero(np.diff(recall, prepend=0))
        return 100 * recall[steps], 100 * precision[steps]

    def false_positives(self) -> list[Mistake]:
        """Return the wrong detections that reach the threshold, the most confident first."""
        matching = self.matching
        images = self.scored_on.data.images
        return [
            Mistake(
                images[matching.images[i]],
                tuple(matching.boxes[i].tolist()),
                matching.scores[i],
                Outcome(matching.outcomes[i]).word,
            )
            for i in np.flatnonzero((matching.outcomes > Outcome.IGNORED) & (matching.scores >= self.threshold))
        ]

    def misses(self) -> list[Mistake]:
        """Return the objects that no detection at the threshold finds.

        The largest come first, since small objects are missed for a plain reason.
        """
        found = [
            Mistake(image, tuple(box), score, "too weak" if score >= 0 else "not found")
            for image, truth, scores in zip(
                self.scored_on.data.images, self.truths, self.matching.found_at, strict=True
            )
            for box, score in zip(truth.objects.tolist(), scores.tolist(), strict=True)
            if score < self.threshold
        ]
        return sorted(found, key=lambda miss: -boxes.area(miss.box))

    def table(self) -> Table:
        return table_of([self])

    def predictions(self) -> Iterator[dict[str, Any]]:
        """Yield each detection with its verdict, for writing as JSON."""
        matching = self.matching
        category = self.scored_on.info.category.name
        columns = (column.tolist() for column in (matching.images, matching.boxes, matching.scores, matching.outcomes))
        for image, box, score, verdict in zip(*columns, strict=True):
            name = self.scored_on.data.images[image].name
            yield {
                "image": name,
                "category": category,
                "box": box,
                "score": score,
                "verdict": Outcome(verdict).word,
            }


def table_of(results: Sequence[DetectionResult]) -> Table:
    """Tabulate detectors' scores: a row for each category, with 11-point AP after each stage, and a row of means."""
    stages = list(dict.fromkeys(name for result in results for name in [*result.stages][:-1]))
    rows: list[list[Any]] = []
    for result in results:
        matching = result.matching
        precision, recall = result.matching.at(result.threshold)
        earlier = [result.stages[name].ap11 if name in result.stages else result.score for name in stages]
        figures = (
            matching.ap11,
            matching.ap,
            result.threshold,
            100 * precision,
            100 * recall,
            100 * result.candidate_recall,
            *earlier,
        )
        rows.append([result.scored_on.info.category.name, len(result.scored_on.data.instances), *figures])
    if len(rows) > 1:
        means = np.mean([row[2:] for row in rows], axis=0).tolist()
        rows.append(["mean", sum(row[1] for row in rows), *means[:2], None, *means[3:]])
    rounded = [
        [round(cell, 2 if i == 4 else 1) if isinstance(cell, float) else cell for i, cell in enumerate(row)]
        for row in rows
    ]
    return Table((*_COLUMNS, *(f"AP {name}" for name in stages)), rounded)


def comparison(results: Sequence[DetectionResult]) -> Table:
    """Tabulate 11-point AP with a column for each model or set, and a row for each category."""
    scores = {(result.scored_on.info.category.name, result.model_name): result.score for result in results}
    categories, families = (list(dict.fromkeys(key[side] for key in scores)) for side in range(2))
    rows: list[list[Any]] = [[name, *(scores.get((name, family)) for family in families)] for name in categories]
    if len(rows) > 1:
        columns = ([row[place] for row in rows] for place in range(1, len(families) + 1))
        rows.append(["mean", *(None if None in column else float(np.mean(np.array(column))) for column in columns)])
    return Table(
        ("category", *families), [[round(cell, 1) if isinstance(cell, float) else cell for cell in row] for row in rows]
    )


def score_detector(detector: Detector, scored_on: EvaluationSet, progress: Progress) -> DetectionResult:
    """Run a detector on every image with no minimum score, and match its answers with the ground truth."""
    photos = scored_on.data.photos
    truths = ground_truths(scored_on.data.photos, scored_on.data.instances)

    def run(image: int) -> tuple[int, dict[str, tuple[np.ndarray, np.ndarray]]]:
        """Return how many of an image's objects some candidate covers, and each stage's boxes and scores."""
        hypotheses, stages = detector.run(photos[image])
        proposed = int((best_ious(truths[image].objects, hypotheses["box"])[1] >= IOU_THRESHOLD).sum())
        top = usual_top([*stages.values()][-1].scores)
        return proposed, {name: (stage.boxes[:top], stage.scores[:top]) for name, stage in stages.items()}

    proposed = 0
    found = []
    for count, stages in distributed_map(run, range(len(photos))):
        proposed += count
        found.append(stages)
        progress.report("Detecting", len(found) / len(photos))
    matching = {name: MatchResult.of([of_image[name] for of_image in found], truths) for name in found[0]}
    return DetectionResult(scored_on, detector.threshold, truths, matching, proposed / len(scored_on.data.instances))
