"""How well a reconstruction correlates with the real pixels: the measure of the paper's Table 1."""

import numpy as np
from PIL import Image
from scipy import fft

from gmmex_core.features.raster import Raster, grey
from gmmex_core.geometry import boxes
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction

_MAX_SHIFT = 0.05  # of the box's width or height
_MAX_SIZE = 512  # pixels: a larger box is compared at this size


def maximum_correlation(reconstruction: Reconstruction, raster: Raster) -> float:
    """Return the best Pearson correlation with the box's own grey pixels, over small shifts of a reconstruction."""
    box, region, picture = reconstruction.box, reconstruction.region, reconstruction.picture
    extent = np.array(boxes.extent(box))
    size = np.maximum(np.rint(extent * min(1, _MAX_SIZE / boxes.size(box))), 1).astype(int)
    real = grey(raster.resample(box, *size.tolist()))
    shift = np.floor(np.minimum(_MAX_SHIFT * size, 0.9 * (box[0] - region[0]) * size / extent)).astype(int)
    zoom = np.divide(picture.shape[::-1], boxes.extent(region))
    low = np.subtract(box[:2], region[:2]) - shift * extent / size
    high = np.subtract(box[2:], region[:2]) + shift * extent / size
    with_margin = Image.fromarray(picture).resize(
        (size + 2 * shift).tolist(), Image.Resampling.BILINEAR, (*(low * zoom), *(high * zoom))
    )
    return float(correlations(np.asarray(with_margin, np.float64), real.astype(np.float64)).max())


def correlations(image: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Return the Pearson correlation of a patch with an image, at each place where it fits.

    scikit-image's `match_template` gives the same, but pads to nine times the area.

    >>> from skimage import data, feature
    >>> image, patch = data.camera()[:90, :120] / 1, data.camera()[200:280, 200:300] / 1
    >>> np.allclose(correlations(image, patch), feature.match_template(image, patch))
    True
    """
    rows, columns = patch.shape
    centred = patch - patch.mean()
    size = [fft.next_fast_len(side, real=True) for side in image.shape]
    products = fft.irfft2(fft.rfft2(image, size) * fft.rfft2(centred, size).conj(), size)

    def window_sums(values: np.ndarray) -> np.ndarray:
        down = np.cumulative_sum(values, axis=0, include_initial=True)
        across = np.cumulative_sum(down[rows:] - down[:-rows], axis=1, include_initial=True)
        return across[:, columns:] - across[:, :-columns]

    scales = np.sqrt(np.maximum(window_sums(image**2) - window_sums(image) ** 2 / patch.size, 0) * np.sum(centred**2))
    return products[: len(scales), : scales.shape[1]] / np.where(scales > 1e-9, scales, np.inf)
