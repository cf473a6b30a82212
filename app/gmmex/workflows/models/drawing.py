"""Drawing filters' weights, features and responses as uint8 pictures, for the window and the report."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from gmmex_core.features.choice import HOG_ONLY

# From cold to hot. They grow steadily lighter, so their order shows without colour vision.
_HEAT = np.array([(20, 11, 52), (106, 23, 110), (188, 55, 84), (243, 120, 25), (246, 215, 70), (252, 255, 200)])
_COLOUR_BLUR = 0.6  # cells. Neighbouring cells' features are alike, so the finest pattern of the weights counts little


class WeightView(NamedTuple):
    """One of the two ways in which a filter's weights are drawn."""

    title: str
    meaning: str


_HOG_VIEWS = (
    WeightView("Positive weights", "Edges that raise the score"),
    WeightView("Negative weights", "Edges that lower the score"),
)
_OTHER_VIEWS = (
    WeightView("Layout", "Places of like colour look for like things"),
    WeightView("Emphasis", "Brighter places count for more in the score"),
)


def weight_views(features: str) -> tuple[WeightView, WeightView]:
    """Return what the two pictures of `draw_weights` show, for the feature map with this key."""
    return _HOG_VIEWS if features == HOG_ONLY else _OTHER_VIEWS


def draw_weights(features: str, weights: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw a filter (rows, columns, channels) in each of its `weight_views`, at most `side` pixels long."""
    cell = side // max(weights.shape[:2])
    if features == HOG_ONLY:
        from gmmex_core.features.hog.glyphs import glyphs  # these are slow to import

        positive, negative = ((255 * glyph).astype(np.uint8) for glyph in glyphs(weights, cell))
        return positive, negative
    from scipy.ndimage import gaussian_filter

    lengths = np.linalg.norm(weights, axis=2)
    emphasis = heat_colours(_enlarged(np.square(lengths / max(lengths.max(), 1e-12)), cell))
    return _false_colours(gaussian_filter(weights, (_COLOUR_BLUR, _COLOUR_BLUR, 0)), cell), emphasis


def draw_features(features: str, cells: np.ndarray, side: int) -> np.ndarray:
    """Draw a patch's features (rows, columns, channels): HOG as glyphs, and any others in false colours."""
    if features == HOG_ONLY:
        return draw_weights(features, cells, side)[0]
    return _false_colours(cells, side // max(cells.shape[:2]))


def heat_colours(heat: np.ndarray) -> np.ndarray:
    """Return uint8 RGB (..., 3) for values from 0, which is cold, to 1."""
    stops = np.linspace(0, 1, len(_HEAT))
    return np.stack([np.interp(heat, stops, channel) for channel in _HEAT.T], axis=-1).astype(np.uint8)


def draw_heat_map(picture: np.ndarray, heat: np.ndarray, side: int) -> np.ndarray:
    """Lay heat from 0 to 1 over a grey copy of a picture of the same size, and shrink that to at most `side` pixels."""
    from scipy.ndimage import maximum_filter

    grey = Image.fromarray(picture).convert("L")
    grey.thumbnail((side, side))
    widened = maximum_filter(heat, round(picture.shape[1] / grey.width))  # so that no small peak is averaged away
    heat = np.asarray(Image.fromarray(widened).resize(grey.size, Image.Resampling.NEAREST)).clip(0, 1)
    opacity = (0.45 + 0.35 * heat)[..., None]
    return ((1 - opacity) * np.asarray(grey)[..., None] + opacity * heat_colours(heat)).astype(np.uint8)


def _false_colours(cells: np.ndarray, cell: int) -> np.ndarray:
    """Draw the three principal components of some cells as red, green and blue, with `cell` pixels across each."""
    vectors = cells.reshape(-1, cells.shape[2])
    vectors = np.pad(vectors - vectors.mean(axis=0), ((0, 0), (0, 2)))  # there may be fewer than three channels
    coordinates = vectors @ np.linalg.svd(vectors, full_matrices=False).Vh[:3].T
    coordinates *= np.where((coordinates**3).sum(axis=0) < 0, -1, 1)  # an axis's sign is arbitrary
    shades = 0.5 + 0.5 * coordinates / max(np.quantile(np.abs(coordinates), 0.98), 1e-12)
    planes = [_enlarged(plane.reshape(cells.shape[:2]), cell) for plane in shades.T]
    return (255 * np.stack(planes, axis=-1).clip(0, 1)).astype(np.uint8)


def _enlarged(values: np.ndarray, factor: int) -> np.ndarray:
    size = values.shape[1] * factor, values.shape[0] * factor
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BICUBIC))
