"""Training a perceptron by Adam."""

from collections.abc import Callable, Sequence

import numpy as np

from gmmex_core.finding.perceptron import Perceptron

# Given the rows of a batch and their outputs, the gradient of the loss by those outputs.
LossGradient = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BATCH = 512


def fit_perceptron(
    inputs: np.ndarray,
    widths: Sequence[int],
    loss_gradient: LossGradient,
    *,
    epochs: int,
    decay: float,
    noise: float = 0.0,
) -> Perceptron:
    """Fit layers of these widths. `decay` is AdamW's, and `noise` is added to the standardised inputs."""
    random = np.random.default_rng(0)
    sample = inputs[:: 1 + len(inputs) // 50_000].astype(np.float32)
    mean, deviation = sample.mean(axis=0), sample.std(axis=0) + 0.02
    sizes = [inputs.shape[1], *widths]
    layers = [
        np.vstack([random.normal(0, np.sqrt(1 / rows), (rows, columns)), np.zeros(columns)]).astype(np.float32)
        for rows, columns in zip(sizes, widths, strict=False)
    ]
    momenta, squares = [0 * layer for layer in layers], [0 * layer for layer in layers]
    batches = [
        rows for _ in range(epochs) for rows in np.array_split(random.permutation(len(inputs)), len(inputs) // _BATCH)
    ]
    for step, rows in enumerate(batches, 1):
        values = [(inputs[rows].astype(np.float32) - mean) / deviation]
        if noise:
            values[0] += noise * random.standard_normal(values[0].shape, np.float32)
        for layer in layers[:-1]:
            values.append(np.maximum(values[-1] @ layer[:-1] + layer[-1], 0))
        gradient = (loss_gradient(rows, values[-1] @ layers[-1][:-1] + layers[-1][-1]) / len(rows)).astype(np.float32)
        rate = np.float32(2e-3 * min(1, step / 200) * (1 - step / len(batches)))
        for depth in reversed(range(len(layers))):
            change = np.vstack([values[depth].T @ gradient, gradient.sum(axis=0)])
            if depth:
                gradient = (gradient @ layers[depth][:-1].T) * (values[depth] > 0)
            momenta[depth] += 0.1 * (change - momenta[depth])
            squares[depth] += 0.01 * (change**2 - squares[depth])
            layers[depth][:-1] *= 1 - rate * decay
            layers[depth] -= rate * (momenta[depth] + 1e-20) / (np.sqrt(squares[depth] + 1e-20) + 1e-8)
    first = layers[0][:-1] / deviation[:, None]
    return Perceptron([np.vstack([first, layers[0][-1] - mean @ first]), *layers[1:]])
