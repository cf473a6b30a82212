"""How alike whole images look: by the network's features where both are indexed, and otherwise by HOG and colour."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from gmmex.records import ImageInfo
from gmmex.store import images
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.features.hog.descriptor import hog
from gmmex_core.features.near_copies import miniature
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.patch_maps import is_indexed, whole_map
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

_SIDE = 80  # pixels that a thumbnail is resized to, which gives 8 × 8 cells of HOG
_MIN_INDEXED = 10  # images; the mean of fewer says too little about what is usual in the collection


class Appearance(NamedTuple):
    """What an image is compared by."""

    miniature: np.ndarray  # by which near-copies are recognised
    edges: np.ndarray  # the mean HOG in each quarter of its thumbnail
    colours: np.ndarray  # the square roots of a 4 × 4 × 4 histogram
    patches: np.ndarray | None  # the mean of the network's features, if they are in the cache


def appearances(project: Project, chosen: Sequence[ImageInfo], progress: Progress) -> list[Appearance]:
    """Describe images from their thumbnails and the index. No image is decoded, and the network is not run."""

    def describe(pair: tuple[ImageInfo, Photo]) -> Appearance:
        image, photo = pair
        with project.reading() as db:
            thumbnail = Image.open(io.BytesIO(images.thumbnail_bytes(db, image.digest)))
        pixels = np.asarray(thumbnail.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
        edges = hog(pixels).reshape(2, 4, 2, 4, -1).mean(axis=(1, 3)).ravel()
        colours = np.sqrt(np.bincount((pixels // 64 @ [16, 4, 1]).ravel(), minlength=64)) / _SIDE
        patches = whole_map(photo).vectors.mean(axis=(0, 1)) if is_indexed(photo) else None
        return Appearance(miniature(thumbnail), edges, colours, patches)

    described = []
    for appearance in thread_map(describe, zip(chosen, photos_of(project, chosen), strict=True)):
        described.append(appearance)
        progress.report("Comparing the images", len(described) / len(chosen))
    return described


def similarities(described: Sequence[Appearance]) -> np.ndarray:
    """Return how alike each two images are, from 0 for no more than usual in this collection, to 1."""
    matrix = (_cosines([image.edges for image in described]) + _cosines([image.colours for image in described])) / 2
    indexed = {place: image.patches for place, image in enumerate(described) if image.patches is not None}
    if len(indexed) >= min(_MIN_INDEXED, len(described)):
        matrix[np.ix_(list(indexed), list(indexed))] = _cosines(list(indexed.values()))
    np.fill_diagonal(matrix, 1)
    return np.clip(matrix, 0, 1) ** 2  # so that a faint likeness to many counts for little


def _cosines(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the cosine between each two vectors, once their mean is taken off."""
    centred = np.array(vectors, np.float32)
    centred -= centred.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
    return centred @ centred.T
