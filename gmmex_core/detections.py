"""What applying a model gives: detections, their counts, and what each part gave to one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import PlacedKeypoint


@dataclass(frozen=True)
class Detection:
    """An object that a detector found, or a match of one part.

    Attributes
    ----------
    box : (x0, y0, x1, y1)
        In pixels, cut to the image.
    score : float
        An object's is a probability. A match's is in background standard deviations.
    part : int or None
        A match's part, by its index in the model. None for an object.
    mirrored : bool
        Whether it was found by the mirror image of a filter.
    category : str
        The model's.
    keypoints : mapping of str to PlacedKeypoint
        An object's, if the model places them.
    candidate : ndarray or None
        The detector's own record of the window that an object came from, which `Model.explain` needs.
    """

    box: Box
    score: float
    part: int | None
    mirrored: bool
    category: str
    keypoints: Mapping[str, PlacedKeypoint] = field(default_factory=dict)
    candidate: np.ndarray | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class CountedDetections:
    """One image's detections, and how many reach the threshold, whether they are all listed or not.

    Attributes
    ----------
    detections : list of Detection
        Best first.
    counts : dict of str to int, or None
        By category. None for parts' matches, unless a minimum score was given.
    cut : bool
        Whether more reached the threshold than are listed.
    """

    detections: list[Detection]
    counts: dict[str, int] | None
    cut: bool


@dataclass(frozen=True)
class Contribution:
    """What one part gave to an object's score.

    Attributes
    ----------
    part : int
        Its index in the model.
    share : float
        In log-odds, beyond what it gives to an average candidate that is no object. It may be negative. A network
        stage then weighs the parts' total against its own evidence.
    box : (x0, y0, x1, y1)
        Its best window in the object, in pixels.
    mirrored : bool
        Whether that window matches the part's mirror image.
    """

    part: int
    share: float
    box: Box
    mirrored: bool
