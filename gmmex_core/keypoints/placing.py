"""Placing the keypoints of many objects, by the network's heat maps if the locator has them, or else by votes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.features.pretrained.patch_maps import whole_map
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import KeypointLocator, PlacedKeypoint
from gmmex_core.keypoints.looks import PooledLooks
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.parts.part_search import PartSearch
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress

WORTH_A_CLOSE_LOOK = 0.1  # a detection's probability


def place_in_objects(
    locator: KeypointLocator,
    search: Callable[[], PartSearch],
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    progress: Progress,
) -> Iterator[tuple[int, dict[str, PlacedKeypoint]]]:
    """Yield the index and the keypoints of each object, an image at a time.

    `search` gives the search for the parts that vote. It is called only if their votes are needed.
    """
    if (heat_maps := locator.heat_maps) is None:
        for index, hits in search().in_objects(photos, instances, progress, "Placing keypoints"):
            yield index, locator.place(hits, instances[index].box)
        return
    twins, by_image = locator.twins, indices_by_image(instances)

    def place(image: int) -> list[np.ndarray]:
        sampler = PRETRAINED_MAP.sampler(photos[image])
        return [heat_maps.place(sampler, instances[index].box, twins) for index in by_image[image]]

    for done, (indices, placed) in enumerate(zip(by_image.values(), distributed_map(place, by_image), strict=True)):
        progress.report("Placing keypoints", done / len(by_image))
        yield from zip(indices, map(locator.named, placed), strict=True)


def place_in_detections(
    locator: KeypointLocator,
    search: Callable[[], PartSearch],
    photo: Photo,
    found: Sequence[Box],
    probabilities: np.ndarray,
) -> list[dict[str, PlacedKeypoint]]:
    """Return the keypoints of detections that come best first. The network looks again at the best and the likely."""
    heat_maps = locator.heat_maps
    close = max(1, int(np.sum(probabilities >= WORTH_A_CLOSE_LOOK))) if heat_maps else len(found)
    by_index = dict(place_in_objects(locator, search, [photo], [Instance(0, box) for box in found[:close]], Progress()))
    keypoints = [by_index[index] for index in sorted(by_index)]
    if heat_maps and len(found) > close:
        pooled = PooledLooks(whole_map(photo))
        keypoints += [locator.named(heat_maps.place_roughly(pooled, box, locator.twins)) for box in found[close:]]
    return keypoints
