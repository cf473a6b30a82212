"""A small multilayer perceptron, as the box head and the ranker are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from gmmex_core.arrays import Arrays, checked

_DEPTH = 3


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Dense layers with a ReLU between them. Each is float32 (inputs + 1, outputs), with the bias in its last row."""

    layers: Sequence[np.ndarray]

    @staticmethod
    @cache
    def load(path: Path) -> "Perceptron":
        with np.load(path) as file:
            return Perceptron([file[name].astype(np.float32) for name in file.files])

    @classmethod
    def read(cls, arrays: Arrays) -> "Perceptron":
        """Make one from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        layers = [checked(arrays, str(depth), (-1, -1), -1e4, 1e4).astype(np.float32) for depth in range(_DEPTH)]
        if any(before.shape[1] + 1 != len(after) for before, after in pairwise(layers)):
            raise ValueError("a network's layers should fit each other")
        return cls(layers)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the layers as the arrays of a model file."""
        return {str(depth): layer.astype(np.float16) for depth, layer in enumerate(self.layers)}

    def save(self, path: Path) -> None:
        np.savez_compressed(path, *(layer.astype(np.float16) for layer in self.layers))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the outputs for each row of inputs."""
        values = inputs
        for depth, layer in enumerate(self.layers):
            values = (np.maximum(values, 0, out=values) if depth else values) @ layer[:-1]
            values += layer[-1]
        return values
