"""Anderson acceleration of a batch of fixed-point iterations x → g(x), with a safeguard.

With one positive, or far from the peak of f, ADMM crawls along a few directions. The last few steps span
them, so the combination with the least residual jumps ahead. A jump that raises the residual is taken
back, and the next one is shorter.
"""

import numpy as np

_MEMORY = 3  # steps that are combined
_FIRST_JUMP_LIMIT, _MAX_JUMP_LIMIT = 50.0, 1000.0  # on a jump's length, as multiples of the residual's


class Anderson:
    """The history of `count` iterations on vectors of `size` numbers, one row each."""

    def __init__(self, count: int, size: int) -> None:
        # For each row, (g(x), residual, weighted residual): the last ones, and their last few changes.
        self._last = np.zeros((count, 3, size), np.float32)
        self._changes = np.zeros((count, 3, _MEMORY, size), np.float32)
        self._norms = np.full(count, np.inf)  # of the last residuals; infinite where there is none
        self._jumped = np.zeros(count, bool)
        self._jump_limits = np.full(count, _FIRST_JUMP_LIMIT)
        self._steps_taken = 0

    def keep(self, rows: np.ndarray) -> None:
        """Drop the iterations that are not in this mask."""
        if not rows.all():
            self._changes, self._last = self._changes[rows], self._last[rows]
            self._norms, self._jumped, self._jump_limits = (
                self._norms[rows],
                self._jumped[rows],
                self._jump_limits[rows],
            )

    def forget(self, rows: np.ndarray) -> None:
        """Clear the history of these rows, so that their next step is a plain one."""
        self._changes[rows], self._norms[rows], self._jumped[rows] = 0, np.inf, False

    def step(self, image: np.ndarray, residual: np.ndarray, weighted: np.ndarray) -> np.ndarray:
        """Return the next points (count, size), given g(x), g(x) − x, and that times the iteration's metric."""
        norms = np.abs(np.vecdot(residual, weighted), dtype=np.float64)
        has_history = np.isfinite(self._norms)
        worse = self._jumped & (norms > self._norms)
        current = np.stack([image, residual, weighted], axis=1)
        self._changes[has_history, :, self._steps_taken % _MEMORY] = (current - self._last)[has_history]
        self._jump_limits = np.where(worse, self._jump_limits / 4, np.minimum(2 * self._jump_limits, _MAX_JUMP_LIMIT))

        gram = (self._changes[:, 1] @ self._changes[:, 2].swapaxes(1, 2)).astype(np.float64)
        ridge = 1e-6 * (np.abs(gram).sum(axis=(1, 2)) + norms) + 1e-30
        gram += ridge[:, None, None] * np.eye(_MEMORY)
        coefficients = np.linalg.solve(gram, np.matvec(self._changes[:, 2], residual)[..., None])[..., 0]
        jump = np.vecmat(coefficients.astype(np.float32), self._changes[:, 0])
        allowed = self._jump_limits * np.sqrt(np.vecdot(residual, residual) / (np.vecdot(jump, jump) + 1e-30))
        points = image - jump * np.minimum(1, allowed, dtype=np.float32)[:, None]
        points[worse] = self._last[worse, 0]

        self._last, self._norms, self._jumped = current, norms, has_history
        self._steps_taken += 1
        self.forget(worse)
        return points
