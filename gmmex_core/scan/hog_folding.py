"""Features split into what mirroring keeps and what it negates.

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
FIRST = np.flatnonzero(np.arange(CHANNELS) <= _TWIN)  # one channel is its own twin
SECOND = _TWIN[FIRST]
LARGEST = 4 * 255  # of the numbers that a weight multiplies


def fold_filters(filters: np.ndarray) -> np.ndarray:
    """Filters (P, rows, columns, channels) as (P, steps, 2, 2): for S and for A, the weights of a word's two numbers.

    The steps run by row, column and plane: through pairs of columns in the even planes, then in the odd ones, and
    then through any middle column.
    """
    first, second = (filters[..., each] / np.where(FIRST == SECOND, 4, 2) for each in (FIRST, SECOND))
    even, odd = ((first + sign * second).reshape(*filters.shape[:3], -1, 2) for sign in (1, -1))
    half = filters.shape[2] // 2
    (even_left, odd_left), (even_right, odd_right) = (
        (even[:, :, side], odd[:, :, side]) for side in (slice(half), slice(-1, -half - 1, -1))
    )
    kinds = (
        ((even_left + even_right) / 2, (even_left - even_right) / 2),
        ((odd_left - odd_right) / 2, (odd_left + odd_right) / 2),
        (even[:, :, half : -half or None], odd[:, :, half : -half or None]),
    )
    return np.concatenate([np.stack(kind, axis=-2).reshape(len(filters), -1, 2, 2) for kind in kinds], axis=1)
