"""Applying the models of several categories together, and a model to many images."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logit

from gmmex_core.detections import CountedDetections, Detection
from gmmex_core.detector.candidates import MAX_CANDIDATES
from gmmex_core.detector.competition import Rivalry, beaten
from gmmex_core.detector.detector import usual_top
from gmmex_core.features.photo import Photo, as_photo
from gmmex_core.model import Model
from gmmex_core.runtime.parallel import thread_map


@dataclass(frozen=True)
class ModelSet:
    """Detectors for several categories, applied together. It is saved and loaded as a `Model` is.

    Parameters
    ----------
    models : tuple of Model
        Each must have a detector.

    Examples
    --------
    >>> found = ModelSet((cups, plates)).detect(image)  # doctest: +SKIP
    """

    models: tuple[Model, ...]

    def detect(
        self,
        image: np.ndarray | Photo,
        top: int | None = None,
        min_score: float | None = None,
        *,
        precision: float | None = None,
    ) -> list[Detection]:
        """Find the objects of every category in an image.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        top, min_score, precision : optional
            As for `Model.detect`. `top` is for all the categories together. Without `min_score`, each has its own
            threshold.

        Returns
        -------
        list of Detection
            Best first.
        """
        return self.detect_and_count(image, top, min_score, precision=precision).detections

    def detect_and_count(
        self,
        image: np.ndarray | Photo,
        top: int | None = None,
        min_score: float | None = None,
        *,
        precision: float | None = None,
    ) -> CountedDetections:
        """Detect as `detect` does, and count each category's objects, however few are listed.

        Parameters
        ----------
        image : ndarray of uint8, shape (height, width, 3) or (height, width)
        top, min_score, precision : optional
            As for `detect`. `top` does not limit the counts.

        Returns
        -------
        CountedDetections
        """
        photo = as_photo(image)
        tiles = [tile for model in self.models if model.detector for tile in model.detector.tiles(photo)]
        if len(tiles) == len(self.models):
            # Every detector scans the image whole, so the deepest pyramid is cached once for them all.
            detector = self.models[0].detector
            assert detector is not None
            deepest = min(tile.depth for tile in tiles)
            next(photo.pyramids(detector.feature_map, [(photo.box, deepest)]))
        rivalries = {model.category: model.detector.rivalry if model.detector else Rivalry() for model in self.models}
        compete = any(rivalry.rivals for rivalry in rivalries.values())
        # A detection that is not listed could not take part in the competition.
        own_top = max(top, MAX_CANDIDATES) if top and top > 0 and compete else top
        results = [model.detect_and_count(photo, own_top, min_score, precision=precision) for model in self.models]
        found = [detection for result in results for detection in result.detections]
        # Each is measured against its own category's threshold, so the same one wins at any minimum score.
        thresholds = {model.category: model.detector.threshold for model in self.models if model.detector}
        found.sort(key=lambda one: logit(thresholds.get(one.category, 0.5)) - logit(one.score))
        categories = np.array([detection.category for detection in found], str)
        is_beaten = beaten(np.array([detection.box for detection in found]), categories, rivalries)
        kept = sorted((found[index] for index in np.flatnonzero(~is_beaten)), key=lambda detection: -detection.score)
        lost = Counter(categories[is_beaten].tolist())
        counts = {name: count - lost[name] for result in results for name, count in (result.counts or {}).items()}
        listed = kept[: top or usual_top(np.array([detection.score for detection in kept]))]
        return CountedDetections(listed, counts, sum(counts.values()) > len(listed))

    def competing(self) -> "ModelSet":
        """Return the set with every category competing with the others, so that one object gets one name.

        The categories of a project compete already, unless their labels often lie on the same objects.

        Examples
        --------
        >>> found = ModelSet((cups, mugs)).competing().detect(image)  # doctest: +SKIP
        """
        names = [model.category for model in self.models]

        def with_rivals(model: Model) -> Model:
            rivalry = Rivalry(model.category, tuple(name for name in names if name != model.category))
            return replace(model, detector=model.detector and replace(model.detector, rivalry=rivalry))

        return ModelSet(tuple(map(with_rivals, self.models)))


def detect_each(
    model: Model | ModelSet,
    images: Iterable[np.ndarray],
    *,
    top: int | None = None,
    min_score: float | None = None,
    precision: float | None = None,
) -> Iterator[list[Detection]]:
    """Apply a model's `detect` to many images, on every core.

    Parameters
    ----------
    model : Model or ModelSet
    images : iterable of ndarray of uint8, each (height, width, 3) or (height, width)
        Only a few are taken ahead, so it may be a generator of any length.
    top, min_score, precision : optional
        As for `Model.detect`, in each image.

    Returns
    -------
    iterator of list of Detection
        Each image's detections, in the order of the images.

    Examples
    --------
    >>> counts = [len(found) for found in detect_each(model, frames, min_score=0.5)]  # doctest: +SKIP
    """
    return thread_map(partial(model.detect, top=top, min_score=min_score, precision=precision), images)
