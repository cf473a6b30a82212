"""A project's images as the engine's `Photo` objects."""

from collections.abc import Iterable

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.cache import ImageCache, feature_cache
from gmmex.workflows.dataset.pixels import source_of
from gmmex_core.features.photo import Photo


def photos_of(project: Project, images: Iterable[ImageInfo]) -> list[Photo]:
    """Return a `Photo` for each image. It decodes its pixels when asked, and keeps its features in the disk cache."""
    disk, index = feature_cache(), feature_cache("index")
    return [
        Photo(image.width, image.height, source_of(project, image), ImageCache(disk, image.digest, index), image.name)
        for image in images
    ]
