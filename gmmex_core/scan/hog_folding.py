"""Folding HOG into what mirroring keeps and what it negates, so that a filter and its mirror are scanned together.

A filter w scores a window S + A, and its mirror image scores it S − A, where S and A each use half of the
numbers. So both responses together cost what one would.

A cell becomes 16 even numbers, the sums of channels that mirroring swaps, and 16 odd ones, their differences.
They are kept two to a word, in 16 planes. S takes the even numbers of a left and a right column added, and
the odd ones subtracted. A takes the reverse.
"""

import numpy as np

from gmmex_core.features.hog.descriptor import CHANNELS, MIRROR_ORDER

PLANES = 16  # the first half are even
_TWIN = MIRROR_ORDER
# The pairs of channels that mirroring swaps. One channel is paired with itself.
FIRST = np.flatnonzero(np.arange(CHANNELS) <= _TWIN)
SECOND = _TWIN[FIRST]
LARGEST = 4 * 255  # of the numbers that a weight multiplies


def fold_filters(filters: np.ndarray) -> np.ndarray:
    """Return filters (P, rows, columns, channels) as (P, steps, 2, 2): for S and A, the weights of a word's numbers.

    The steps run by row, column and plane: through pairs of columns in the even planes, then in the odd ones, and
    then through any middle column.
    """
    divisors = np.where(FIRST == SECOND, 4, 2)
    first, second = filters[..., FIRST] / divisors, filters[..., SECOND] / divisors
    even = (first + second).reshape(*filters.shape[:3], -1, 2)
    odd = (first - second).reshape(*filters.shape[:3], -1, 2)
    half = filters.shape[2] // 2
    left, right, middle = slice(half), slice(-1, -half - 1, -1), slice(half, -half or None)
    even_left, even_right = even[:, :, left], even[:, :, right]
    odd_left, odd_right = odd[:, :, left], odd[:, :, right]
    kinds = (
        ((even_left + even_right) / 2, (even_left - even_right) / 2),
        ((odd_left - odd_right) / 2, (odd_left + odd_right) / 2),
        (even[:, :, middle], odd[:, :, middle]),
    )
    return np.concatenate([np.stack(kind, axis=-2).reshape(len(filters), -1, 2, 2) for kind in kinds], axis=1)
