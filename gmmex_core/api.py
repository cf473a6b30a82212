"""Training and searching from arrays, with no project."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from gmmex_core.detector.training.training_set import usable_objects
from gmmex_core.errors import GmmexError
from gmmex_core.features.near_copies import miniature, near_copy_groups
from gmmex_core.features.photo import Photo
from gmmex_core.features.registry import feature_map_named
from gmmex_core.finding.examples import Example
from gmmex_core.finding.search import ExemplarSearch, SearchRequest
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.model import Model
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import Settings, detector_method
from gmmex_core.training import DetectorPlan, TrainingPlan, run_training


def train(
    images: Sequence[np.ndarray],
    exemplars: Sequence[tuple[int, Box]] = (),
    objects: Sequence[tuple[Any, ...]] = (),
    settings: Settings | None = None,
    *,
    parts: int = 0,
    at_keypoints: int = 0,
    detector: bool | str = False,
    reviewed: Sequence[int] = (),
    unfinished: Sequence[int] = (),
    category: str = "object",
    features: str = "hog",
    progress: Callable[[str, float], None] | None = None,
) -> Model:
    """Train one part for each exemplar, and if asked, an object detector.

    images:    uint8 arrays, (height, width, 3) in RGB or (height, width).
    exemplars: (image index, [x0, y0, x1, y1]).
    objects:   the category's objects, if any are labelled, as (image index, box) or
               (image index, box, {keypoint name: (x, y)}). Positives are mined inside them.
    parts, at_keypoints: further exemplars to sample from the objects, and on each keypoint name.
    detector:  True, or the name of a method. Parts are sampled for it unless `parts` or `at_keypoints` is given.
    reviewed:  images that have no objects because there are none, and so may serve as background.
    unfinished: images in which some objects have no box. In other images with objects, the rest is background.
    progress:  called with what is being done, and the share of the work that is finished.

    >>> from skimage import data
    >>> model = train([data.astronaut()], [(0, (170, 70, 280, 180))])
    >>> best = model.detect(data.astronaut()[:, ::-1])[0]
    >>> best.mirrored, round(best.box[0] + best.box[2], -2)
    (True, 600.0)
    """
    if not (len(exemplars) or parts or at_keypoints or detector):
        raise GmmexError("There are no exemplars to train.")
    photos = Photo.of_each(images)

    instances = [Instance(_known(image, photos), boxes.checked(box), *keypoints) for image, box, *keypoints in objects]
    finished = {*(_known(image, photos) for image in reviewed), *(instance.image for instance in instances)}
    for image in finished - {_known(image, photos) for image in unfinished}:
        photos[image] = replace(photos[image], complete=True)
    settings, whole = (settings or Settings()).resolved(), Progress(progress) if progress else Progress()
    method = detector_method(detector)
    detector_plan = None
    if method:
        used = sorted(finished)
        groups = near_copy_groups([miniature(Image.fromarray(photos[image].load())) for image in used])
        for image, group in zip(used, groups, strict=True):
            photos[image] = replace(photos[image], scene=str(group))
        detector_plan = DetectorPlan(method, usable_objects(photos, instances, category), not (parts or at_keypoints))
    chosen = [Exemplar(_known(image, photos), boxes.checked(box)) for image, box in exemplars]
    plan = TrainingPlan(feature_map_named(features), settings, chosen, parts, at_keypoints, detector_plan)
    result = run_training(photos, instances, plan, whole)
    return Model(
        tuple(result.parts), category, settings, result.locator, result.detector.detector if result.detector else None
    )


@dataclass(frozen=True)
class Found:
    """A window that is like the exemplar, once that is turned anticlockwise by `angle` degrees and perhaps mirrored."""

    image: int
    box: Box
    score: float
    mirrored: bool
    angle: float


def find(
    images: Sequence[np.ndarray],
    exemplar: tuple[int, Box],
    top: int = 100,
    *,
    accept: Sequence[tuple[int, Box]] = (),
    reject: Sequence[tuple[int, Box]] = (),
    refine: bool = True,
    rotations: bool = False,
    mirrored: bool = True,
    min_size: float | None = None,
    max_size: float | None = None,
    features: str = "hog",
) -> list[Found]:
    """The windows of all the images that are most like one box, best first.

    `accept` and `reject` are matches known to be right and wrong.

    >>> from skimage import data
    >>> best = find([data.astronaut(), data.astronaut()[:, ::-1]], (0, (170, 70, 280, 180)), 2)
    >>> sorted((each.image, each.mirrored) for each in best)
    [(0, False), (1, True)]
    """
    if top < 1:
        raise GmmexError("top must be at least 1.")
    photos, progress = Photo.of_each(images), Progress()
    (first,), accepted, rejected = (
        [Example(_known(image, photos), boxes.checked(box)) for image, box in each]
        for each in ([exemplar], accept, reject)
    )
    search = ExemplarSearch(
        feature_map_named(features),
        dict(enumerate(photos)),
        first,
        SearchRange(rotations, mirrored, min_size, max_size),
    )
    request = SearchRequest(
        search.with_best_poses(accepted, progress), search.with_best_poses(rejected, progress), top=top, refine=refine
    )
    found = search.best(range(len(photos)), request, progress)
    return [
        Found(each.image, boxes.intersection(each.box, photos[each.image].box), score, each.mirrored, each.angle)
        for each, score in zip(map(Example.of, found), found["score"].tolist(), strict=True)
    ]


def _known(image: int, photos: Sequence[Photo]) -> int:
    if not 0 <= image < len(photos):
        raise GmmexError(f"A label is on image {image}, but there are {len(photos)} images.")
    return int(image)
