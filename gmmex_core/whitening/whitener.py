"""Whitening features by the background's covariance, and the LDA filter that this gives.

With the background's mean μ and covariance Σ = LLᵀ, a window x is whitened to L⁻¹(x − μ). The LDA filter of a mean
positive x̄ is Σ⁻¹(x̄ − μ). It needs no negatives of its own (Hariharan, Malik and Ramanan, ECCV 2012).
"""

from functools import cached_property

import numpy as np
import scipy.linalg


class Whitener:
    """The whitening of flattened windows of d numbers.

    Parameters
    ----------
    mean : ndarray, shape (d,)
    covariance : ndarray, shape (d, d)
    extra_ridge : float
        Added to the diagonal before it is inverted. Fewer examples and larger templates need more. Standard deviations
        are measured without it.
    """

    def __init__(self, mean: np.ndarray, covariance: np.ndarray, extra_ridge: float = 0.0) -> None:
        self.mean, self.covariance = mean, covariance
        self._factor = _cholesky(covariance + np.float32(extra_ridge) * np.eye(len(mean), dtype=np.float32))

    @cached_property
    def precision(self) -> np.ndarray:
        """Σ⁻¹, the inverse of the covariance with its extra ridge."""
        return _inverse_from_factor(self._factor)

    def whiten(self, deltas: np.ndarray) -> np.ndarray:
        """Return L⁻¹δ for each row δ = x − μ."""
        return scipy.linalg.solve_triangular(self._factor, deltas.T, lower=True, check_finite=False).T

    def filter_of(self, direction: np.ndarray) -> np.ndarray:
        """Return the filter that scores a window as this direction scores the whitened window."""
        return scipy.linalg.solve_triangular(self._factor, direction, lower=True, trans="T", check_finite=False)

    def lda(self, deltas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the LDA filter of each δ (..., d), divided by δ's Mahalanobis length, and those lengths."""
        flat = deltas.reshape(-1, deltas.shape[-1])
        filters = scipy.linalg.cho_solve((self._factor, True), flat.T, check_finite=False).T.reshape(deltas.shape)
        lengths = np.sqrt(np.maximum(np.vecdot(filters, deltas), 1e-6))
        return filters / lengths[..., None], lengths

    def standardised(self, weights: np.ndarray) -> np.ndarray:
        """Scale filters (..., d) so that they score in background standard deviations."""
        return (weights / np.maximum(deviations(weights, self.covariance), 1e-12)[..., None]).astype(np.float32)


def deviations(weights: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the standard deviation of each filter's (..., d) response to features with this covariance."""
    return np.sqrt(np.vecdot(weights @ covariance, weights))


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse of a positive definite matrix."""
    return _inverse_from_factor(_cholesky(matrix))


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    return scipy.linalg.cholesky(matrix.T, lower=True, check_finite=False)


def _inverse_from_factor(factor: np.ndarray) -> np.ndarray:
    lower, _ = scipy.linalg.get_lapack_funcs("potri", [factor])(factor, lower=True)
    full = lower.T + lower
    np.fill_diagonal(full, lower.diagonal())
    return np.ascontiguousarray(full)
