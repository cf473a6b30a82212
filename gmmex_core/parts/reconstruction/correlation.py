"""Table 1's measure of a reconstruction."""

import numpy as np
from PIL import Image
from scipy import fft

from gmmex_core.features.raster import Raster, grey
from gmmex_core.geometry import boxes
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction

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
    return float(correlations(np.asarray(wider, np.float64), truth.astype(np.float64)).max())


def correlations(image: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Pearson's, at each place where the patch fits. scikit-image's `match_template` pads to nine times the area.

    >>> from skimage import data, feature
    >>> image, patch = data.camera()[:90, :120] / 1, data.camera()[200:280, 200:300] / 1
    >>> np.allclose(correlations(image, patch), feature.match_template(image, patch))
    True
    """
    (rows, columns), centred = patch.shape, patch - patch.mean()
    size = [fft.next_fast_len(side, real=True) for side in image.shape]
    products = fft.irfft2(fft.rfft2(image, size) * fft.rfft2(centred, size).conj(), size)

    def window_sums(values: np.ndarray) -> np.ndarray:
        down = np.cumulative_sum(values, axis=0, include_initial=True)
        across = np.cumulative_sum(down[rows:] - down[:-rows], axis=1, include_initial=True)
        return across[:, columns:] - across[:, :-columns]

    scales = np.sqrt(np.maximum(window_sums(image**2) - window_sums(image) ** 2 / patch.size, 0) * np.sum(centred**2))
    return products[: len(scales), : scales.shape[1]] / np.where(scales > 1e-9, scales, np.inf)
