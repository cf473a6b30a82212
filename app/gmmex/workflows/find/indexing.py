"""Computing the network's features of a project's images ahead of a search."""

from collections.abc import Callable, Sequence

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.cache import feature_cache
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.features.pretrained.patch_maps import PATCHES, is_indexed, whole_map
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.runtime.parallel import CORES, thread_map


def index_images(project: Project, images: Sequence[ImageInfo], next_wanted: Callable[[int], int | None]) -> None:
    """Index the images that are not in the cache, as many as it can hold, and leave one core free.

    `next_wanted` is called before each few with how many are left. It may wait, or raise to end the work. It returns
    the id of the image to go on from, such as the one that the user is looking at.
    """
    images = images[: feature_cache("index").cap // (PATCHES * CHANNELS * 11 // 10)]
    places = {image.id: place for place, image in enumerate(images)}
    waiting = {place: photo for place, photo in enumerate(photos_of(project, images)) if not is_indexed(photo)}
    while waiting:
        start = places.get(next_wanted(len(waiting)) or 0, 0)
        batch = sorted(waiting, key=lambda place: (place - start) % len(images))[: max(1, CORES - 1)]
        list(thread_map(whole_map, [waiting.pop(place) for place in batch]))
