"""HOG as a feature map."""

import numpy as np

import gmmex_resources
from gmmex_core.features.feature_map import LocalFeatureMap
from gmmex_core.features.hog.descriptor import CELL, CHANNELS, MIRROR_ORDER, hog_of_packed


class Hog(LocalFeatureMap):
    """Felzenszwalb's histograms of oriented gradients. They need no weights, so they always work offline."""

    key = "hog"
    channels = CHANNELS
    stride = CELL
    border = 1
    quantum = 1 / 360  # the features are below 0.71
    mirror_order = MIRROR_ORDER
    background_file = gmmex_resources.BACKGROUND

    def describe(self, packed: np.ndarray) -> np.ndarray:
        return hog_of_packed(packed)


HOG = Hog()
