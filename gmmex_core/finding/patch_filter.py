"""The linear filter on the network's patches that a search's examples give.

This is the whitened exemplar filter again, on single patches. It minimises the squared error of three targets over the
patches in and round the examples, plus its mean squared response to the background, which needs only the background's
mean and covariance. The targets are "inside the box", "near its centre" and "how far down it".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gmmex_core.features.pretrained.patch_maps import QUANTUM, ZERO, PatchMap
from gmmex_core.features.pretrained.pooling import box_means, coverage, integral_image, scaled
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.geometry.boxes import Box
from gmmex_core.runtime.compiled import kernel
from gmmex_core.whitening.whitener import Whitener

TARGETS = 3
RESPONSES = (
    TARGETS + 1
)  # the last is a plain likeness to the examples, which does not discount what the collection is full of
# Weights of the channels that partly undo the whitening. The first ones tell whole objects apart, and later ones parts.
EMPHASIS = (1 / (1 + np.arange(CHANNELS) / 12)).astype(np.float32)
POOLED_SHARE = 0.8  # of a box's side, over which its features are averaged

_GENERIC_PATCHES = 10_000  # what the generic statistics, a mean of zero and no correlation, are worth
_RIDGE = 0.5
_SURROUND = 0.3  # of a box's size, and at least a patch and a half
_SURROUND_WEIGHT, _REJECTED_WEIGHT, _BACKGROUND_WEIGHT = 0.5, 0.5, 1.5  # against 1 for all the positives
_COSINE_RIDGE = 0.5
_PEAK_PATCHES = 6


@dataclass(frozen=True, eq=False)
class PatchStatistics:
    """The mean and covariance of a collection's patches."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, maps: Sequence[PatchMap]) -> "PatchStatistics":
        """Estimate them from some maps, shrunk toward the generic ones."""
        flat = [patch_map.stored.reshape(-1, CHANNELS) for patch_map in maps]
        stored = np.concatenate([patches[:: 1 + len(patches) // 500] for patches in flat])
        patches = PatchMap(stored[None], (0, 0, 1, 1)).vectors[0]
        count = len(patches) + _GENERIC_PATCHES
        mean = patches.sum(axis=0) / count
        moments = (patches.T @ patches + _GENERIC_PATCHES * np.eye(CHANNELS, dtype=np.float32)) / count
        return cls(mean, moments - np.outer(mean, mean))

    @cached_property
    def _whitening(self) -> np.ndarray:
        return Whitener(self.mean, self.covariance, _COSINE_RIDGE).whiten(np.eye(CHANNELS, dtype=np.float32))

    def directions(self, pooled: np.ndarray) -> np.ndarray:
        """Whiten pooled features (n, CHANNELS) and scale each to unit length, so that dot products are cosines."""
        return unit_rows((pooled - self.mean) @ self._whitening)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Return vectors (..., d) scaled to unit length."""
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[..., None] + 1e-9)


def likeness_filters(pooled: np.ndarray) -> np.ndarray:
    """Return filters (..., CHANNELS) whose response is 1 to these pooled features, and about 0 to unrelated ones."""
    emphasised = unit_rows(pooled) * EMPHASIS
    return emphasised / (np.vecdot(emphasised, unit_rows(pooled))[..., None] * np.float32(CHANNELS**0.5) + 1e-9)


@dataclass(frozen=True, eq=False)
class ExamplePatches:
    """What one box contributes to the filter. Each patch's vector has a 1 appended, for the bias."""

    inside: np.ndarray  # the weighted mean of xxᵀ in the box
    surround: np.ndarray  # and round it
    targets: np.ndarray  # the weighted mean of x times each target: (CHANNELS + 1, TARGETS)
    pooled: np.ndarray  # the mean vector in the box

    @classmethod
    def of(cls, patch_map: PatchMap, box: Box) -> "ExamplePatches":
        rows, columns, _ = patch_map.stored.shape
        in_patches = patch_map.in_patches(np.array([box]))
        x0, y0, x1, y1 = in_patches[0]
        margin = max(1.5, _SURROUND * np.sqrt((x1 - x0) * (y1 - y0)))
        near = np.outer(coverage(y0 - margin, y1 + margin, rows), coverage(x0 - margin, x1 + margin, columns))
        y, x = np.nonzero(near)
        covered = coverage(y0, y1, rows)[y] * coverage(x0, x1, columns)[x]
        across, down = (
            ((x + 0.5 - (x0 + x1) / 2) / (x1 - x0)).clip(-0.5, 0.5),
            ((y + 0.5 - (y0 + y1) / 2) / (y1 - y0)).clip(-0.5, 0.5),
        )
        centrality = np.exp(-6 * (across**2 + down**2))
        inside, surround = covered * (0.25 + centrality), near[y, x] * (1 - covered) ** 4
        inside, surround = (
            (inside / (inside.sum() + 1e-9)).astype(np.float32),
            (surround / max(surround.sum(), 1)).astype(np.float32),
        )
        patches = np.column_stack([patch_map.vectors[y, x], np.ones(len(y), np.float32)])
        targets = np.column_stack([np.ones(len(y)), 2 * centrality, 3 * down]).astype(np.float32)
        weighted = patches.T * inside
        (pooled,) = box_means(integral_image(patch_map.vectors), scaled(in_patches, POOLED_SHARE))
        return cls(weighted @ patches, (patches.T * surround) @ patches, weighted @ targets, pooled)


@dataclass(frozen=True, eq=False)
class PatchFilter:
    """Gives each patch its responses. Those to the targets are in the first one's background standard deviations."""

    weights: np.ndarray  # (CHANNELS, RESPONSES)
    offsets: np.ndarray  # (RESPONSES,): the background's mean responses

    @classmethod
    def fit(
        cls,
        statistics: PatchStatistics,
        positives: Sequence[ExamplePatches],
        shares: np.ndarray,
        rejected: Sequence[ExamplePatches],
    ) -> "PatchFilter":
        """Fit it to positives that count for these shares of a sure one, and to rejected boxes."""
        mean = np.append(statistics.mean, 1)
        moments = np.outer(mean, mean)
        moments[:-1, :-1] += statistics.covariance + _RIDGE * np.eye(CHANNELS)
        moments *= _BACKGROUND_WEIGHT
        targets = np.zeros((CHANNELS + 1, TARGETS))
        for example, share in zip(positives, (shares / shares.sum()).tolist(), strict=True):
            moments += share * (example.inside + _SURROUND_WEIGHT * example.surround)
            targets += share * example.targets
        for example in rejected:
            moments += _REJECTED_WEIGHT / (len(rejected) + 2) * example.inside
        weights = np.linalg.solve(moments, targets)[:-1]
        weights /= np.sqrt(weights[:, 0] @ statistics.covariance @ weights[:, 0]) + 1e-9
        likeness = likeness_filters(shares @ unit_rows(np.array([example.pooled for example in positives])))
        offsets = np.append(statistics.mean @ weights, 0)
        return cls(np.column_stack([weights, likeness]).astype(np.float32), offsets.astype(np.float32))

    def responses(self, patch_map: PatchMap) -> np.ndarray:
        """Return float32 (rows, columns, RESPONSES)."""
        rows, columns, _ = patch_map.stored.shape
        return (patch_map.vectors.reshape(-1, CHANNELS) @ self.weights - self.offsets).reshape(rows, columns, -1)

    def peak_response(self, patch_map: PatchMap) -> float:
        """Return the mean of the few highest responses to the first target, straight from the stored bytes."""
        patches = patch_map.stored.reshape(-1, CHANNELS)
        return QUANTUM * _mean_of_highest(patches, self.weights[:, 0].copy()) - float(self.offsets[0])


@kernel
def _mean_of_highest(patches: np.ndarray, weights: np.ndarray) -> float:
    highest = np.full(_PEAK_PATCHES, -1e30, np.float32)
    lowest = 0
    for index in range(len(patches)):
        total = np.float32(0)
        for channel in range(CHANNELS):
            total += np.float32(patches[index, channel]) * weights[channel]
        if total > highest[lowest]:
            highest[lowest] = total
            lowest = int(highest.argmin())
    return float(highest.mean() - ZERO * weights.sum())
