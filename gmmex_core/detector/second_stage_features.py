"""The features on which the detector's second stage scores a candidate.

There are three kinds. Each gathers a compact record for a candidate, so that training can hold many, and expands
records to float32 features when they are needed.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit

from gmmex_core.arrays import Arrays, checked
from gmmex_core.detector.part_pooling import GRID, REGIONS, Pooler, pooled_features
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid
from gmmex_core.geometry.iou import box_iou
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import features_at

CONTEXT_LENGTH = 5  # features that every kind has, after its own
_COOCCURRENCE_IOU = 0.5  # above which a hit lies on a candidate


class SecondStageFeatures(Protocol):
    """An extractor of one kind of second-stage features."""

    @property
    def length(self) -> int:
        """The number of its features, without the context's."""

    @property
    def record_dtype(self) -> np.dtype:
        """The type of one candidate's record."""

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Return a record for each candidate. `hits` are all that the templates found."""

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        """Write each record's features into the first `length` columns of its row of `out`."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the extractor as the arrays of a model file."""


def context_features(photo: Photo, candidates: np.ndarray) -> np.ndarray:
    """Return the features (candidates, CONTEXT_LENGTH) that every kind of second stage has.

    They are the template's logit, the size prior, and whether the box meets a side, the top or the bottom of the image.
    The flags are scaled up, so that an SVM's regulariser holds them back less than the many other features.
    """
    at_left, at_top, at_right, at_bottom = (np.abs(candidates["box"] - photo.box) < 0.005 * photo.size).T
    edges = [np.where(flags, 3.0, 0.0) for flags in (at_left | at_right, at_top, at_bottom)]
    return np.stack([candidates["logit"], candidates["prior"], *edges], axis=1).astype(np.float32)


def candidate_features(extractor: SecondStageFeatures, records: np.ndarray, context: np.ndarray) -> np.ndarray:
    """Return float32 (candidates, features): the expanded records, and then the context."""
    features = np.empty((len(records), extractor.length + CONTEXT_LENGTH), np.float32)
    extractor.expand(records, features)
    features[:, extractor.length :] = context
    return features


@dataclass(frozen=True, eq=False)
class PooledParts:
    """The paper's second-stage features: every part's best score in each region of the box, facing either way."""

    pooler: Pooler
    numbers: np.ndarray  # each part's index in the model, or -1 if it has left it

    @classmethod
    def read(cls, arrays: Arrays) -> "PooledParts":
        """Make the extractor from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        bank = FilterBank.read(arrays)
        pooler = Pooler(bank, checked(arrays, "cell", (len(bank),), 1e-4, 1e3))
        return cls(pooler, checked(arrays, "number", (len(bank),), -1).astype(int))

    def arrays(self) -> dict[str, np.ndarray]:
        return self.pooler.parts.arrays() | {"cell": self.pooler.cells, "number": self.numbers}

    @property
    def length(self) -> int:
        return REGIONS * len(self.numbers)

    @property
    def record_dtype(self) -> np.dtype:
        return np.dtype((np.uint8, (GRID, GRID, 2, len(self.numbers))))

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return self.pooler.pool(pyramid, candidates["box"])

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        pooled_features(records, 1.0, out)

    def antisymmetric_features(self, records: np.ndarray) -> np.ndarray:
        """Return the features (candidates, length) that mirroring negates, which say which way an object faces."""
        features = np.empty((len(records), self.length), np.float32)
        pooled_features(records, -1.0, features)
        return features


@dataclass(frozen=True, eq=False)
class TemplateSimilarities:
    """The second-stage features of Hariharan et al.: a window's dot products with whitened exemplars or clusters.

    Only the filters of `basis` that have the shape of the candidate's own template respond. The rest give zero.
    """

    basis: FilterBank
    templates: FilterBank

    def arrays(self) -> dict[str, np.ndarray]:
        return self.basis.arrays()

    @property
    def length(self) -> int:
        return len(self.basis)

    @property
    def record_dtype(self) -> np.dtype:
        return np.dtype((np.float16, (self.length,)))

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        records = np.zeros(len(candidates), self.record_dtype)
        shapes = np.array([weights.shape[:2] for weights in self.templates.weights])[candidates["filter"]]
        for indices, filters in self.basis.groups:
            rows = np.flatnonzero((shapes == filters.shape).all(axis=1))
            windows = features_at(pyramid, candidates[rows], filters.shape)
            records[rows[:, None], indices] = windows @ filters.weights.reshape(len(indices), -1).T - filters.offsets
        return records

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        out[:, : self.length] = records


@dataclass(frozen=True)
class Cooccurrence:
    """Second-stage features for an ensemble: the strongest hit of each template on the candidate's box."""

    length: int  # the number of templates

    @property
    def record_dtype(self) -> np.dtype:
        return np.dtype((np.float16, (self.length,)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        records = np.zeros((len(candidates), self.length), np.float32)
        strengths = np.sqrt(expit(hits["logit"]))
        for first in range(0, len(candidates), 32):
            rows, hit_rows = np.nonzero(
                box_iou(candidates["box"][first : first + 32, None], hits["box"]) > _COOCCURRENCE_IOU
            )
            np.maximum.at(records, (first + rows, hits["filter"][hit_rows]), strengths[hit_rows])
        return (10 * records).astype(np.float16)

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        out[:, : self.length] = records
