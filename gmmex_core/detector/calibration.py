"""From a detector's scores to probabilities, and what each threshold gave on held-out boxes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gmmex_core.arrays import Arrays, checked
from gmmex_core.errors import GmmexError
from gmmex_core.limits import NO_FORECAST


@dataclass(frozen=True, eq=False)
class Calibration:
    """A sigmoid from a detector's scores to probabilities, with the precision-recall curve on held-out boxes."""

    sigmoid: np.ndarray  # the slope and the intercept
    curve: np.ndarray  # (points, 3): the probability, falling, and the precision and recall down to it
    measured: bool = True  # if not, the curve is only an estimate that sets the threshold, and forecasts nothing
    chosen_threshold: float | None = None

    @classmethod
    def read(cls, arrays: Arrays) -> "Calibration":
        """Make a calibration from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        measured = "curve_is_measured" not in arrays or bool(checked(arrays, "curve_is_measured", (), 0, 1))
        sigmoid, curve = checked(arrays, "sigmoid", (2,), -1e4, 1e4), checked(arrays, "curve", (-1, 3), 0, 1)
        threshold = float(checked(arrays, "threshold", (), 0, 1)) if "threshold" in arrays else None
        return cls(sigmoid, curve, measured, threshold)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the calibration as the arrays of a model file."""
        arrays = {"sigmoid": self.sigmoid, "curve": self.curve, "curve_is_measured": np.array(int(self.measured))}
        return arrays | ({} if self.chosen_threshold is None else {"threshold": np.array(self.chosen_threshold)})

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return the probability that a detection with each of these scores is a true positive."""
        return expit(self.sigmoid[0] * scores + self.sigmoid[1])

    @property
    def threshold(self) -> float:
        """The default threshold on the probability: the chosen one, or else half of the best F1 on the curve.

        If the probabilities are true, the latter is the threshold at which F1 is highest.
        """
        if self.chosen_threshold is not None:
            return self.chosen_threshold
        _, precision, recall = self.curve.T
        return round(max(0.05, float(np.max(precision * recall / np.maximum(precision + recall, 1e-9)))), 2)

    def _check_measured(self) -> None:
        if not self.measured:
            raise GmmexError(NO_FORECAST)

    def expected(self, threshold: float) -> tuple[float, float]:
        """Return the precision and the recall that a threshold gave on held-out boxes."""
        self._check_measured()
        passed = self.curve[self.curve[:, 0] >= threshold]
        return (float(passed[-1, 1]), float(passed[-1, 2])) if len(passed) else (float(self.curve[0, 1]), 0.0)

    def threshold_for(self, precision: float, category: str = "") -> float:
        """Return the lowest threshold that reached this precision. `category` is only for the error's message."""
        self._check_measured()
        if not 0 < precision <= 1:
            raise GmmexError(f"A precision must be above 0 and at most 1, such as 0.9, not {precision:g}.")
        if not len(reached := np.flatnonzero(self.curve[:, 1] >= precision)):
            subject = f" for '{category}'" if category else ""
            raise GmmexError(f"The best precision{subject} on held-out boxes was {self.curve[:, 1].max():.2f}.")
        return float(self.curve[reached[-1], 0])
