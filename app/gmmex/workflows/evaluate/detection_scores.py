"""An object detector's scores and mistakes, and their tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmmex.records import ImageInfo
from gmmex.workflows.evaluate.confusion_matrix import ConfusionMatrix
from gmmex.workflows.evaluate.evaluation_set import EvaluationSet
from gmmex.workflows.tables import Cell, Table
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.metrics.detection_matching import GroundTruth, MatchResult, Outcome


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
    at_threshold: MatchResult  # the answer at the default thresholds
    stages: dict[str, MatchResult]  # with no minimum score. The last is the detector's answer
    candidate_recall: float  # the share of the objects that some hypothesis overlaps enough
    coco_ap: float  # in percent, as are the next two
    count_error: float  # at the threshold
    count_bias: float  # positive if there are too many detections
    confusion: ConfusionMatrix  # shared by the models that were applied together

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
        matching = self.at_threshold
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
        columns = self.scored_on.data.images, self.truths, self.at_threshold.found_at, self.matching.found_at
        found = [
            Mistake(image, tuple(box), score, "too weak" if score >= 0 else "not found")
            for image, truth, passing_scores, scores in zip(*columns, strict=True)
            for box, passing, score in zip(
                truth.objects.tolist(), passing_scores.tolist(), scores.tolist(), strict=True
            )
            if passing < self.threshold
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
    rows: list[dict[str, Any]] = []
    for result in results:
        precision, recall = result.at_threshold.at(result.threshold)
        row = {
            "category": result.scored_on.info.category.name,
            "objects": len(result.scored_on.data.instances),
            "AP": result.score,
            "AP all-point": result.matching.ap,
            "COCO AP": result.coco_ap,
            "threshold": result.threshold,
            "precision": 100 * precision,
            "recall": 100 * recall,
            "count error": result.count_error,
            "count bias": result.count_bias,
            "hypotheses' recall": 100 * result.candidate_recall,
        }
        rows.append(row | {f"AP {name}": result.stages.get(name, result.matching).ap11 for name in stages})
    columns = tuple(rows[0])
    if len(rows) > 1:
        means = {name: float(np.mean([row[name] for row in rows])) for name in columns[2:]}
        rows.append(means | {"category": "mean", "objects": sum(row["objects"] for row in rows), "threshold": None})

    def rounded(name: str, cell: Cell) -> Cell:
        return round(cell, 2 if name == "threshold" else 1) if isinstance(cell, float) else cell

    return Table(columns, [[rounded(name, row[name]) for name in columns] for row in rows])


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


def mean_figures(results: Sequence[DetectionResult]) -> dict[str, float]:
    """Return the means over the categories of COCO's AP, the count error and the count bias."""
    names = "coco_ap", "count_error", "count_bias"
    return {name: float(np.mean([getattr(result, name) for result in results])) for name in names}


def describe_figures(results: Sequence[DetectionResult]) -> str:
    """Say COCO's AP, how far off the counts are, and which way."""
    coco_ap, error, bias = mean_figures(results).values()
    direction = f"{abs(bias):.1f}% too {'many' if bias > 0 else 'few'} in all" if round(bias, 1) else "with no bias"
    counts = f"Counts are off by {error:.1f}%, {direction}." if error else "Every count is right."
    return f"COCO AP: {coco_ap:.1f}. {counts}"
