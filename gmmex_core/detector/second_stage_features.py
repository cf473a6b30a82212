"""What a second stage knows about a hypothesis. Each kind gathers a compact record, and expands it to features."""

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

CONTEXT = 5  # features that every kind has, after its own
_SAME_PLACE = 0.5  # IoU


class SecondStageFeatures(Protocol):
    @property
    def length(self) -> int:
        """Of its own features."""

    @property
    def record(self) -> np.dtype: ...

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """A record for each hypothesis. `hits` are all that the templates found."""

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        """Fill the start of each row of `out`."""

    def arrays(self) -> dict[str, np.ndarray]: ...


def context_of(photo: Photo, candidates: np.ndarray) -> np.ndarray:
    """The template's verdict, the prior in it, and whether the box meets a side, the top or the bottom of the image.

    They are scaled up, so that an SVM's regulariser holds them back less than the evidence, of which there is more.
    """
    x0, y0, x1, y1 = (np.abs(candidates["box"] - photo.box) < 0.005 * photo.size).T
    columns = candidates["logit"], candidates["prior"], 3.0 * (x0 | x1), 3.0 * y0, 3.0 * y1
    return np.stack(columns, axis=1).astype(np.float32)


def features_of(extractor: SecondStageFeatures, records: np.ndarray, context: np.ndarray) -> np.ndarray:
    features = np.empty((len(records), extractor.length + CONTEXT), np.float32)
    extractor.expand(records, features)
    features[:, extractor.length :] = context
    return features


@dataclass(frozen=True, eq=False)
class PooledParts:
    """The paper's: every part's best score in each region of the box."""

    pooler: Pooler
    numbers: np.ndarray  # each part's index in the model, or -1 if it has left it

    @classmethod
    def read(cls, arrays: Arrays) -> "PooledParts":
        bank = FilterBank.read(arrays)
        pooler = Pooler(bank, checked(arrays, "cell", (len(bank),), 1e-4, 1e3))
        return cls(pooler, checked(arrays, "number", (len(bank),), -1).astype(int))

    def arrays(self) -> dict[str, np.ndarray]:
        return self.pooler.parts.arrays() | {"cell": self.pooler.cells, "number": self.numbers}

    @property
    def length(self) -> int:
        return REGIONS * len(self.numbers)

    @property
    def record(self) -> np.dtype:
        return np.dtype((np.uint8, (GRID, GRID, 2, len(self.numbers))))

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        return self.pooler.pool(pyramid, candidates["box"])

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        pooled_features(records, 1.0, out)

    def antisymmetric_features(self, records: np.ndarray) -> np.ndarray:
        """Features that mirroring negates."""
        pooled_features(records, -1.0, out := np.empty((len(records), self.length), np.float32))
        return out


@dataclass(frozen=True, eq=False)
class TemplateSimilarities:
    """The slides': a window's dot products with the whitened exemplars and clusters of its own shape."""

    basis: FilterBank
    templates: FilterBank

    def arrays(self) -> dict[str, np.ndarray]:
        return self.basis.arrays()

    @property
    def length(self) -> int:
        return len(self.basis)

    @property
    def record(self) -> np.dtype:
        return np.dtype((np.float16, (self.length,)))

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        records = np.zeros(len(candidates), self.record)
        shapes = np.array([each.shape[:2] for each in self.templates.weights])[candidates["filter"]]
        for indices, filters in self.basis.groups:
            rows = np.flatnonzero((shapes == filters.shape).all(axis=1))
            windows = features_at(pyramid, candidates[rows], filters.shape)
            records[rows[:, None], indices] = windows @ filters.weights.reshape(len(indices), -1).T - filters.offsets
        return records

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        out[:, : self.length] = records


@dataclass(frozen=True)
class Cooccurrence:
    """How surely each template of an ensemble fires on the hypothesis's place."""

    length: int

    @property
    def record(self) -> np.dtype:
        return np.dtype((np.float16, (self.length,)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    def gather(self, pyramid: Pyramid, hits: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        records = np.zeros((len(candidates), self.length), np.float32)
        sureness = np.sqrt(expit(hits["logit"]))
        for first in range(0, len(candidates), 32):
            rows, near = np.nonzero(box_iou(candidates["box"][first : first + 32, None], hits["box"]) > _SAME_PLACE)
            np.maximum.at(records, (first + rows, hits["filter"][near]), sureness[near])
        return (10 * records).astype(np.float16)

    def expand(self, records: np.ndarray, out: np.ndarray) -> None:
        out[:, : self.length] = records
