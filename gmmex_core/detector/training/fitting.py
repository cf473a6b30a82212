"""Fitting a detector's templates and second stage, with cross-validation.

Every training image is scanned with filters that were made without its fold, and its candidates are scored by a
second stage that was too. So the sigmoids and the threshold are fitted on held-out boxes, and no box is lost to them.

Lists of models have FOLDS + 1 entries: one made without each fold, and last, the one made from everything.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from gmmex_core.detector.box_regression import box_deltas
from gmmex_core.detector.candidates import MAX_CANDIDATES, CandidateGenerator, select_candidates
from gmmex_core.detector.detector import detections_by_stage, tiles_for
from gmmex_core.detector.network_stage import NetworkStage
from gmmex_core.detector.part_pooling import Pooler
from gmmex_core.detector.rescorer import Rescorer
from gmmex_core.detector.second_stage_features import (
    Cooccurrence,
    PooledParts,
    SecondStageFeatures,
    TemplateSimilarities,
    context_features,
)
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.detector.training.aspect_components import AspectComponent, make_component
from gmmex_core.detector.training.candidate_count import candidates_needed
from gmmex_core.detector.training.clusters import group_by_aspect
from gmmex_core.detector.training.folds import FOLDS, Folds
from gmmex_core.detector.training.held_out_parts import part_banks
from gmmex_core.detector.training.rotated_templates import rotated_shape, rotated_templates
from gmmex_core.detector.training.second_stage import CandidateExamples, fit_rescorers
from gmmex_core.detector.training.sigmoids import fit_sigmoids, size_prior
from gmmex_core.detector.training.templates import (
    MAX_EXEMPLARS,
    ObjectTemplate,
    fold_banks,
    lda_templates,
    member_groups,
    smallest_cell,
    svm_templates,
)
from gmmex_core.detector.training.training_set import TrainingSet
from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid
from gmmex_core.features.tiles import ImageTile
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.metrics.detection_matching import IOU_THRESHOLD, ground_truths
from gmmex_core.parts.part import Part
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.runtime.parallel import distributed_map, thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.matches import MATCH, Matches
from gmmex_core.settings import DETECTORS
from gmmex_core.whitening.background import Background

T = TypeVar("T")
R = TypeVar("R")

_MAX_OBJECTS = 1500  # that templates are made from; of more, a seeded sample
_MAX_IMAGES = 1250  # with objects, and as many without
_MIN_CANDIDATES = 100  # in an image
_CANDIDATES_PER_OBJECT = 8
_MAX_RECORD_BYTES = 1200 << 20  # of all the candidates' second-stage records
_NEGATIVE_IOU = 0.2  # a hit that overlaps no label more than this is a negative for its template's sigmoid
_MIN_NEGATIVES = 10
_CHUNK = 1024  # candidates that are rescored at once
_USUAL_SIGMOID = (0.8, -4.0)  # a template's slope and intercept, where there is nothing to fit them to

TEMPLATES_ALONE = "cluster-lda"  # the method that needs no negatives


class CannotCrossValidate(GmmexError):
    """The labels are too few, too unalike or too large to test templates on."""


@dataclass(frozen=True)
class FittedDetector:
    """A detector that is not yet calibrated, with its held-out detections in the images that it was trained on."""

    candidate_generator: CandidateGenerator
    rescorer: Rescorer | None
    members: list[Matches]  # of each template, the most typical first
    images: list[int]
    stages: list[dict[str, StageDetections]]  # for each of `images`
    network_stage: NetworkStage | None = None

    @property
    def final_detections(self) -> list[StageDetections]:
        """Each image's detections after the last stage."""
        return [list(stages.values())[-1] for stages in self.stages]


def fit_detector(
    feature_map: FeatureMap,
    objects: TrainingSet,
    parts: Sequence[Part | None],
    method: str,
    seed: int,
    progress: Progress,
    *,
    with_network: bool = False,
) -> FittedDetector:
    """Fit a detector by the named method, on the complete photographs, where whatever has no box is background.

    `parts` are the model's, with None for those that are not to be pooled. If a network stage is to follow, objects
    that have no upright get a template at every angle too, and no more candidates are kept than the objects needed.
    Raises `CannotCrossValidate` if the labels cannot test the templates.
    """
    return _Fitting(feature_map, objects, method, seed, with_network).run(parts, progress)


def fit_templates_alone(
    feature_map: FeatureMap, objects: TrainingSet, seed: int, progress: Progress, *, with_network: bool
) -> FittedDetector:
    """Fit LDA templates to the objects, and test them on nothing. Their sigmoids are the usual one."""
    fitting = _Fitting(feature_map, objects, TEMPLATES_ALONE, seed, with_network)
    _, _, templates, generators = fitting.first_stage([], progress)
    generator = replace(generators[-1], sigmoids=np.tile(_USUAL_SIGMOID, (len(templates), 1)))
    return FittedDetector(generator, None, _members(templates), [], [])


def _members(templates: Sequence[ObjectTemplate]) -> list[Matches]:
    """Return the objects that show what each template looks for."""
    return [Matches(one.component.objects[one.members if one.shown is None else one.shown]) for one in templates]


class _Fitting:
    """The steps of `fit_detector`, with the images, labels and folds that they share."""

    def __init__(
        self, feature_map: FeatureMap, objects: TrainingSet, method: str, seed: int, with_network: bool
    ) -> None:
        photos, instances = objects.photos, objects.instances
        self._feature_map = feature_map
        self._photos = photos
        self._instances = instances
        self._method_name = method
        self._method = DETECTORS[method]
        self._seed = seed
        self._with_network = with_network
        # In each image's ground truth, the labelled boxes come before the guessed ones.
        self._ground_truth = ground_truths(photos, [*instances, *objects.guessed])
        self._labelled_counts = np.bincount([instance.image for instance in instances], minlength=len(photos))
        self._folds = Folds(photos, instances, seed)
        shuffled = np.random.default_rng(seed).permutation(len(photos)).tolist()
        complete = [image for image in shuffled if photos[image].complete]
        with_objects = [image for image in complete if self._object_count(image)]
        without_objects = [image for image in complete if not self._object_count(image)]
        self._images = sorted(with_objects[:_MAX_IMAGES] + without_objects[:_MAX_IMAGES])

    def first_stage(
        self, parts: Sequence[Part | None], progress: Progress
    ) -> tuple[Background, list[AspectComponent], list[ObjectTemplate], list[CandidateGenerator]]:
        """Make the templates, and return them with what they were made from and with each fold's generator."""
        sampled = seeded_sample(_MAX_OBJECTS, self._instances, self._seed)
        objects = np.array([(instance.image, instance.box, 0, False) for instance in sampled], MATCH)
        aspects = group_by_aspect(objects["box"])
        shapes = [aspect.shape for aspect in aspects] + [part.weights.shape[:2] for part in parts if part]
        shapes += [rotated_shape(objects)] if self._with_network else []
        generic = Background.generic(self._feature_map)
        background = generic.adapted(self._photos, shapes, self._seed, progress.span(0, 0.02))
        components = [
            make_component(self._photos, objects, aspect, background, progress.span(0.02, 0.02)) for aspect in aspects
        ]
        templates = self._fit_templates(components, self._method.templates, progress.span(0.02, 1))
        if self._with_network:
            templates += rotated_templates(self._photos, objects, background, self._folds, self._seed, progress)
        return background, components, templates, self._generators(templates, box_sizes(objects["box"]))

    def run(self, parts: Sequence[Part | None], progress: Progress) -> FittedDetector:
        """Make the templates, scan the training images with them, and train the second stage on what they propose."""
        templates_end = 0.6 if self._method.trainer == "svm" else 0.03
        background, components, templates, generators = self.first_stage(parts, progress.span(0, templates_end))
        progress = progress.span(templates_end, 1)

        scan_end = 0.25 if self._method.second_stage == "parts" else 0.8
        scan = partial(self._held_out_hits, generators)
        hits = list(self._map_images(scan, self._images, "Scanning with the templates", progress.span(0, scan_end)))
        generator = replace(generators[-1], sigmoids=self._fit_sigmoids(hits, len(templates)))
        candidates = [
            select_candidates(generator.calibrate(image_hits), self._candidate_count(generator, image))
            for image, image_hits in zip(self._images, hits, strict=True)
        ]

        rescorer = None
        predictions: Sequence[tuple[np.ndarray | None, np.ndarray | None]] = [(None, None)] * len(candidates)
        if self._method.second_stage:
            step = progress.span(scan_end, scan_end + 0.02)
            extractors = self._extractors(parts, components, templates, background, step)
            candidates = _within_memory(candidates, extractors[-1].record_dtype.itemsize)
            examples = self._examples(generator, extractors, hits, candidates, progress.span(scan_end + 0.02, 0.9))
            *fold_rescorers, rescorer = fit_rescorers(extractors[-1], examples, self._seed, progress.span(0.9, 1))
            predictions = _held_out_predictions(fold_rescorers, examples, list(map(len, candidates)))
        stages = [
            detections_by_stage(self._photos[image], image_candidates, scores, deltas)
            for image, image_candidates, (scores, deltas) in zip(self._images, candidates, predictions, strict=True)
        ]
        if self._with_network:
            truths = [self._ground_truth[image] for image in self._images]
            needed = candidates_needed(candidates, truths, len(templates))
            generator = replace(generator, count=min(generator.count, needed))
        return FittedDetector(generator, rescorer, _members(templates), self._images, stages)

    def _object_count(self, image: int) -> int:
        return len(self._ground_truth[image].objects)

    def _map_images(
        self, function: Callable[[T], R], items: Iterable[T], stage: str, progress: Progress
    ) -> Iterator[R]:
        """Apply a function in parallel to one item for each training image, and report the progress."""
        for done, result in enumerate(distributed_map(function, items)):
            progress.report(stage, done / len(self._images))
            yield result

    def _tile_pyramids(self, generator: CandidateGenerator, photo: Photo) -> Iterator[tuple[ImageTile, Pyramid]]:
        return photo.tile_pyramids(self._feature_map, tiles_for(generator, self._method_name, photo))

    def _fit_templates(
        self, components: Sequence[AspectComponent], kind: str, progress: Progress
    ) -> list[ObjectTemplate]:
        """Return the templates of every component, on "clusters", "medoids" or "exemplars" as `kind` says."""
        exemplar_share = MAX_EXEMPLARS / sum(len(component.objects) for component in components)
        templates = []
        for done, component in enumerate(components):
            groups = member_groups(component, kind, exemplar_share, self._seed)
            if self._method.trainer == "svm":
                step = progress.span(done / len(components), (done + 1) / len(components))
                templates += svm_templates(
                    component, groups, self._folds, self._photos, self._ground_truth, self._seed, step
                )
            else:
                templates += lda_templates(component, groups, self._folds, whiten=self._method.trainer == "lda")
        return templates

    def _generators(self, templates: Sequence[ObjectTemplate], object_sizes: np.ndarray) -> list[CandidateGenerator]:
        """Return a candidate generator without each fold, and one with everything. Their sigmoids are still zero."""
        with_objects = [image for image in self._images if self._object_count(image)]
        objects_in_a_full_image = np.quantile([self._object_count(image) for image in with_objects], 0.9)
        count = int(np.clip(_CANDIDATES_PER_OBJECT * objects_in_a_full_image, _MIN_CANDIDATES, MAX_CANDIDATES))
        cells = np.array([smallest_cell(template.component, template.members, object_sizes) for template in templates])
        sigmoids = np.zeros((len(templates), 2))
        prior = size_prior(object_sizes)
        image_size = float(np.median([self._photos[image].size for image in with_objects]))
        return [CandidateGenerator(bank, cells, sigmoids, prior, image_size, count) for bank in fold_banks(templates)]

    def _candidate_count(self, generator: CandidateGenerator, image: int) -> int:
        """Return how many candidates a training image gets: the usual number, or more if it has many objects."""
        wanted = max(generator.usual_count(self._photos[image]), _CANDIDATES_PER_OBJECT * self._object_count(image))
        return min(MAX_CANDIDATES, wanted)

    def _held_out_hits(self, generators: Sequence[CandidateGenerator], image: int) -> np.ndarray:
        """Return an image's hits outside crowds, each found by templates that were made without its fold."""
        photo, full_generator = self._photos[image], generators[-1]
        found = []
        for number, (tile, pyramid) in enumerate(self._tile_pyramids(full_generator, photo)):
            count = full_generator.count_for_tile(self._candidate_count(full_generator, image), tile)
            for fold in self._folds.of_image(image):
                hits = generators[fold].hits(photo, tile, pyramid, count)
                hits["tile"] = number
                in_fold = self._folds.of_boxes(image, hits["box"]) == fold
                found.append(hits[in_fold & generators[fold].templates.nonzero[hits["filter"]]])
        hits = np.concatenate(found)
        return hits[~self._ground_truth[image].in_crowd(hits["box"])]

    def _fit_sigmoids(self, hits: Sequence[np.ndarray], template_count: int) -> np.ndarray:
        """Fit each template's sigmoid on the hits that lie on an object, against those that clearly do not."""
        image_ious, image_positives = [], []
        for image, image_hits in zip(self._images, hits, strict=True):
            nearest, ious = self._ground_truth[image].nearest(image_hits["box"])
            image_ious.append(ious)
            image_positives.append((nearest < self._object_count(image)) & (ious >= IOU_THRESHOLD))
        ious, positive = np.concatenate(image_ious), np.concatenate(image_positives)
        if not positive.any():
            raise CannotCrossValidate(
                "No template finds a box that it was not made from: they are too unalike. Draw more."
            )
        if np.count_nonzero(ious <= _NEGATIVE_IOU / 2) < _MIN_NEGATIVES:
            raise CannotCrossValidate(
                "The boxes fill their images, so nothing shows what is not an object. "
                "Add whole scenes, or finished images that have none."
            )
        used = positive | (ious <= _NEGATIVE_IOU)
        all_hits = np.concatenate(hits)
        return fit_sigmoids(all_hits["score"][used], positive[used], all_hits["filter"][used], template_count)

    def _extractors(
        self,
        parts: Sequence[Part | None],
        components: Sequence[AspectComponent],
        templates: Sequence[ObjectTemplate],
        background: Background,
        progress: Progress,
    ) -> Sequence[SecondStageFeatures]:
        """Return the method's extractor of second-stage features without each fold, and last, with everything."""
        kind = self._method.second_stage
        if kind == "cooccurrence":
            return [Cooccurrence(len(templates))] * (FOLDS + 1)
        if kind == "parts":
            pooled = [(number, part, part.anchor.cell) for number, part in enumerate(parts) if part and part.anchor]
            if not pooled:
                raise GmmexError("The detector pools parts that lie inside object boxes, and the model has none.")
            numbers, pooled_parts, cells = zip(*pooled, strict=True)
            banks = part_banks(pooled_parts, self._photos, self._folds, background, progress)
            return [PooledParts(Pooler(bank, np.array(cells)), np.array(numbers)) for bank in banks]
        basis: list[ObjectTemplate] = []
        if kind in ("clusters", "both"):
            basis += templates
        if kind in ("exemplars", "both"):
            basis += self._fit_templates(components, "exemplars", progress)
        return [TemplateSimilarities(bank, fold_banks(templates)[-1]) for bank in fold_banks(basis)]

    def _examples(
        self,
        generator: CandidateGenerator,
        extractors: Sequence[SecondStageFeatures],
        hits: Sequence[np.ndarray],
        candidates: Sequence[np.ndarray],
        progress: Progress,
    ) -> CandidateExamples:
        """Describe and label every image's candidates. Each is described by the extractor that lacks its fold."""
        record_dtype = extractors[-1].record_dtype
        first_objects = np.cumsum([0] + [len(truth.objects) for truth in self._ground_truth])

        def describe(item: tuple[int, np.ndarray, np.ndarray]) -> tuple[np.ndarray, ...]:
            """Return the fields of `CandidateExamples` for one image."""
            image, image_hits, image_candidates = item
            photo, truth = self._photos[image], self._ground_truth[image]
            boxes = image_candidates["box"]
            folds = self._folds.of_boxes(image, boxes)
            records = np.empty(len(boxes), record_dtype)
            for number, (_, pyramid) in enumerate(self._tile_pyramids(generator, photo)):
                for fold in self._folds.of_image(image):
                    rows = (folds == fold) & (image_candidates["tile"] == number)
                    records[rows] = extractors[fold].gather(pyramid, image_hits, image_candidates[rows])
            nearest, ious = truth.nearest(boxes)
            is_object = nearest < len(truth.objects)  # and not a difficult one
            targets = boxes.copy()
            targets[is_object] = truth.objects[nearest[is_object]]
            objects = np.where(is_object, first_objects[image] + nearest, -1)
            labelled = nearest < self._labelled_counts[image]
            context = context_features(photo, image_candidates)
            return records, context, folds, objects, ious, box_deltas(boxes, targets), labelled

        # The records are large, so each image's are copied into place as they come.
        records = np.empty(sum(map(len, candidates)), record_dtype)
        filled = 0
        other_fields = []
        items = zip(self._images, hits, candidates, strict=True)
        for image_records, *fields in self._map_images(describe, items, "Describing the candidates", progress):
            records[filled : filled + len(image_records)] = image_records
            filled += len(image_records)
            other_fields.append(fields)
        return CandidateExamples(records, *map(np.concatenate, zip(*other_fields, strict=True)))


def _within_memory(candidates: Sequence[np.ndarray], record_bytes: int) -> list[np.ndarray]:
    """Return each image's candidates, or the same best share of them if their records would not fit in memory."""
    share = _MAX_RECORD_BYTES / (record_bytes * sum(map(len, candidates)))
    return [best_first[: int(np.ceil(share * len(best_first)))] for best_first in candidates]


def _held_out_predictions(
    rescorers: Sequence[Rescorer], examples: CandidateExamples, counts: Sequence[int]
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Return each image's scores and box deltas, from the rescorer that was trained without each candidate's fold.

    `counts` says how many of the examples each image has.
    """
    scores = np.zeros(len(examples.folds))
    deltas = np.zeros((len(examples.folds), 4))

    def predict_chunk(first: int) -> None:
        for fold, rescorer in enumerate(rescorers):
            rows = first + np.flatnonzero(examples.folds[first : first + _CHUNK] == fold)
            scores[rows], deltas[rows] = rescorer.predict(examples.records[rows], examples.context[rows])

    list(thread_map(predict_chunk, range(0, len(scores), _CHUNK)))
    ends = np.cumsum(counts)[:-1]
    return [
        (image_scores, image_deltas if rescorers[0].box_regressor else None)
        for image_scores, image_deltas in zip(np.split(scores, ends), np.split(deltas, ends), strict=True)
    ]
