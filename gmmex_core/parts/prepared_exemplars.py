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

_NEAR = 0.25  # of a box's size: a keypoint this close to its centre is what the part is about


@dataclass(frozen=True, eq=False)
class Windows:
    matches: np.ndarray  # of MATCH
    features: np.ndarray  # (windows, d)

    def __len__(self) -> int:
        return len(self.matches)

    def __add__(self, other: "Windows") -> "Windows":
        return Windows(np.concatenate([self.matches, other.matches]), np.concatenate([self.features, other.features]))

    def best(self, count: int) -> "Windows":
        order = np.argsort(-self.matches["score"], kind="stable")[:count]
        return Windows(self.matches[order], self.features[order])


@dataclass(frozen=True, eq=False)
class PreparedExemplar:
    exemplar: Exemplar
    template: Template
    features: np.ndarray  # x₁, flattened
    code: np.ndarray  # r₁
    instance: Instance | None  # the object that it is part of
    anchor: Anchor | None
    image_size: float


def prepare_exemplars(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    exemplars: Sequence[Exemplar],
    instances: Sequence[Instance],
    cells: int,
    progress: Progress,
) -> list[PreparedExemplar]:
    """A seed for each exemplar, in order. Raises `GmmexError`, naming it, if one cannot be trained."""
    wanted = indices_by_image(exemplars)
    objects = indices_by_image(instances) if len(instances) >= FEWEST_OBJECTS else {}
    labelled: Counter[str | None] = Counter(name for each in instances for name in each.keypoints)

    def prepare(image: int) -> dict[int, PreparedExemplar]:
        photo, made = photos[image], {}
        sampler = feature_map.sampler(photo)
        for index in wanted[image]:
            box = (exemplar := exemplars[index]).box
            try:
                if not boxes.area(boxes.intersection(box, photo.box)) >= boxes.area(box) / 2:
                    raise GmmexError("most of the box lies outside the image")
                template = Template.of(box, cells) if exemplar.cells is None else Template.square(box, exemplar.cells)
                features, code = template.describe(sampler)
            except GmmexError as error:
                where = f"[{', '.join(f'{value:g}' for value in box)}] in {photo.name or f'image {image}'}"
                raise GmmexError(f"The exemplar {where} cannot be trained: {error}.") from None
            candidates = [instances[i] for i in objects.get(image, ())]
            instance = (exemplar.instance or _instance_of(box, candidates)) if candidates else None
            anchor = None
            if instance:
                keypoint = exemplar.keypoint or _keypoint_of(box, instance)
                anchor = _anchor(template, instance, keypoint if labelled[keypoint] >= FEWEST_OBJECTS else None)
            made[index] = PreparedExemplar(exemplar, template, features.reshape(-1), code, instance, anchor, photo.size)
        return made

    prepared: dict[int, PreparedExemplar] = {}
    for made in thread_map(prepare, wanted):
        prepared |= made
        progress.report("Reading the exemplars", len(prepared) / len(exemplars))
    return [prepared[index] for index in range(len(exemplars))]


def _anchor(template: Template, instance: Instance, keypoint: str | None) -> Anchor:
    (x, y), (width, height) = boxes.centre(template.box), boxes.extent(instance.box)
    point = instance.keypoints[keypoint] if keypoint else (x, y)
    place = (x - instance.box[0]) / width, (y - instance.box[1]) / height
    lead = (x - point[0]) / template.cell, (y - point[1]) / template.cell
    return Anchor(template.cell / boxes.size(instance.box), place, keypoint, lead)


def _instance_of(box: Box, instances: Sequence[Instance]) -> Instance | None:
    """Of one image's objects, the one that a box is part of."""
    around = [
        each
        for each in instances
        if boxes.contains(each.box, *boxes.centre(box)) and boxes.size(box) < 1.5 * boxes.size(each.box)
    ]
    return max(around, key=lambda each: boxes.iou(each.box, box), default=None)


def _keypoint_of(box: Box, instance: Instance) -> str | None:
    """The keypoint that lies nearest the box's centre, if it is near."""
    distances = {name: math.dist(point, boxes.centre(box)) for name, point in instance.keypoints.items()}
    name = min(distances, key=distances.__getitem__, default=None)
    return name if name is not None and distances[name] <= _NEAR * boxes.size(box) else None
