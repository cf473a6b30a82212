"""An exemplar made ready for training: its template, its features, and where it sits in its object."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Template
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Exemplar, Instance, indices_by_image
from gmmex_core.limits import FEWEST_OBJECTS
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.anchor import Anchor

_KEYPOINT_RADIUS = 0.25  # of a box's size: a keypoint this close to its centre becomes the part's own


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of a collection with their flattened features, such as a part's positives."""

    matches: np.ndarray  # of MATCH
    features: np.ndarray  # (windows, d)

    def __len__(self) -> int:
        return len(self.matches)

    def __add__(self, other: "Windows") -> "Windows":
        return Windows(np.concatenate([self.matches, other.matches]), np.concatenate([self.features, other.features]))

    def best(self, count: int) -> "Windows":
        """Return the `count` windows that score highest, best first."""
        order = np.argsort(-self.matches["score"], kind="stable")[:count]
        return Windows(self.matches[order], self.features[order])


@dataclass(frozen=True, eq=False)
class PreparedExemplar:
    """An exemplar with everything that mining and solving need to know about it."""

    source: Exemplar  # its image and its box
    template: Template
    features: np.ndarray  # x₁, flattened
    code: np.ndarray  # r₁, its image code
    instance: Instance | None  # the object that it is part of
    anchor: Anchor | None  # where it sits in that object
    image_size: float  # √(width · height) of its image


def prepare_exemplars(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    exemplars: Sequence[Exemplar],
    instances: Sequence[Instance],
    cells: int,
    progress: Progress,
) -> list[PreparedExemplar]:
    """Prepare each exemplar, in order, on a template of about `cells` cells unless it has a number of its own.

    Raises `GmmexError`, naming the exemplar, if one cannot be trained.
    """
    exemplars_by_image = indices_by_image(exemplars)
    objects_by_image = indices_by_image(instances) if len(instances) >= FEWEST_OBJECTS else {}
    keypoint_counts: Counter[str | None] = Counter(name for instance in instances for name in instance.keypoints)

    def prepare_image(image: int) -> dict[int, PreparedExemplar]:
        photo = photos[image]
        sampler = feature_map.sampler(photo)
        objects = [instances[index] for index in objects_by_image.get(image, ())]
        in_image = {}
        for index in exemplars_by_image[image]:
            exemplar = exemplars[index]
            box = exemplar.box
            try:
                if not boxes.area(boxes.intersection(box, photo.box)) >= boxes.area(box) / 2:
                    raise GmmexError("most of the box lies outside the image")
                template = Template.of(box, cells) if exemplar.cells is None else Template.square(box, exemplar.cells)
                features, code = template.describe(sampler)
            except GmmexError as error:
                where = f"[{', '.join(f'{value:g}' for value in box)}] in {photo.name or f'image {image}'}"
                raise GmmexError(f"The exemplar {where} cannot be trained: {error}.") from None
            instance = (exemplar.instance or _instance_of(box, objects)) if objects else None
            anchor = None
            if instance:
                keypoint = exemplar.keypoint or _keypoint_of(box, instance)
                anchor = _anchor(template, instance, keypoint if keypoint_counts[keypoint] >= FEWEST_OBJECTS else None)
            flat = features.reshape(-1)
            in_image[index] = PreparedExemplar(exemplar, template, flat, code, instance, anchor, photo.size)
        return in_image

    prepared: dict[int, PreparedExemplar] = {}
    for in_image in thread_map(prepare_image, exemplars_by_image):
        prepared |= in_image
        progress.report("Reading the exemplars", len(prepared) / len(exemplars))
    return [prepared[index] for index in range(len(exemplars))]


def _anchor(template: Template, instance: Instance, keypoint: str | None) -> Anchor:
    """Return a template's size and place in its object, and its offset from the named keypoint, if any."""
    x, y = boxes.centre(template.box)
    width, height = boxes.extent(instance.box)
    point = instance.keypoints[keypoint] if keypoint else (x, y)
    place = (x - instance.box[0]) / width, (y - instance.box[1]) / height
    keypoint_offset = (x - point[0]) / template.cell, (y - point[1]) / template.cell
    return Anchor(template.cell / boxes.size(instance.box), place, keypoint, keypoint_offset)


def _instance_of(box: Box, instances: Sequence[Instance]) -> Instance | None:
    """Return the object that a box is part of: of those round its centre and not much smaller, the best by IoU."""
    enclosing = [
        instance
        for instance in instances
        if boxes.contains(instance.box, *boxes.centre(box)) and boxes.size(box) < 1.5 * boxes.size(instance.box)
    ]
    return max(enclosing, key=lambda instance: boxes.iou(instance.box, box), default=None)


def _keypoint_of(box: Box, instance: Instance) -> str | None:
    """Return the name of the object's keypoint that lies nearest a box's centre, if it is near."""
    distances = {name: math.dist(point, boxes.centre(box)) for name, point in instance.keypoints.items()}
    name = min(distances, key=distances.__getitem__, default=None)
    return name if name is not None and distances[name] <= _KEYPOINT_RADIUS * boxes.size(box) else None
