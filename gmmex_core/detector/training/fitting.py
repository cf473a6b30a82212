"""Fitting a detector's templates and second stage.

Every training image is scanned with filters that were made without its fold, and its hypotheses are judged by a
second stage that was too. So the sigmoids and the threshold are fitted on held-out boxes, and no box is lost to them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from gmmex_core.detector.candidates import MAX_CANDIDATES, CandidateGenerator, best_of
from gmmex_core.detector.detector import Stage, stages_of, tiles_for
from gmmex_core.detector.part_pooling import Pooler
from gmmex_core.detector.rescorer import Rescorer, box_deltas
from gmmex_core.detector.second_stage_features import (
    Cooccurrence,
    PooledParts,
    SecondStageFeatures,
    TemplateSimilarities,
    context_of,
)
from gmmex_core.detector.training import templates
from gmmex_core.detector.training.aspect_components import AspectComponent, make_component
from gmmex_core.detector.training.clusters import aspects_of
from gmmex_core.detector.training.folds import FOLDS, Folds
from gmmex_core.detector.training.held_out_parts import part_banks
from gmmex_core.detector.training.second_stage import CandidateExamples, fit_rescorers
from gmmex_core.detector.training.sigmoids import fit_sigmoids, size_prior
from gmmex_core.detector.training.templates import ObjectTemplate, banks_of
from gmmex_core.detector.training.training_set import TrainingSet
from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, ground_truths
from gmmex_core.parts.part import Part
from gmmex_core.parts.sampling import at_most
from gmmex_core.runtime.parallel import distributed_map, thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import MATCH, Matches
from gmmex_core.settings import DETECTORS
from gmmex_core.whitening.background import Background

T = TypeVar("T")
R = TypeVar("R")

_OBJECTS = 1500  # that templates are made from; of more, a seeded sample
_IMAGES = 1250  # with objects, and as many without
_HYPOTHESES, _FOR_EACH_OBJECT = 100, 8
_BYTES = 1200 << 20  # of evidence
_CLEARLY_WRONG = 0.2  # IoU
_FEWEST_WRONG = 10


@dataclass(frozen=True)
class Fitted:
    """A detector that is not yet calibrated, with its held-out detections in the images that it was trained on."""

    candidate_generator: CandidateGenerator
    rescorer: Rescorer | None
    members: list[Matches]  # of each template, the most typical first
    images: list[int]
    stages: list[dict[str, Stage]]  # for each of `images`

    @property
    def answers(self) -> list[Stage]:
        """Each image's detections after the last stage."""
        return [[*stages.values()][-1] for stages in self.stages]


def fit_detector(
    feature_map: FeatureMap,
    objects: TrainingSet,
    parts: Sequence[Part | None],
    method: str,
    seed: int,
    progress: Progress,
) -> Fitted:
    """Train on the complete photographs, where whatever has no box is background."""
    return _Fitting(feature_map, objects, method, seed).run(parts, progress)


class _Fitting:
    def __init__(self, feature_map: FeatureMap, objects: TrainingSet, method: str, seed: int) -> None:
        photos, instances = objects.photos, objects.instances
        self._photos, self._instances, self._method, self._seed = photos, instances, method, seed
        self._kind, self._ground_truth = DETECTORS[method], ground_truths(photos, [*instances, *objects.guessed])
        self._feature_map = feature_map
        self._box_counts = np.bincount([instance.image for instance in instances], minlength=len(photos))
        self._folds = Folds(photos, instances, seed)
        order = [
            image for image in np.random.default_rng(seed).permutation(len(photos)).tolist() if photos[image].complete
        ]
        full = [image for image in order if len(self._ground_truth[image].objects)]
        empty = [image for image in order if not len(self._ground_truth[image].objects)]
        self._images = sorted(full[:_IMAGES] + empty[:_IMAGES])

    def run(self, parts: Sequence[Part | None], progress: Progress) -> Fitted:
        sampled = at_most(_OBJECTS, self._instances, self._seed)
        objects = np.array([(each.image, each.box, 0, False) for each in sampled], MATCH)
        aspects = aspects_of(objects["box"])
        shapes = [each.shape for each in aspects] + [part.weights.shape[:2] for part in parts if part]
        background = Background.generic(self._feature_map).adapted(
            self._photos, shapes, self._seed, progress.span(0, 0.02)
        )
        components = [
            make_component(self._photos, objects, each, background, progress.span(0.02, 0.02)) for each in aspects
        ]
        start = 0.6 if self._kind.trainer == "svm" else 0.03
        made = self._templates(components, self._kind.templates, progress.span(0.02, start))
        progress = progress.span(start, 1)

        middle = 0.25 if self._kind.second_stage == "parts" else 0.8
        generators = self._generators(made, box_sizes(objects["box"]))
        scan = partial(self._scan, generators)
        hits = list(self._each(scan, self._images, "Scanning with the templates", progress.span(0, middle)))
        candidate_generator = replace(generators[-1], sigmoids=self._sigmoids(hits, len(made)))
        found = [
            best_of(candidate_generator.calibrate(each), self._count(candidate_generator, image))
            for image, each in zip(self._images, hits, strict=True)
        ]

        rescorer = None
        judged: Sequence[tuple[np.ndarray | None, np.ndarray | None]] = [(None, None)] * len(found)
        if self._kind.second_stage:
            extractor = self._extractors(parts, components, made, background, progress.span(middle, middle + 0.02))
            found, examples = self._examples(
                candidate_generator, extractor, hits, found, progress.span(middle + 0.02, 0.9)
            )
            *unseen, rescorer = fit_rescorers(extractor[-1], examples, self._seed, progress.span(0.9, 1))
            judged = _judged(unseen, examples, np.cumsum([len(each) for each in found])[:-1])
        stages = [
            stages_of(self._photos[image], each, *outcomes)
            for image, each, outcomes in zip(self._images, found, judged, strict=True)
        ]
        members = [Matches(template.component.objects[template.members]) for template in made]
        return Fitted(candidate_generator, rescorer, members, self._images, stages)

    def _each(self, function: Callable[[T], R], items: Iterable[T], stage: str, progress: Progress) -> Iterator[R]:
        """There is an item for each image."""
        for done, result in enumerate(distributed_map(function, items)):
            progress.report(stage, done / len(self._images))
            yield result

    def _templates(self, components: Sequence[AspectComponent], kind: str, progress: Progress) -> list[ObjectTemplate]:
        made, share = [], templates.EXEMPLARS / sum(len(component.objects) for component in components)
        for done, component in enumerate(components):
            groups = templates.memberships(component, kind, share, self._seed)
            if self._kind.trainer == "svm":
                step = progress.span(done / len(components), (done + 1) / len(components))
                made += templates.svms(
                    component, groups, self._folds, (self._photos, self._ground_truth), self._seed, step
                )
            else:
                made += templates.closed_form(component, groups, self._folds, whiten=self._kind.trainer == "lda")
        return made

    def _generators(self, made: Sequence[ObjectTemplate], object_sizes: np.ndarray) -> list[CandidateGenerator]:
        full = [image for image in self._images if len(self._ground_truth[image].objects)]
        crowding = np.quantile([len(self._ground_truth[image].objects) for image in full], 0.9)
        shared = (
            np.array([templates.smallest_cell(each.component, each.members, object_sizes) for each in made]),
            np.zeros((len(made), 2)),
            size_prior(object_sizes),
            float(np.median([self._photos[image].size for image in full])),
            int(np.clip(_FOR_EACH_OBJECT * crowding, _HYPOTHESES, MAX_CANDIDATES)),
        )
        return [CandidateGenerator(bank, *shared) for bank in banks_of(made)]

    def _count(self, candidate_generator: CandidateGenerator, image: int) -> int:
        return min(
            MAX_CANDIDATES,
            max(
                candidate_generator.usual_count(self._photos[image]),
                _FOR_EACH_OBJECT * len(self._ground_truth[image].objects),
            ),
        )

    def _scan(self, generators: Sequence[CandidateGenerator], image: int) -> np.ndarray:
        photo, found, whole = self._photos[image], [], generators[-1]
        for number, (tile, pyramid) in enumerate(
            photo.tile_pyramids(self._feature_map, tiles_for(whole, self._method, photo))
        ):
            for fold in self._folds.of_image(image):
                hits = generators[fold].hits(photo, tile, pyramid, whole.share_of(self._count(whole, image), tile))
                hits["tile"], live = number, generators[fold].templates.live[hits["filter"]]
                found.append(hits[(self._folds.at(image, hits["box"]) == fold) & live])
        hits = np.concatenate(found)
        return hits[~self._ground_truth[image].crowded(hits["box"])]

    def _sigmoids(self, hits: Sequence[np.ndarray], count: int) -> np.ndarray:
        """On hits that are right, against those that are clearly wrong."""
        nearest = [
            self._ground_truth[image].nearest(each["box"]) for image, each in zip(self._images, hits, strict=True)
        ]
        easy = np.concatenate(
            [
                which < len(self._ground_truth[image].objects)
                for image, (which, _) in zip(self._images, nearest, strict=True)
            ]
        )
        overlaps, every = np.concatenate([overlap for _, overlap in nearest]), np.concatenate(hits)
        right = easy & (overlaps >= IOU_THRESHOLD)
        if not right.any():
            raise GmmexError("No template finds a box that it was not made from: they are too unalike. Draw more.")
        if np.count_nonzero(overlaps <= _CLEARLY_WRONG / 2) < _FEWEST_WRONG:
            raise GmmexError(
                "The boxes fill their images, so nothing shows what is not an object. "
                "Add whole scenes, or finished images that have none."
            )
        used = right | (overlaps <= _CLEARLY_WRONG)
        return fit_sigmoids(every["score"][used], right[used], every["filter"][used], count)

    def _extractors(
        self,
        parts: Sequence[Part | None],
        components: Sequence[AspectComponent],
        made: Sequence[ObjectTemplate],
        background: Background,
        progress: Progress,
    ) -> Sequence[SecondStageFeatures]:
        """Without each fold, and last, with everything."""
        kind = self._kind.second_stage
        if kind == "cooccurrence":
            return [Cooccurrence(len(made))] * (FOLDS + 1)
        if kind == "parts":
            used = {number: (part, part.anchor.cell) for number, part in enumerate(parts) if part and part.anchor}
            if not used:
                raise GmmexError("The detector pools parts that lie inside object boxes, and the model has none.")
            chosen, cells = zip(*used.values(), strict=True)
            banks = part_banks(chosen, self._photos, self._folds, background, progress)
            return [PooledParts(Pooler(bank, np.array(cells)), np.array(list(used))) for bank in banks]
        basis = [
            *(made if kind != "exemplars" else ()),
            *(self._templates(components, "exemplars", progress) if kind != "clusters" else ()),
        ]
        return [TemplateSimilarities(bank, banks_of(made)[-1]) for bank in banks_of(basis)]

    def _examples(
        self,
        candidate_generator: CandidateGenerator,
        extractor: Sequence[SecondStageFeatures],
        hits: Sequence[np.ndarray],
        found: list[np.ndarray],
        progress: Progress,
    ) -> tuple[list[np.ndarray], CandidateExamples]:
        """If the evidence would not fit in memory, each image keeps only its better hypotheses."""
        firsts = np.cumsum([0] + [len(truth.objects) for truth in self._ground_truth])

        def gather(item: tuple[int, np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
            image, all_hits, candidates = item
            photo, truth, folds = (
                self._photos[image],
                self._ground_truth[image],
                self._folds.at(image, candidates["box"]),
            )
            out = np.empty(len(candidates), extractor[-1].record)
            for number, (_, pyramid) in enumerate(
                photo.tile_pyramids(self._feature_map, tiles_for(candidate_generator, self._method, photo))
            ):
                for fold in self._folds.of_image(image):
                    rows = (folds == fold) & (candidates["tile"] == number)
                    out[rows] = extractor[fold].gather(pyramid, all_hits, candidates[rows])
            which, overlaps = truth.nearest(candidates["box"])
            easy, targets = which < len(truth.objects), candidates["box"].copy()
            targets[easy] = truth.objects[which[easy]]
            numbers, moves = np.where(easy, firsts[image] + which, -1), box_deltas(candidates["box"], targets)
            return out, context_of(photo, candidates), folds, numbers, overlaps, moves, which < self._box_counts[image]

        share = _BYTES / (extractor[-1].record.itemsize * sum(map(len, found)))
        found = [each[: int(np.ceil(share * len(each)))] for each in found]
        records, start, columns = np.empty(sum(map(len, found)), extractor[-1].record), 0, []
        items = zip(self._images, hits, found, strict=True)
        for out, *rest in self._each(gather, items, "Describing the hypotheses", progress):
            records[start : start + len(out)], start = out, start + len(out)
            columns.append(rest)
        return found, CandidateExamples(records, *map(np.concatenate, zip(*columns, strict=True)))


def _judged(
    rescorers: Sequence[Rescorer], examples: CandidateExamples, ends: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Each image's scores and moves, by the rescorers that have not seen its hypotheses."""
    scores, moves = np.zeros(len(examples.folds)), np.zeros((len(examples.folds), 4))

    def judge(first: int) -> None:
        for fold, rescorer in enumerate(rescorers):
            rows = first + np.flatnonzero(examples.folds[first : first + 1024] == fold)
            scores[rows], moves[rows] = rescorer.judge(examples.records[rows], examples.context[rows])

    list(thread_map(judge, range(0, len(scores), 1024)))
    return [
        (each, None if rescorers[0].moves is None else move)
        for each, move in zip(np.split(scores, ends), np.split(moves, ends), strict=True)
    ]
