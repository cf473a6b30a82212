"""Box regression: moving a candidate's box onto its object, by a linear function of its pooled parts.

A box's deltas are (dx, dy, dw, dh), as in R-CNN: the shift of its centre as shares of its width and height, and the
logarithms of its growth each way. `training/box_regression.py` fits the weights.
"""

from dataclasses import dataclass

import numpy as np

from gmmex_core.features.photo import Photo

_MAX_DELTA = 0.7


def box_deltas(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the deltas (boxes, 4) that take each box to its target."""
    sides = boxes[:, 2:] - boxes[:, :2]
    shifts = (targets[:, :2] + targets[:, 2:] - boxes[:, :2] - boxes[:, 2:]) / 2 / sides
    return np.hstack([shifts, np.log((targets[:, 2:] - targets[:, :2]) / sides)])


def apply_deltas(boxes: np.ndarray, deltas: np.ndarray, photo: Photo) -> np.ndarray:
    """Return the boxes moved by their deltas and cut to the image. This is the inverse of `box_deltas`."""
    deltas = np.clip(deltas, -_MAX_DELTA, _MAX_DELTA)
    sides = boxes[:, 2:] - boxes[:, :2]
    centres = np.clip(boxes[:, :2] + (0.5 + deltas[:, :2]) * sides, 0, (photo.width, photo.height))
    half_sides = sides * np.exp(deltas[:, 2:]) / 2
    return photo.clip(np.hstack([centres - half_sides, centres + half_sides]))


@dataclass(frozen=True, eq=False)
class BoxRegressor:
    """A linear model for each of a box's four deltas.

    Mirroring an image negates dx and keeps the other three. So dx is predicted, with no bias, from features that
    mirroring negates, and the others from features that it keeps.
    """

    weights: np.ndarray  # (4, features + 1), with the bias last. The row for dx is padded with zeros

    def predict(self, symmetric: np.ndarray, antisymmetric: np.ndarray) -> np.ndarray:
        """Return the deltas (candidates, 4), given a row of each kind of features for each candidate."""
        deltas = np.zeros((len(symmetric), 4))
        deltas[:, 0] = antisymmetric @ self.weights[0, : antisymmetric.shape[1]]
        deltas[:, 1:] = symmetric @ self.weights[1:, :-1].T + self.weights[1:, -1]
        return deltas
