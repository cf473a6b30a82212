"""Choosing exemplars from object boxes (Sect. 4.4) and on keypoints (Sect. 4.1). They are all square."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import Grid
from gmmex_core.geometry import boxes
from gmmex_core.labels import Exemplar, Instance, indices_by_image, keypoint_names
from gmmex_core.limits import FLAT_DEVIATION, SAMPLED_CELLS, SMALLEST_OBJECT
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background

_SIDE = round(SAMPLED_CELLS**0.5)
_SIZES = (0.3, 0.5)  # a patch's side, as a share of its object's size
_MIN_SIDE = 16  # pixels
_MIN_GRADIENT = 1.0  # a patch whose mean gradient is below this many grey levels a pixel holds only noise
_MIN_GRADIENT_SHARE = 0.25  # or, in a faint collection, below this share of the patches' median
_CANDIDATES_PER_PART = 6  # for each exemplar wanted
_DUPLICATE_IOU = 0.5  # an IoU above which two patches of one image are near-duplicates
_DUPLICATE_CORRELATION = 0.7  # and likewise the correlation of two patches' whitened features, anywhere


def seeded_sample(count: int, instances: Sequence[Instance], seed: int) -> list[Instance]:
    """Return at most `count` of the objects, chosen at random from a seed, in their own order."""
    return [instances[i] for i in np.sort(np.random.default_rng(seed).permutation(len(instances))[:count])]


def _random_patch(instance: Instance, keypoint: str | None, random: np.random.Generator) -> Exemplar:
    """Return a square of random size in an object: on the named keypoint, or with none, anywhere in its box."""
    x0, y0, x1, y1 = instance.box
    x, y = instance.keypoints[keypoint] if keypoint else (random.uniform(x0, x1), random.uniform(y0, y1))
    side = max(_MIN_SIDE, random.uniform(*_SIZES) * boxes.size(instance.box))
    return Exemplar(instance.image, boxes.around(x, y, side, side), SAMPLED_CELLS, instance, keypoint)


def _describe(
    feature_map: FeatureMap, photos: Sequence[Photo], patches: Sequence[Exemplar], progress: Progress
) -> dict[int, tuple[float, np.ndarray]]:
    """Return, by index, the mean gradient and flattened features of the patches that are usable.

    Those are the ones that lie mostly on their images and are not flat.
    """
    by_photo = indices_by_image(patches)

    def describe_image(image: int) -> dict[int, tuple[float, np.ndarray]]:
        sampler = feature_map.sampler(photos[image])
        found = {}
        for index in by_photo[image]:
            box = patches[index].box
            grid = Grid(box[0], box[1], boxes.size(box) / _SIDE, _SIDE, _SIDE)
            grey = sampler.grey_levels(grid)
            gradient = np.abs(grey[1:] - grey[:-1]).mean() + np.abs(grey[:, 1:] - grey[:, :-1]).mean()
            on_image = boxes.area(boxes.intersection(box, photos[image].box)) > 0.6 * boxes.area(box)
            if on_image and grey.std() >= FLAT_DEVIATION:
                found[index] = float(gradient), sampler.features(grid).reshape(-1)
        return found

    described: dict[int, tuple[float, np.ndarray]] = {}
    for done, found in enumerate(thread_map(describe_image, by_photo)):
        progress.report("Sampling exemplars", done / len(by_photo))
        described |= found
    median_gradient = np.median([gradient for gradient, _ in described.values()] or [0])
    min_gradient = min(_MIN_GRADIENT, _MIN_GRADIENT_SHARE * median_gradient)
    return {index: described[index] for index in sorted(described) if described[index][0] >= min_gradient}


def _usable(instances: Sequence[Instance]) -> list[Instance]:
    """Return the objects whose patches need little enlarging, or if those are few, any that can hold a patch."""
    for min_size in (4 * _MIN_SIDE, _MIN_SIDE, SMALLEST_OBJECT):
        found = [instance for instance in instances if boxes.size(instance.box) >= min_size]
        if found and (min_size <= _MIN_SIDE or len(found) >= len(instances) / 3):
            return found
    raise GmmexError(f"Sampling parts needs object boxes of at least {SMALLEST_OBJECT} pixels, and there are none.")


def _overlaps(patch: Exemplar, others: dict[int, list[Exemplar]]) -> bool:
    """Whether a patch nearly repeats the box of one of the others, which are grouped by image."""
    return any(boxes.iou(patch.box, other.box) > _DUPLICATE_IOU for other in others.get(patch.image, ()))


def _by_image(exemplars: Sequence[Exemplar]) -> dict[int, list[Exemplar]]:
    return {image: [exemplars[i] for i in indices] for image, indices in indices_by_image(exemplars).items()}


def sample(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    parts: int,
    at_keypoints: int,
    seed: int,
    progress: Progress,
    taken: Sequence[Exemplar] = (),
    *,
    or_fewer: bool = False,
) -> list[Exemplar]:
    """Return `at_keypoints` exemplars on each keypoint name, and then `parts` from anywhere in the objects.

    None repeats one of those `taken`. Raises `GmmexError` if there are not that many, though with `or_fewer`, one from
    anywhere is enough.
    """
    random = np.random.default_rng([seed, len(taken)])
    chosen = []
    if at_keypoints:
        chosen += _on_keypoints(feature_map, photos, instances, at_keypoints, random, progress, taken)
    if parts:
        found = _in_objects(feature_map, photos, _usable(instances), parts, random, progress, [*taken, *chosen])
        if or_fewer and not found:
            raise GmmexError("The object boxes are too plain to learn from. Let each take in its object's edges.")
        if not or_fewer and len(found) < parts:
            raise GmmexError(f"The object boxes hold only {len(found):,} distinct patches with detail, not {parts:,}.")
        chosen += found
    return chosen


def _in_objects(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    usable: Sequence[Instance],
    count: int,
    random: np.random.Generator,
    progress: Progress,
    taken: Sequence[Exemplar],
) -> list[Exemplar]:
    """Return up to `count` random patches, those furthest from the background first.

    None is a near-duplicate of another, or of one of `taken`. Eq. 6 as printed would put the nearest first, against its
    own text.
    """
    whitener = Background.generic(feature_map).whitener((_SIDE, _SIDE))
    mean = whitener.mean
    chosen: list[Exemplar] = []
    chosen_features = np.empty((count, len(mean)), np.float32)  # centred, and of Mahalanobis length one
    others = _by_image(taken)
    for _ in range(4):
        order = np.resize(random.permutation(len(usable)), max(_CANDIDATES_PER_PART * count, 64))
        patches = [_random_patch(usable[index], None, random) for index in order.tolist()]
        described = _describe(feature_map, photos, patches, progress)
        # Normalised features amplify faint noise, which would rank as far from the background: drop the flatter half.
        detailed = sorted(described, key=lambda index: -described[index][0])[: len(patches) // 2]
        deltas = np.array([described[index][1] for index in detailed], np.float32).reshape(-1, len(mean)) - mean
        filters, lengths = whitener.lda(deltas)
        candidates = [patches[index] for index in detailed]
        for row in np.argsort(-lengths, kind="stable").tolist():
            if _overlaps(candidates[row], others):
                continue
            if (chosen_features[: len(chosen)] @ filters[row]).max(initial=0) > _DUPLICATE_CORRELATION:
                continue
            chosen_features[len(chosen)] = deltas[row] / lengths[row]
            chosen.append(candidates[row])
            others.setdefault(chosen[-1].image, []).append(chosen[-1])
            if len(chosen) == count:
                return chosen
    return chosen


def _on_keypoints(
    feature_map: FeatureMap,
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    count: int,
    random: np.random.Generator,
    progress: Progress,
    taken: Sequence[Exemplar],
) -> list[Exemplar]:
    """Return `count` patches centred on each keypoint name, in the names' alphabetical order, from random objects."""
    names = keypoint_names(instances)
    if not names:
        raise GmmexError("No object has a visible keypoint to sample parts on.")
    usable = _usable(instances)
    used = {(exemplar.image, *np.round(boxes.centre(exemplar.box), 2)) for exemplar in taken}
    candidates: dict[str, list[Exemplar]] = {}
    for name in names:
        showing = [
            instance
            for instance in usable
            if name in instance.keypoints and (instance.image, *np.round(instance.keypoints[name], 2)) not in used
        ]
        order = random.permutation(len(showing))[: 3 * count + 20]
        candidates[name] = [_random_patch(showing[i], name, random) for i in order]
    patches = [patch for name in names for patch in candidates[name]]
    detailed = {id(patches[index]) for index in _describe(feature_map, photos, patches, progress)}
    chosen = []
    for name in names:
        found = [patch for patch in candidates[name] if id(patch) in detailed]
        if len(found) < count:
            raise GmmexError(f"Only {len(found)} objects show '{name}' in enough detail for a new part, not {count}.")
        chosen += found[:count]
    return chosen
