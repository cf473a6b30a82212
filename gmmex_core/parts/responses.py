"""A part's response over a whole image, for showing as a heat map."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo, as_photo
from gmmex_core.features.pyramid import BASE_CELL, LEVELS_PER_OCTAVE, Pyramid
from gmmex_core.features.sampler import Grid
from gmmex_core.features.tiles import ImageTile, tiles_of
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import bank_of
from gmmex_core.scan.correlate import correlate
from gmmex_core.scan.filters import Filters, finest_scale_index, window_fits

_SAMPLES = 2  # of the response, across the finest cell


def response_map(part: Part, image: np.ndarray | Photo) -> np.ndarray:
    """Score a part at every pixel of an image.

    Parameters
    ----------
    part : Part
        One of a model's `parts`.
    image : ndarray of uint8, shape (height, width, 3) or (height, width)

    Returns
    -------
    ndarray of float32, shape (height, width)
        The best score of a window that is centred on each pixel, in background standard deviations. The windows are
        those that `Model.matches` searches: of many sizes, and mirrored. A border on which none is centred has the
        map's lowest score.

    Raises
    ------
    GmmexError
        If the image is too small to hold the part.

    Examples
    --------
    >>> import gmmex_core as gm
    >>> from skimage import data
    >>> photo = data.astronaut()
    >>> face = gm.train([photo], [(0, (170, 70, 280, 180))]).parts[0]
    >>> scores = gm.response_map(face, photo)
    >>> bool(scores[125, 225] > 0.8 * scores.max())
    True
    """
    photo = as_photo(image)
    ((_, filters),) = bank_of([part]).groups
    finest = int(finest_scale_index(filters.feature_map, part.smallest_cell, part.image_size, photo.size))
    step = max(BASE_CELL * 2 ** (finest / LEVELS_PER_OCTAVE) / _SAMPLES, 1)
    xs, ys = (_sample_points(length, step) for length in (photo.width, photo.height))
    best = np.full((len(ys), len(xs)), -np.inf, np.float32)
    for tile, pyramid in photo.tile_pyramids(filters.feature_map, list(tiles_of(photo.width, photo.height, finest))):
        for centres, scores in _level_scores(filters, tile, pyramid):
            left, top, right, bottom = centres.box
            columns = slice(*np.searchsorted(xs, [max(left, tile.core[0]), min(right, tile.core[2])]))
            rows = slice(*np.searchsorted(ys, [max(top, tile.core[1]), min(bottom, tile.core[3])]))
            down = _interpolated(scores, (ys[rows] - top) / centres.cell - 0.5)
            both_ways = _interpolated(down.T, (xs[columns] - left) / centres.cell - 0.5).T
            np.maximum(best[rows, columns], both_ways, out=best[rows, columns])
    covered = np.isfinite(best)
    if not covered.any():
        raise GmmexError("The image is too small to hold this part.")
    best[~covered] = best[covered].min()
    return np.array(Image.fromarray(best).resize((photo.width, photo.height), Image.Resampling.BILINEAR))


def _sample_points(length: int, step: float) -> np.ndarray:
    """Return the middles of the equal intervals, at most `step` long, into which a length divides."""
    count = math.ceil(length / step)
    return (np.arange(count) + 0.5) * length / count


def _level_scores(filters: Filters, tile: ImageTile, pyramid: Pyramid) -> Iterator[tuple[Grid, np.ndarray]]:
    """Yield one filter's scores on each of a tile's levels, facing the better way, and the windows' centres."""
    height, width = filters.shape
    levels = pyramid.levels
    wanted = window_fits(levels, filters.shape) & (levels["scale_index"] <= tile.coarsest)
    for _, start, rows, columns, x, y, cell in levels[wanted].tolist():
        centres = Grid(
            x + (width - 1) / 2 * cell, y + (height - 1) / 2 * cell, cell, rows - height + 1, columns - width + 1
        )
        cells = pyramid.cells[start : start + rows * columns].reshape(rows, columns, -1)
        responses = np.empty((1, 2, centres.rows * centres.columns), np.float32)
        correlate(cells, (0, 0, centres.rows, centres.columns), filters.packed, 0, responses, 0)
        yield centres, responses[0].max(axis=0).reshape(centres.rows, -1) - np.float32(filters.offsets[0])


def _interpolated(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the rows of an array at fractional positions, by linear interpolation."""
    positions = positions.clip(0, len(values) - 1)
    below = positions.astype(int)
    share = (positions - below).astype(np.float32)[:, None]
    return (1 - share) * values[below] + share * values[np.minimum(below + 1, len(values) - 1)]
