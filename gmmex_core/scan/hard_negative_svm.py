"""Linear SVMs on windows, with negatives mined from whole images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Shape
from gmmex_core.geometry.iou import best_ious
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import features_at, finest_scale_index
from gmmex_core.scan.tiled_scan import TiledScan, hits_by_filter

_C = 0.01
_POSITIVE_WEIGHT = 50  # shared among the positives, though each has at least 2
_OVERLAP = 0.3
_HARD = -0.99  # a negative that scores above this is inside the margin, by more than the solver's tolerance
_SLACK = -1.05  # and one below this is dropped from the working set
_FEW = 0.05  # mining ends when a pass finds fewer new negatives than this share of the working set
_PASSES = 4
_PER_IMAGE, _PER_STEP = 24, 600  # new negatives


@dataclass(frozen=True)
class SvmTarget:
    """What one SVM is to find."""

    positives: np.ndarray  # (N, d)
    extent: tuple[float, float]
    cell: float  # in pixels
    home: int  # the image in which it has that size
    avoided: Callable[[int], np.ndarray | None]  # an image's boxes that a negative may not overlap; None for all of it


class HardNegativeSvm:
    """One SVM, with its working set of negatives. A window's score is wᵀx − offset."""

    def __init__(self, positives: np.ndarray, mean: np.ndarray) -> None:
        self._features, self._keys = positives, np.full(len(positives), -1)
        self.weights = positives.mean(axis=0) - mean  # until there are negatives, any window is hard
        self.offset, self.found = -np.inf, 0

    @property
    def settled(self) -> bool:
        return self.found <= _FEW * len(self._keys)

    def learn(self, keys: np.ndarray, scores: np.ndarray, features: np.ndarray) -> None:
        new = np.flatnonzero(~np.isin(keys, self._keys))
        self.found += len(new)
        if not len(new):
            return
        new = new[np.argsort(-scores[new], kind="stable")[:_PER_STEP]]
        x, keys = np.concatenate([self._features, features[new]]), np.concatenate([self._keys, keys[new]])
        self.weights, self.offset = _solve(x, keys < 0)
        kept = (x @ self.weights - self.offset > _SLACK) | (keys < 0)
        self._features, self._keys = x[kept], keys[kept]

    def on(self, positives: np.ndarray) -> np.ndarray:
        """The weights with only the positives of this mask, against the same negatives. With none, they are zero."""
        if positives.all() or not positives.any():
            return self.weights * positives.any()
        kept = np.concatenate([positives, np.ones(len(self._keys) - len(positives), bool)])
        return _solve(self._features[kept], self._keys[kept] < 0)[0]


def _solve(x: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, float]:
    from sklearn.svm import SVC  # slow to import

    svm = SVC(C=_C, kernel="precomputed", class_weight={1: max(2, _POSITIVE_WEIGHT / positive.sum())}, tol=1e-3)
    svm.fit((x @ x.T).astype(np.float64), positive.astype(int))
    return (svm.dual_coef_[0] @ x[svm.support_]).astype(np.float32), -svm.intercept_[0]


def _window_keys(image: int, tile: int, hits: np.ndarray) -> np.ndarray:
    """Return a number for each hit that tells its window from all others, so that none is added twice."""
    level = (image << 9 | tile % 512) << 6 | hits["level"]
    return 2 * (level << 28 | hits["row"] << 14 | hits["column"]) + hits["mirrored"]


def mined_svms(
    feature_map: FeatureMap,
    shape: Shape,
    mean: np.ndarray,
    targets: Sequence[SvmTarget],
    photos: Sequence[Photo],
    allowed: Sequence[int],
    seed: int,
    progress: Progress,
) -> list[HardNegativeSvm]:
    """Negatives come from the `allowed` images."""
    images = np.random.default_rng(seed).permutation(len(photos))
    images = images[np.isin(images, allowed)].tolist()
    svms = [HardNegativeSvm(each.positives, mean) for each in targets]

    def mine(batch: Sequence[int], active: list[int]) -> None:
        weights = np.array([svms[part].weights for part in active]).reshape(len(active), *shape, -1)
        started = np.isfinite([svms[part].offset for part in active])
        offsets = np.where(started, [svms[part].offset for part in active], -1e6)
        bank = FilterBank(feature_map, list(weights), offsets, np.array([targets[part].extent for part in active]))
        cells, sizes = np.array([(targets[part].cell, photos[targets[part].home].size) for part in active]).T

        def search(image: int) -> list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
            photo, found = photos[image], []
            finest = np.maximum(0, finest_scale_index(feature_map, cells, sizes, photo.size))
            for tile, (pyramid, every) in enumerate(TiledScan(bank, finest, _PER_IMAGE, _HARD).tiles(photo)):
                for index, hits in hits_by_filter(every):
                    if (avoided := targets[active[index]].avoided(image)) is not None:
                        hits = hits[best_ious(hits["box"], np.nan_to_num(avoided))[1] <= _OVERLAP]
                        keys = _window_keys(image, tile, hits)
                        found.append((active[index], keys, hits["score"], features_at(pyramid, hits, shape)))
            return found

        fresh: dict[int, list[list[np.ndarray]]] = {}
        for found in thread_map(search, batch):
            progress.check()
            for part, *arrays in found:
                fresh.setdefault(part, []).append(arrays)
        list(thread_map(lambda part: svms[part].learn(*map(np.concatenate, zip(*fresh[part], strict=True))), fresh))

    active = list(range(len(targets)))
    for turn in range(_PASSES):
        for part in active:
            svms[part].found = 0
        done, size = 0, 8 if turn == 0 else 256
        while done < len(images):
            progress.report("Mining hard negatives", 1 - 0.5 ** (turn + done / len(images)))
            mine(images[done : done + size], active)
            done, size = done + size, min(2 * size, 256)
        active = [part for part in active if not svms[part].settled]
        if not active:
            break
    if not all(np.isfinite(svm.offset) for svm in svms):
        raise GmmexError("The SVM found no negatives: the images are too small, or all object.")
    return svms
