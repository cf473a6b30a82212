"""Table 1's measure of a reconstruction."""

import numpy as np
from PIL import Image
from skimage import feature

from gmmex_core import boxes
from gmmex_core.features.raster import Raster, grey
from gmmex_core.reconstruction.query import Reconstruction

_SHIFT = 0.05  # of the box
_LARGEST = 512  # a larger box is compared at this size


def maximum_correlation(reconstruction: Reconstruction, raster: Raster) -> float:
    """The best Pearson correlation with the box's own grey pixels, over shifts of the reconstruction."""
    box, region, picture = reconstruction.box, reconstruction.region, reconstruction.picture
    extent = np.array(boxes.extent(box))
    size = np.maximum(np.rint(extent * min(1, _LARGEST / boxes.size(box))), 1).astype(int)
    truth = grey(raster.resample(box, *size.tolist()))
    slack = np.floor(np.minimum(_SHIFT * size, 0.9 * (box[0] - region[0]) * size / extent)).astype(int)
    zoom = np.divide(picture.shape[::-1], boxes.extent(region))
    low, high = (
        np.subtract(box[:2], region[:2]) - slack * extent / size,
        np.subtract(box[2:], region[:2]) + slack * extent / size,
    )
    wider = Image.fromarray(picture).resize(
        (size + 2 * slack).tolist(), Image.Resampling.BILINEAR, (*(low * zoom), *(high * zoom))
    )
    return float(feature.match_template(np.asarray(wider, np.float64), truth).max())
