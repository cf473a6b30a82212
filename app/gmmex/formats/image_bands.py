"""Showing bands of any depth and number as 8-bit grey or RGB."""

import colorsys
from collections.abc import Iterable

import numpy as np
from PIL import Image

_CLIPPED_SHARE = 1e-4  # of the samples, at each end of the range
_LARGEST_MEASUREMENT = 1e38  # beyond it lie infinity and the largest floats, which programs use for "no data"
_CUSTOMARY_NO_DATA = (-32768, -32767, -9999)
_GREEN_AND_MAGENTA = [(0.0, 1.0, 0.0), (1.0, 0.0, 1.0)]


def stretch_contrast(samples: np.ndarray, no_data: float | None = None) -> np.ndarray:
    """Map the range that the samples use to uint8's 0 to 255, since deep samples rarely fill their type.

    The darkest and brightest 0.01% are clipped, so that one hot pixel does not darken the rest. Samples that are not
    measurements, such as NaN and the value `no_data`, take no part in the range and become 0.
    """
    measured = _measured(samples, no_data)
    values = samples.astype(np.result_type(samples.dtype, np.float32))
    known = values[measured]
    if not known.size:
        return np.zeros(samples.shape, np.uint8)
    low, high = np.quantile(known, (_CLIPPED_SHARE, 1 - _CLIPPED_SHARE), overwrite_input=True)
    if low == high:
        low, high = known.min(), known.max()
    values[~measured] = low
    np.clip(values, low, high, out=values)
    values -= values.dtype.type(low)
    if high > low:
        values /= high - low
    values *= 255
    return np.rint(values, out=values).astype(np.uint8)


def _measured(samples: np.ndarray, no_data: float | None) -> np.ndarray:
    """A mask of the samples that are measurements, and not marks for missing data."""
    measured = np.ones(samples.shape, bool)
    if samples.dtype.kind == "f":
        measured = np.abs(samples) < np.float64(_LARGEST_MEASUREMENT)
    if no_data is not None:
        with np.errstate(over="ignore"):  # the value may not fit the samples' type
            return np.asarray(measured & (samples != no_data))
    if samples.dtype.kind in "if" and measured.any():
        # Many files use a customary mark without declaring it. It is one if no other sample comes near it.
        lowest = float(samples[measured].min())
        if lowest in _CUSTOMARY_NO_DATA:
            others = measured & (samples != lowest)
            if (samples[others] > lowest / 2).all():
                return np.asarray(others)
    return measured


def blend_channels(channels: Iterable[np.ndarray], count: int) -> np.ndarray:
    """One picture from `count` uint8 (height, width) channels, in which every channel can be seen.

    One channel is grey, two are green and magenta, and three are red, green and blue. More get evenly spaced hues.
    """
    if count == 1:
        return next(iter(channels))
    if count == 3:
        return np.dstack(list(channels))
    colours = _GREEN_AND_MAGENTA
    if count > 3:
        colours = [colorsys.hsv_to_rgb(index / count, 1, 1) for index in range(count)]
    tints = np.array(colours, np.float32)
    tinted = (channel[..., None] * tint for channel, tint in zip(channels, tints, strict=True))
    blend = next(tinted)
    for layer in tinted:
        blend += layer
    blend *= 255 / max(float(blend.max()), 255)
    return np.rint(blend).astype(np.uint8)


def with_alpha(colour: np.ndarray, alpha: np.ndarray, opaque: float) -> Image.Image:
    """An RGBA image from uint8 grey or RGB pixels, and an alpha band that runs from 0 to `opaque`."""
    image = Image.fromarray(colour).convert("RGB")
    opacity = np.clip(np.nan_to_num(alpha.astype(np.float32)), 0, opaque) * (255 / opaque)
    image.putalpha(Image.fromarray(np.rint(opacity).astype(np.uint8)))
    return image
