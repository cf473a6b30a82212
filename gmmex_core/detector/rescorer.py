"""The detector's second stage: a linear SVM scores each candidate again, and a regressor may move its box."""

from dataclasses import dataclass

import numpy as np

from gmmex_core.arrays import Arrays, checked, prefixed, under
from gmmex_core.detector.box_regression import BoxRegressor
from gmmex_core.detector.second_stage_features import (
    CONTEXT_LENGTH,
    Cooccurrence,
    PooledParts,
    SecondStageFeatures,
    TemplateSimilarities,
    candidate_features,
    context_features,
)
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.scan.filter_bank import FilterBank

_CHUNK = 1024  # candidates whose features are held at once
_BAND = 12  # the height of a band of candidates that are scored together, in their own size
_EXTRACTOR_PREFIX = "evidence_"  # of its arrays in a model file


@dataclass(frozen=True, eq=False)
class Rescorer:
    """A linear SVM on the candidates' second-stage features. With pooled parts, it has a box regressor too."""

    extractor: SecondStageFeatures
    mean: np.ndarray  # (features,): of the candidates that hold no object
    weights: np.ndarray  # (features + 1,), with the bias last
    box_regressor: BoxRegressor | None = None

    @classmethod
    def read(cls, arrays: Arrays, kind: str, templates: FilterBank) -> "Rescorer":
        """Make a rescorer from a model file's arrays. `kind` is the `second_stage` of the detector's method."""
        extractor_arrays = under(_EXTRACTOR_PREFIX, arrays)
        extractor: SecondStageFeatures
        if kind == "parts":
            extractor = PooledParts.read(extractor_arrays)
        elif kind == "cooccurrence":
            extractor = Cooccurrence(len(templates))
        else:
            extractor = TemplateSimilarities(FilterBank.read(extractor_arrays), templates)
        length = extractor.length + CONTEXT_LENGTH

        def floats(name: str, *shape: int) -> np.ndarray:
            return checked(arrays, name, shape, -1e4, 1e4).astype(np.float32)

        box_regressor = BoxRegressor(floats("moves", 4, length + 1)) if kind == "parts" else None
        return cls(extractor, floats("svm_mean", length), floats("svm", length + 1), box_regressor)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the rescorer as the arrays of a model file."""
        arrays = {"svm_mean": self.mean, "svm": self.weights}
        if self.box_regressor:
            arrays["moves"] = self.box_regressor.weights
        return arrays | prefixed(_EXTRACTOR_PREFIX, self.extractor.arrays())

    def predict(self, records: np.ndarray, context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the SVM's scores (candidates,) and the box deltas (candidates, 4), which are zero with no regressor.

        `records` come from `extractor.gather`, and `context` from `context_features`.
        """
        features = candidate_features(self.extractor, records, context)
        if self.box_regressor and isinstance(self.extractor, PooledParts):
            deltas = self.box_regressor.predict(features, self.extractor.antisymmetric_features(records))
        else:
            deltas = np.zeros((len(records), 4))
        return features @ self.weights[:-1] + self.weights[-1], deltas

    def rescore(
        self, photo: Photo, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores and box deltas of one tile's candidates, working on a chunk of them at a time."""
        scores = np.zeros(len(candidates))
        deltas = np.zeros((len(candidates), 4))
        # Candidates of one size and place share the parts' responses, so they go into the same chunk.
        octaves = np.log2(box_sizes(candidates["box"])).round()
        x, y = candidates["box"][:, :2].T
        order = np.lexsort((x, y // (_BAND * 2**octaves), octaves))
        for first in range(0, len(order), _CHUNK):
            rows = order[first : first + _CHUNK]
            records = self.extractor.gather(pyramid, hits, candidates[rows])
            scores[rows], deltas[rows] = self.predict(records, context_features(photo, candidates[rows]))
        return scores, deltas
