"""The labelled categories that the box head and the ranker learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.pooling import scaled
from gmmex_core.finding.examples import Example
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.limits import box_fault
from gmmex_core.metrics.detection_matching import GroundTruth
from rebuild.crops import cropped_photo

_SMALLEST_EXEMPLAR = 12  # pixels
_FEWEST_IMAGES = 6
# The widths and heights of parts, as shares of their object's size. Keypoint names take each pair of shapes in turn.
_PART_SHAPES = (((0.28, 0.28), (0.5, 0.25)), ((0.4, 0.4), (0.22, 0.45)))


@dataclass(frozen=True)
class Task:
    """One category of one collection."""

    collection: str
    category: str
    photos: Sequence[Photo]
    truths: Sequence[GroundTruth]  # of each photograph
    finest_zoom: int  # at which the photographs are indexed
    others: Sequence[Example] = ()  # the objects of the collection's other categories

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
        return replace(self, photos=[photo for photo, _ in pairs], truths=truths, others=())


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
        """Return a task for each category, and for a square part and an oblong one round every third keypoint name."""
        tasks = []
        for category in sorted({label.category for labels in self.labels for label in labels}):
            own = [[label for label in labels if label.category == category] for labels in self.labels]
            truths = [
                truth_of(*([label.box for label in labels if label.difficult == flag] for flag in (False, True)))
                for labels in own
            ]
            others = [
                Example(image, label.box)
                for image, labels in enumerate(self.labels)
                for label in labels
                if label.category != category and not (label.difficult or box_fault(label.box))
            ]
            tasks.append(Task(self.name, category, self.photos, truths, finest_zoom, others))
            for number, name in enumerate(
                sorted({name for labels in own for label in labels for name in label.keypoints})[::3]
            ):
                shown = [image for image, labels in enumerate(own) if all(name in label.keypoints for label in labels)]
                photos = [self.photos[image] for image in shown]
                for shape in _PART_SHAPES[number % 2]:
                    truths = [truth_of([_part(label, name, shape) for label in own[image]], []) for image in shown]
                    tasks.append(Task(self.name, name, photos, truths, finest_zoom))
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
                photos.append(cropped_photo(photo, region, width, height))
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


def _part(label: Label, keypoint: str, shape: tuple[float, float]) -> Box:
    size = boxes.size(label.box)
    return boxes.around(*label.keypoints[keypoint], shape[0] * size, shape[1] * size)


def truth_of(objects: Sequence[Box], difficult: Sequence[Box]) -> GroundTruth:
    """Return the ground truth of one image with these boxes."""
    return GroundTruth(*(np.array(found, float).reshape(-1, 4) for found in (objects, difficult, ())))


def draw_tasks(tasks: Sequence[Task], count: int) -> list[Task]:
    """Return a choice of tasks, in which a collection of more categories counts for more, but not in proportion."""
    collections = [task.collection for task in tasks]
    weights = np.array([min(len(task.examples), 40) / collections.count(task.collection) ** 0.35 for task in tasks])
    ends = np.cumsum(weights) / weights.sum()
    return [tasks[index] for index in np.searchsorted(ends, (np.arange(count) + 0.5) / count)]
