"""The second stage: a linear SVM on the evidence, and for pooled parts, a regression that moves the box."""

from dataclasses import dataclass

import numpy as np

from gmmex_core.arrays import Arrays, checked, prefixed, under
from gmmex_core.detector.second_stage_features import (
    CONTEXT,
    Cooccurrence,
    PooledParts,
    SecondStageFeatures,
    TemplateSimilarities,
    context_of,
    features_of,
)
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.scan.filter_bank import FilterBank

_CHUNK = 1024  # hypotheses whose evidence is held at once
_BAND = 12  # the height of a band of hypotheses that are judged together, in their own size
_LARGEST_DELTA = 0.7


def box_deltas(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The shift of the centre in x and y, as shares of the box, and the logarithms of the growth each way."""
    sides = boxes[:, 2:] - boxes[:, :2]
    shifts = (targets[:, :2] + targets[:, 2:] - boxes[:, :2] - boxes[:, 2:]) / 2 / sides
    return np.hstack([shifts, np.log((targets[:, 2:] - targets[:, :2]) / sides)])


def apply_deltas(boxes: np.ndarray, moves: np.ndarray, photo: Photo) -> np.ndarray:
    """The reverse of `box_deltas`, cut to the image."""
    moves, sides = np.clip(moves, -_LARGEST_DELTA, _LARGEST_DELTA), boxes[:, 2:] - boxes[:, :2]
    centres = np.clip(boxes[:, :2] + (0.5 + moves[:, :2]) * sides, 0, photo.box[2:])
    halves = sides * np.exp(moves[:, 2:]) / 2
    return np.clip(np.hstack([centres - halves, centres + halves]), 0, photo.box[2:] * 2)


@dataclass(frozen=True, eq=False)
class Rescorer:
    extractor: SecondStageFeatures
    mean: np.ndarray  # of the features of hypotheses that are wrong
    weights: np.ndarray  # (features + 1,), with the bias last
    moves: np.ndarray | None = None  # (4, features + 1), likewise. The first row is for the sideways features

    @classmethod
    def read(cls, arrays: Arrays, kind: str, templates: FilterBank) -> "Rescorer":
        own = under("evidence_", arrays)
        extractor: SecondStageFeatures = Cooccurrence(len(templates))
        if kind != "cooccurrence":
            extractor = (
                PooledParts.read(own) if kind == "parts" else TemplateSimilarities(FilterBank.read(own), templates)
            )
        length = extractor.length + CONTEXT

        def floats(name: str, *shape: int) -> np.ndarray:
            return checked(arrays, name, shape, -1e4, 1e4).astype(np.float32)

        moves = floats("moves", 4, length + 1) if kind == "parts" else None
        return cls(extractor, floats("svm_mean", length), floats("svm", length + 1), moves)

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"svm_mean": self.mean, "svm": self.weights} | ({} if self.moves is None else {"moves": self.moves})
        return own | prefixed("evidence_", self.extractor.arrays())

    def judge(self, records: np.ndarray, context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each hypothesis's score, and its move."""
        features, moves = features_of(self.extractor, records, context), np.zeros((len(records), 4))
        if self.moves is not None and isinstance(self.extractor, PooledParts):
            moves[:, 0] = self.extractor.antisymmetric_features(records) @ self.moves[0, : self.extractor.length]
            moves[:, 1:] = features @ self.moves[1:, :-1].T + self.moves[1:, -1]
        return features @ self.weights[:-1] + self.weights[-1], moves

    def rescore(
        self, photo: Photo, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `judge`, in bounded memory. Hypotheses of one size and place share responses, so they go together."""
        scores, moves = np.zeros(len(candidates)), np.zeros((len(candidates), 4))
        octaves, (x, y) = np.log2(box_sizes(candidates["box"])).round(), candidates["box"][:, :2].T
        order = np.lexsort((x, y // (_BAND * 2**octaves), octaves))
        for first in range(0, len(order), _CHUNK):
            rows = order[first : first + _CHUNK]
            records = self.extractor.gather(pyramid, hits, candidates[rows])
            scores[rows], moves[rows] = self.judge(records, context_of(photo, candidates[rows]))
        return scores, moves
