"""Finding out whether a kind of thing lies at any angle, as it does from above or under a microscope.

One example's HOG template is tried at twelve angles on places that show other examples. If many of those match it
clearly, and better once it is rotated, then the thing has no upright.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.finding.examples import Example
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.geometry.iou import best_ious, box_sizes
from gmmex_core.runtime.progress import Progress

ANGLES = 12  # in a full turn
LEAST_ROTATED_SHARE = 0.12  # from which a thing counts as lying at any angle

_UPRIGHT = (0, 1, ANGLES - 1)  # the angles that are only a tilt
_CLEAR_SCORE, _CLEAR_GAIN = 5.0, 1.0  # standard deviations
_JITTER = ((0.2, 0.2, 1.05, 7), (-0.2, -0.2, 0.95, -7))  # fewer variations than a search has, for speed
_SAME_PLACE_IOU = 0.45
_MAX_WINDOWS = 200  # of each angle in an image
_PRIOR_PLACES = 2  # that count as upright, so that one lucky match decides nothing


def rotated_share(photos: Mapping[int, Photo], exemplar: Example, places: np.ndarray, progress: Progress) -> float:
    """Return the share of some places that are clearly most like the exemplar once it is rotated.

    `places` are FOUND, and each counts by its probability.
    """
    side = boxes.size(exemplar.box)
    square = replace(exemplar, box=boxes.around(*boxes.centre(exemplar.box), side, side))
    try:
        scanner = ExemplarFilter(HOG, photos, square, SearchRange(), ANGLES, _JITTER).make_scanner([], [], [], progress)
    except GmmexError:  # the square is blank, or mostly beyond the image
        return 0.0
    best = np.zeros((len(places), 2))  # each place's best score, rotated and upright
    for image in np.unique(places["image"]).tolist():
        progress.check()
        rows = np.flatnonzero(places["image"] == image)
        hits = scanner.hits(photos[image], _MAX_WINDOWS, _CLEAR_SCORE - _CLEAR_GAIN)
        nearest, ious = best_ious(hits["box"], _squares(places["box"][rows]))
        on_a_place = ious >= _SAME_PLACE_IOU
        is_upright = np.isin(hits["filter"][on_a_place], _UPRIGHT).astype(int)
        np.maximum.at(best, (rows[nearest[on_a_place]], is_upright), hits["score"][on_a_place])
    is_better_rotated = best[:, 0] >= np.maximum(_CLEAR_SCORE, best[:, 1] + _CLEAR_GAIN)
    return float(places["probability"] @ is_better_rotated / (places["probability"].sum() + _PRIOR_PLACES))


def _squares(found: np.ndarray) -> np.ndarray:
    """Return the square with each box's centre and area."""
    centres, halves = (found[:, :2] + found[:, 2:]) / 2, box_sizes(found)[:, None] / 2
    return np.hstack([centres - halves, centres + halves])
