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
_MAX_NEGATIVE_IOU = 0.3  # with a box that is to be avoided
_HARD_SCORE = -0.99  # a negative above this is inside the margin, by more than the solver's tolerance
_EASY_SCORE = -1.05  # and one below this is dropped from the working set
_CONVERGED_SHARE = 0.05  # of the working set: mining ends when a pass finds fewer new negatives
_MAX_PASSES = 4
_PER_IMAGE = 24  # new negatives from one image, at most
_PER_STEP = 600  # and in one update of an SVM


@dataclass(frozen=True)
class SvmTarget:
    """The positives of one SVM, and where and at what size to look for its negatives."""

    positives: np.ndarray  # (N, d)
    extent: tuple[float, float]  # a window's box, in cells
    cell: float  # a cell's side, in pixels
    image: int  # in which it has that size
    avoided: Callable[[int], np.ndarray | None]  # an image's boxes that a negative may not overlap; None for all of it


class HardNegativeSvm:
    """One SVM, with its working set of positives and hard negatives. A window's score is wᵀx − offset."""

    def __init__(self, positives: np.ndarray, mean: np.ndarray) -> None:
        self._features = positives
        self._keys = np.full(len(positives), -1)  # -1 for a positive, and a negative's own from `_window_keys`
        self.weights = positives.mean(axis=0) - mean
        self.offset = -np.inf  # until there are negatives, any window is hard
        self.new_negatives = 0  # in this pass over the images

    @property
    def converged(self) -> bool:
        """Whether this pass has found so few new negatives that mining can end."""
        return self.new_negatives <= _CONVERGED_SHARE * len(self._keys)

    def learn(self, keys: np.ndarray, scores: np.ndarray, features: np.ndarray) -> None:
        """Add the hardest of these negatives that are new, train again, and drop those that have become easy."""
        new = np.flatnonzero(~np.isin(keys, self._keys))
        self.new_negatives += len(new)
        if not len(new):
            return
        new = new[np.argsort(-scores[new], kind="stable")[:_PER_STEP]]
        features = np.concatenate([self._features, features[new]])
        keys = np.concatenate([self._keys, keys[new]])
        self.weights, self.offset = _solve(features, keys < 0)
        kept = (features @ self.weights - self.offset > _EASY_SCORE) | (keys < 0)
        self._features, self._keys = features[kept], keys[kept]

    def refit(self, positives: np.ndarray) -> np.ndarray:
        """Return the weights with only the positives of this mask, against the same negatives. With none, zeros."""
        if not positives.any():
            return np.zeros_like(self.weights)
        if positives.all():
            return self.weights
        kept = np.concatenate([positives, np.ones(len(self._keys) - len(positives), bool)])
        return _solve(self._features[kept], self._keys[kept] < 0)[0]


def _solve(x: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, float]:
    """Train a linear SVM on the rows of `x`, given a mask of the positives, and return its weights and offset."""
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
    """Train an SVM for each target, on windows of one shape, by mining hard negatives in the `allowed` images.

    `mean` (d,) is the background's mean window. Raises `GmmexError` if some SVM finds no negatives.
    """
    images = np.random.default_rng(seed).permutation(len(photos))
    images = images[np.isin(images, allowed)].tolist()
    svms = [HardNegativeSvm(target.positives, mean) for target in targets]

    def mine(batch: Sequence[int], active: list[int]) -> None:
        """Scan a batch of images with the SVMs that have these indices, and update each with what it finds."""
        weights = np.array([svms[index].weights for index in active]).reshape(len(active), *shape, -1)
        offsets = np.array([svms[index].offset for index in active])
        offsets = np.where(np.isfinite(offsets), offsets, -1e6)
        bank = FilterBank(feature_map, list(weights), offsets, np.array([targets[index].extent for index in active]))
        cells = np.array([targets[index].cell for index in active])
        image_sizes = np.array([photos[targets[index].image].size for index in active])

        def search(image: int) -> list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
            """Return an image's hard negatives, as an SVM's index and the arguments of its `learn`."""
            photo = photos[image]
            finest = np.maximum(0, finest_scale_index(feature_map, cells, image_sizes, photo.size))
            negatives = []
            for tile, (pyramid, tile_hits) in enumerate(TiledScan(bank, finest, _PER_IMAGE, _HARD_SCORE).tiles(photo)):
                for row, hits in hits_by_filter(tile_hits):
                    avoided = targets[active[row]].avoided(image)
                    if avoided is not None:
                        hits = hits[best_ious(hits["box"], np.nan_to_num(avoided))[1] <= _MAX_NEGATIVE_IOU]
                        keys = _window_keys(image, tile, hits)
                        negatives.append((active[row], keys, hits["score"], features_at(pyramid, hits, shape)))
            return negatives

        by_svm: dict[int, list[list[np.ndarray]]] = {}
        for negatives in thread_map(search, batch):
            progress.check()
            for index, *arrays in negatives:
                by_svm.setdefault(index, []).append(arrays)

        def update(index: int) -> None:
            keys, scores, features = map(np.concatenate, zip(*by_svm[index], strict=True))
            svms[index].learn(keys, scores, features)

        list(thread_map(update, by_svm))

    active = list(range(len(targets)))
    for passes_done in range(_MAX_PASSES):
        for index in active:
            svms[index].new_negatives = 0
        done = 0
        batch_size = 8 if passes_done == 0 else 256  # an untrained SVM finds plenty in a few images
        while done < len(images):
            progress.report("Mining hard negatives", 1 - 0.5 ** (passes_done + done / len(images)))
            mine(images[done : done + batch_size], active)
            done += batch_size
            batch_size = min(2 * batch_size, 256)
        active = [index for index in active if not svms[index].converged]
        if not active:
            break
    if not all(np.isfinite(svm.offset) for svm in svms):
        raise GmmexError("The SVM found no negatives: the images are too small, or all object.")
    return svms
