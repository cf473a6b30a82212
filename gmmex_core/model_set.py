"""Applying the models of several categories together, and a model to many images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gmmex_core.detections import CountedDetections, Detection
from gmmex_core.detector.competition import Competitor, Rivalry, winners
from gmmex_core.detector.detector import Detector, usual_top
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.errors import GmmexError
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

    def __post_init__(self) -> None:
        if not all(model.detector for model in self.models):
            raise GmmexError("A model that has no object detector cannot be one of a set.")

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
        least_scores = [model.least_score(top, min_score, precision) for model in self.models]
        photo = as_photo(image)
        found: list[Detection] = []
        counts: dict[str, int] = {}
        for model, least, (_, stages) in zip(self.models, least_scores, self.run(photo), strict=True):
            own = model.counted(photo, list(stages.values())[-1], top, least)
            found += own.detections
            counts[model.category] = counts.get(model.category, 0) + (own.counts or {})[model.category]
        found.sort(key=lambda detection: -detection.score)
        listed = found[: top or usual_top(np.array([detection.score for detection in found]))]
        return CountedDetections(listed, counts, sum(counts.values()) > len(listed))

    def run(self, photo: Photo) -> list[tuple[np.ndarray, dict[str, StageDetections]]]:
        """Return what `Detector.run` gives for each category. The last stage holds what the competition leaves."""
        self._cache_pyramid(photo)
        runs = [detector.run(photo) for detector in self._detectors]
        last_stages = [stages.popitem() for _, stages in runs]
        kept = winners(
            [
                Competitor(detector.rivalry, detector.threshold, found.boxes, found.scores)
                for detector, (_, found) in zip(self._detectors, last_stages, strict=True)
            ]
        )
        for (_, stages), (name, found), is_kept in zip(runs, last_stages, kept, strict=True):
            stages[name] = StageDetections(found.boxes[is_kept], found.scores[is_kept], found.candidates[is_kept])
        return runs

    @property
    def _detectors(self) -> list[Detector]:
        return [model.detector for model in self.models if model.detector]

    def _cache_pyramid(self, photo: Photo) -> None:
        """If every detector scans the image whole, have the deepest pyramid cached once for them all."""
        tiles = [tile for detector in self._detectors for tile in detector.tiles(photo)]
        if tiles and len(tiles) == len(self.models):
            deepest = min(tile.depth for tile in tiles)
            next(photo.pyramids(self._detectors[0].feature_map, [(photo.box, deepest)]))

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
