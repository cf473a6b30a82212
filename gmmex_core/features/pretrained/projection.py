"""Reducing the network's 384 channels to a whitened unit vector, free of where in the image the patch lies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

import gmmex_resources

CHANNELS = 160
FREQUENCIES = 4  # of the cosines, each way, in which a patch's position shows


@dataclass(frozen=True, eq=False)
class Projection:
    """Principal components of the network's features, about a mean that depends on the position in the image."""

    position_means: np.ndarray  # (_FREQUENCIES², 384): the coefficients of `_position_basis`
    axes: np.ndarray  # (384, CHANNELS), each divided by its standard deviation

    @staticmethod
    @cache
    def shipped() -> "Projection":
        """Return the projection that ships with gmmex."""
        with np.load(gmmex_resources.PROJECTION) as file:
            return Projection(file["position_means"].astype(np.float32), file["axes"].astype(np.float32))

    @classmethod
    def estimate(cls, maps: Sequence[np.ndarray]) -> "Projection":
        """Estimate it from the network's features (rows, columns, 384) of random crops."""
        basis = np.concatenate([_position_basis(*features.shape[:2]) for features in maps])
        patches = np.concatenate([features.reshape(-1, features.shape[2]) for features in maps])
        position_means = np.linalg.solve(basis.T @ basis, basis.T @ patches)
        patches -= basis @ position_means
        variances, axes = np.linalg.eigh(patches.T @ patches / len(patches))
        return cls(position_means, (axes[:, -CHANNELS:] / np.sqrt(variances[-CHANNELS:]))[:, ::-1])

    def apply(self, features: np.ndarray) -> np.ndarray:
        """Project features (rows, columns, 384). Each patch's vector is scaled to a mean square of one."""
        rows, columns, _ = features.shape
        vectors = (
            features.reshape(rows * columns, -1) - _position_basis(rows, columns) @ self.position_means
        ) @ self.axes
        vectors *= math.sqrt(CHANNELS) / np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors.reshape(rows, columns, CHANNELS)


def _position_basis(rows: int, columns: int) -> np.ndarray:
    """Return the lowest two-dimensional cosines at each patch: (rows · columns, _FREQUENCIES²)."""
    down, across = (
        np.cos(np.pi * np.outer((np.arange(count) + 0.5) / count, np.arange(FREQUENCIES))) for count in (rows, columns)
    )
    return np.kron(down, across).astype(np.float32)
