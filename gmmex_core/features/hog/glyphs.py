"""HOG weights drawn as glyphs: in each cell, one stroke for each orientation, along the edge it responds to."""

from functools import cache

import numpy as np

from gmmex_core.features.hog.descriptor import SIGNED, UNSIGNED


@cache
def _strokes(size: int) -> np.ndarray:
    """Return (orientations, size, size): an antialiased line through a cell for each unsigned orientation."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    angles = np.radians(np.arange(UNSIGNED) * 180 / UNSIGNED)[:, None, None]
    across = np.abs(x * np.cos(angles) + y * np.sin(angles))
    return np.clip(size / 36 + 0.5 - across, 0, 1) * np.clip(0.47 * size - np.hypot(x, y), 0, 1)


def glyphs(weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw the positive and the negative weights of a filter (rows, columns, channels), as two pictures.

    They have `size` pixels across a cell, and share one scale from 0 to 1.
    """
    folded = weights[..., :UNSIGNED] + weights[..., UNSIGNED:SIGNED] + weights[..., SIGNED : SIGNED + UNSIGNED]
    folded = folded / max(np.quantile(np.abs(folded), 0.99), 1e-12)

    def draw(strengths: np.ndarray) -> np.ndarray:
        cells = (np.clip(strengths, 0, 1)[..., None, None] * _strokes(size)).max(axis=2)
        return cells.swapaxes(1, 2).reshape(len(weights) * size, -1)

    return draw(folded), draw(-folded)
