"""Training and searching from arrays, with no project."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from gmmex_core.detector.training.training_set import usable_objects
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import choose_features
from gmmex_core.features.near_copies import miniature, near_copy_groups
from gmmex_core.features.photo import Photo
from gmmex_core.finding.examples import Example
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.model import Model
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import Settings, detector_method
from gmmex_core.training import DetectorPlan, TrainingPlan, run_training, training_features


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
    features: str = "auto",
    progress: Callable[[str, float], None] | None = None,
) -> Model:
    """Train a part for each exemplar, and if asked, an object detector.

    Boxes are (x0, y0, x1, y1) in pixels, and an image is referred to by its index in `images`.

    Parameters
    ----------
    images : sequence of ndarray of uint8, each (height, width, 3) in RGB or (height, width)
        No image is held, so the sequence may decode a file each time that it is indexed.
    exemplars : sequence of (image index, box)
        The box that each part is trained on.
    objects : sequence of (image index, box) or (image index, box, {keypoint name: (x, y)})
        The category's objects, if any are labelled. Positives are mined inside them.
    settings : Settings, optional
        How the parts are trained.
    parts : int, default 0
        Further exemplars to sample from anywhere in the objects.
    at_keypoints : int, default 0
        Further exemplars to sample on each keypoint name.
    detector : bool or str, default False
        True, or the name of a method, to train an object detector too. Parts are sampled for it unless `parts` or
        `at_keypoints` is given.
    reviewed : sequence of int
        Images that hold no object, and so may serve as background. Other images without objects do not.
    unfinished : sequence of int
        Images in which some objects have no box. In other images with objects, the rest is background.
    category : str, default "object"
        The name that the model's detections carry.
    features : str, default "auto"
        "auto" trains parts on HOG, and uses the pretrained network too for the detector and the keypoints. Its weights
        are fetched on first use; if they cannot be, a warning is logged. "hog" never uses the network. "pretrained"
        trains the parts on its features too. The key of any other registered feature map trains on that alone.
    progress : callable, optional
        Called with the name of a stage and the share of the work that is finished, from 0 to 1.

    Returns
    -------
    Model
        Its parts are in the order of `exemplars`, followed by the sampled ones.

    Raises
    ------
    GmmexError
        If an image or a box cannot be used, or there are too few objects for what is asked.

    Examples
    --------
    >>> from skimage import data
    >>> model = train([data.astronaut()], [(0, (170, 70, 280, 180))])
    >>> best = model.detect(data.astronaut()[:, ::-1])[0]
    >>> best.mirrored, round(best.box[0] + best.box[2], -2)
    (True, 600.0)
    """
    if not (len(exemplars) or parts or at_keypoints or detector):
        raise GmmexError("There are no exemplars to train.")
    photos = Photo.of_each(images)

    instances = [
        Instance(_checked_index(image, photos), boxes.checked(box), *keypoints) for image, box, *keypoints in objects
    ]
    finished = {*(_checked_index(image, photos) for image in reviewed), *(instance.image for instance in instances)}
    for image in finished - {_checked_index(image, photos) for image in unfinished}:
        photos[image] = replace(photos[image], complete=True)
    settings = (settings or Settings()).resolved()
    method = detector_method(detector)
    detector_plan = None
    if method:
        used = sorted(finished)
        groups = near_copy_groups([miniature(Image.fromarray(photos[image].load())) for image in used])
        for image, group in zip(used, groups, strict=True):
            photos[image] = replace(photos[image], scene=str(group))
        detector_plan = DetectorPlan(
            method, usable_objects(photos, instances, category, method), not (parts or at_keypoints)
        )
    chosen = [Exemplar(_checked_index(image, photos), boxes.checked(box)) for image, box in exemplars]
    reporter = Progress(progress) if progress else Progress()
    feature_map, network_use, note = training_features(features, settings, method, instances, reporter.span(0, 0))
    _warn(note)
    plan = TrainingPlan(feature_map, settings, chosen, parts, at_keypoints, detector_plan, network_use=network_use)
    result = run_training(photos, instances, plan, reporter)
    trained_detector = result.detector.detector if result.detector else None
    return Model(tuple(result.parts), category, settings, result.locator, trained_detector)


@dataclass(frozen=True)
class Found:
    """A window that `find` found to be like the exemplar.

    Attributes
    ----------
    image : int
        The index of its image.
    box : (x0, y0, x1, y1)
        In pixels, cut to the image.
    score : float
        In background standard deviations, less penalties for an unlikely size or colour.
    mirrored : bool
        Whether it shows the exemplar flipped left to right, after any rotation.
    angle : float
        The degrees by which it shows the exemplar turned anticlockwise.
    probability : float
        That it is one of the things sought, with a box that fits.
    """

    image: int
    box: Box
    score: float
    mirrored: bool
    angle: float
    probability: float


def find(
    images: Sequence[np.ndarray],
    exemplar: tuple[int, Box],
    top: int = 100,
    *,
    accept: Sequence[tuple[int, Box]] = (),
    reject: Sequence[tuple[int, Box]] = (),
    refine: bool = True,
    rotations: bool | None = None,
    mirrored: bool = True,
    min_size: float | None = None,
    max_size: float | None = None,
    features: str = "auto",
) -> list[Found]:
    """Search images for the windows that are most like one box.

    Boxes are (x0, y0, x1, y1) in pixels, and an image is referred to by its index in `images`.

    Parameters
    ----------
    images : sequence of ndarray of uint8, each (height, width, 3) in RGB or (height, width)
        No image is held, so the sequence may decode a file each time that it is indexed.
    exemplar : (image index, box)
        What to look for.
    top : int, default 100
        The most windows to return.
    accept, reject : sequence of (image index, box)
        Matches that are known to be right, and wrong. The search learns from them.
    refine : bool, default True
        Take the best windows of a first search for weak positives, and search again.
    rotations : bool, optional
        True looks at every rotation, in steps of 15°, and False only upright. By default, a search with the network
        finds out whether the thing has an upright.
    mirrored : bool, default True
        Look for the exemplar's mirror image too.
    min_size, max_size : float, optional
        Limits on a window's √(width · height), in pixels. The default is from half the exemplar's size up.
    features : str, default "auto"
        "auto" uses HOG, colour and the pretrained network together. The network's weights are fetched on first use;
        if they cannot be, a warning is logged and HOG is used alone. "hog" never uses the network, and "pretrained"
        leaves HOG out. The key of any other registered feature map searches with a template on that map.

    Returns
    -------
    list of Found
        Best first. The exemplar's own place is among them.

    Raises
    ------
    GmmexError
        If an image or a box cannot be used, such as a box that holds one flat tone.

    Examples
    --------
    >>> from skimage import data
    >>> best = find([data.astronaut(), data.astronaut()[:, ::-1]], (0, (170, 70, 280, 180)), 2, features="hog")
    >>> sorted((found.image, found.mirrored) for found in best)
    [(0, False), (1, True)]
    """
    if top < 1:
        raise GmmexError("top must be at least 1.")
    photos = Photo.of_each(images)
    progress = Progress()

    def as_example(image: int, box: Box) -> Example:
        return Example(_checked_index(image, photos), boxes.checked(box))

    query = as_example(*exemplar)
    accepted = [as_example(image, box) for image, box in accept]
    rejected = [as_example(image, box) for image, box in reject]
    features, note = choose_features(features, progress)
    _warn(note)
    search_range = SearchRange(mirrored=mirrored, min_size=min_size, max_size=max_size).with_rotations(rotations)
    search = ExemplarSearch(features, dict(enumerate(photos)), query, search_range)
    request = SearchRequest(
        search.filter.with_best_poses(accepted, progress),
        search.filter.with_best_poses(rejected, progress),
        top=top,
        refine=refine,
    )
    results = []
    for record in search.best(range(len(photos)), request, progress):
        window = Example.of(record)
        box = boxes.intersection(window.box, photos[window.image].box)
        results.append(
            Found(
                window.image, box, float(record["score"]), window.mirrored, window.angle, float(record["probability"])
            )
        )
    return results


def _warn(note: str) -> None:
    if note:
        logging.getLogger("gmmex").warning(note)


def _checked_index(image: int, photos: Sequence[Photo]) -> int:
    """Return an image's index as an int. Raises `GmmexError` if there is no such image."""
    if not 0 <= image < len(photos):
        raise GmmexError(f"A label is on image {image}, but there are {len(photos)} images.")
    return int(image)
