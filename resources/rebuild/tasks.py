"""The labelled categories that the box head and the ranker learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from PIL import Image

from gmmex_core.features.photo import CacheKey, FeatureCache, Photo
from gmmex_core.features.pretrained.pooling import scaled
from gmmex_core.finding.examples import Example
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.metrics.detection_matching import GroundTruth

_SMALLEST_EXEMPLAR = 12  # pixels
_FEWEST_IMAGES = 6


@dataclass(frozen=True)
class Task:
    """One category of one collection."""

    collection: str
    category: str
    photos: Sequence[Photo]
    truths: Sequence[GroundTruth]  # of each photograph
    finest_zoom: int  # at which the photographs are indexed

    @cached_property
    def examples(self) -> list[Example]:
        """The objects that a user could search from."""
        return [
            Example(image, tuple(box))
            for image, truth in enumerate(self.truths)
            for box in truth.objects.tolist()
            if min(boxes.extent(box)) >= _SMALLEST_EXEMPLAR and max(boxes.extent(box)) < 6 * min(boxes.extent(box))
        ]

    def with_boxes_scaled(self, factor: float) -> "Task":
        """Return the task on its images with objects, with every box grown about its centre and cut to its image."""
        pairs = [(photo, truth) for photo, truth in zip(self.photos, self.truths, strict=True) if len(truth.objects)][
            :60
        ]
        truths = [replace(truth, objects=photo.clip(scaled(truth.objects, factor))) for photo, truth in pairs]
        return replace(self, photos=[photo for photo, _ in pairs], truths=truths)


@dataclass(frozen=True)
class Label:
    """A labelled object."""

    category: str
    box: Box
    difficult: bool = False
    keypoints: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelledSet:
    """Photographs in which every object of some categories is labelled."""

    name: str
    photos: Sequence[Photo]
    labels: Sequence[Sequence[Label]]  # of each photograph

    @property
    def has_small_objects(self) -> bool:
        """Whether its objects are small as a rule, so that searches for some of them would zoom in."""
        shares = [
            boxes.size(label.box) / photo.size
            for photo, labels in zip(self.photos, self.labels, strict=True)
            for label in labels
        ]
        return bool(np.quantile(shares, 0.07) < 0.08 and np.median(shares) < 0.2)

    def tasks(self, finest_zoom: int) -> list[Task]:
        """Return a task for each category, and for a square part round every third keypoint name."""
        tasks = []
        for category in sorted({label.category for labels in self.labels for label in labels}):
            own = [[label for label in labels if label.category == category] for labels in self.labels]
            truths = [
                _truth(*([label.box for label in labels if label.difficult == flag] for flag in (False, True)))
                for labels in own
            ]
            tasks.append(Task(self.name, category, self.photos, truths, finest_zoom))
            for number, name in enumerate(
                sorted({name for labels in own for label in labels for name in label.keypoints})[::3]
            ):
                shown = [image for image, labels in enumerate(own) if all(name in label.keypoints for label in labels)]
                parts = [[_part(label, name, (0.28, 0.4)[number % 2]) for label in own[image]] for image in shown]
                photos = [self.photos[image] for image in shown]
                tasks.append(Task(self.name, name, photos, [_truth(found, []) for found in parts], finest_zoom))
        return [task for task in tasks if len({example.image for example in task.examples}) >= _FEWEST_IMAGES]

    def cropped(self) -> "LabelledSet":
        """Return a crop of each photograph, enlarged or shrunk at random, so that the objects' sizes vary."""
        random, photos, labels = np.random.default_rng(0), [], []
        for photo, own in zip(self.photos, self.labels, strict=True):
            if own:
                share, middle = 2 ** random.uniform(-1.7, 0), boxes.centre(own[int(random.integers(len(own)))].box)
                whole = np.array([photo.width, photo.height])
                corner = np.clip(middle - share * whole * random.uniform(0.2, 0.8, 2), 0, (1 - share) * whole)
                region = (*corner.tolist(), *(corner + share * whole).tolist())
                width, height = np.rint(whole * share**0.3).astype(int).tolist()
                load = partial(_crop, photo, region, width, height)
                photos.append(Photo(width, height, load, _CropCache(photo.cache, region)))
                moved = (np.array([label.box for label in own]) - region[:2] * 2) * (width / (share * photo.width))
                kept = [
                    (label, tuple(box), boxes.intersection(tuple(box), photos[-1].box))
                    for label, box in zip(own, moved.tolist(), strict=True)
                ]
                labels.append(
                    [
                        Label(label.category, cut, label.difficult or boxes.area(cut) < 0.6 * boxes.area(box))
                        for label, box, cut in kept
                        if boxes.area(cut)
                    ]
                )
        return LabelledSet(f"{self.name}, cropped", photos, labels)


@dataclass(frozen=True)
class _CropCache:
    """Keeps a crop's features in its photograph's cache."""

    whole: FeatureCache
    region: Box

    def read(self, key: CacheKey, count: int) -> np.ndarray | None:
        return self.whole.read((*key, "crop", *self.region), count)

    def write(self, key: CacheKey, data: np.ndarray) -> None:
        self.whole.write((*key, "crop", *self.region), data)


def _crop(photo: Photo, region: Box, width: int, height: int) -> np.ndarray:
    return np.asarray(Image.fromarray(photo.load()).resize((width, height), Image.Resampling.BICUBIC, region))


def _part(label: Label, keypoint: str, share: float) -> Box:
    return boxes.around(*label.keypoints[keypoint], share * boxes.size(label.box), share * boxes.size(label.box))


def _truth(objects: Sequence[Box], difficult: Sequence[Box]) -> GroundTruth:
    return GroundTruth(*(np.array(found, float).reshape(-1, 4) for found in (objects, difficult, ())))


def draw_tasks(tasks: Sequence[Task], count: int) -> list[Task]:
    """Return a choice of tasks, in which a collection of more categories counts for more, but not in proportion."""
    collections = [task.collection for task in tasks]
    weights = np.array([min(len(task.examples), 40) / collections.count(task.collection) ** 0.35 for task in tasks])
    ends = np.cumsum(weights) / weights.sum()
    return [tasks[index] for index in np.searchsorted(ends, (np.arange(count) + 0.5) / count)]
