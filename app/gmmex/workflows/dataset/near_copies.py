"""Finding which of a project's images are near-copies of each other, from their thumbnails."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from gmmex.records import ImageInfo
from gmmex.store import images
from gmmex.store.project import Project
from gmmex_core.features import near_copies
from gmmex_core.runtime.parallel import thread_map

_BATCH = 200  # thumbnails that are read in one transaction


def scenes_of(project: Project, chosen: Sequence[ImageInfo]) -> dict[int, str]:
    """Return for each image's id a key that it shares with its copies and near-copies among the chosen."""
    groups = near_copies.near_copy_groups(_miniatures(project, chosen))
    return {image.id: chosen[first].digest for image, first in zip(chosen, groups, strict=True)}


def without_near_copies(
    project: Project, chosen: Sequence[ImageInfo], references: Sequence[ImageInfo]
) -> list[ImageInfo]:
    """Return the chosen images that are no copy or near-copy of any of the references."""
    digests = {image.digest for image in references}
    distinct = [image for image in chosen if image.digest not in digests]
    if not distinct:
        return []
    alike = near_copies.have_near_copies(_miniatures(project, distinct), _miniatures(project, references))
    return [image for image, is_near_copy in zip(distinct, alike, strict=True) if not is_near_copy]


def _miniatures(project: Project, chosen: Sequence[ImageInfo]) -> list[np.ndarray]:
    """Make the small pictures by which images are compared, from their thumbnails."""

    def read(first: int) -> list[np.ndarray]:
        with project.reading() as db:
            thumbnails = [images.thumbnail_bytes(db, image.digest) for image in chosen[first : first + _BATCH]]
        return [near_copies.miniature(Image.open(io.BytesIO(thumbnail))) for thumbnail in thumbnails]

    return [miniature for batch in thread_map(read, range(0, len(chosen), _BATCH)) for miniature in batch]
