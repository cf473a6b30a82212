"""Estimating the projection of the network's features."""

from collections.abc import Sequence

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.network import shared_network
from gmmex_core.features.pretrained.patch_maps import base_shape, network_input
from gmmex_core.features.pretrained.projection import Projection
from gmmex_core.runtime.parallel import thread_map


def estimate_projection(photos: Sequence[Photo]) -> Projection:
    """Estimate it from a random crop of each photograph, so that their composition does not count."""

    def describe(index: int) -> np.ndarray:
        photo, random = photos[index], np.random.default_rng(index)
        share = random.uniform(0.35, 0.9)
        x, y = random.uniform(0, 1 - share, 2) * (photo.width, photo.height)
        image = network_input(
            photo.raster(), (x, y, x + share * photo.width, y + share * photo.height), *base_shape(photo)
        )
        return shared_network().patch_features(image[:, :: random.choice([1, -1])])

    return Projection.estimate(list(thread_map(describe, range(len(photos)))))
