"""The exemplar SVM baseline (Malisiewicz et al.): one positive, and hard negatives mined from other images.

A negative is a window of a completely labelled image that overlaps nothing that the part should find.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.svm import SVC

from gmmex_core.detection.scan import Filters, features_at, finest_rung, overlaps
from gmmex_core.errors import GmmexError
from gmmex_core.evaluation.part_ap import true_boxes
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Instance, indices_by_image
from gmmex_core.learning.mining import as_filters
from gmmex_core.learning.problem import Family
from gmmex_core.learning.seeds import Seed
from gmmex_core.parallel import thread_map
from gmmex_core.progress import Progress

_C, _POSITIVE_WEIGHT = 0.01, 50
_OVERLAP = 0.3
_HARD = -0.99  # a negative that scores above this is inside the margin, by more than the solver's tolerance
_SLACK = -1.05  # and one below this is dropped from the working set
_FEW = 0.05  # mining ends when a pass finds fewer new negatives than this share of the working set
_PASSES = 4
_PER_IMAGE, _PER_STEP = 24, 600  # new negatives


class _Machine:
    """One part's SVM, with its working set of negatives. A window's score is wᵀx − offset."""

    def __init__(self, positive: np.ndarray, mean: np.ndarray) -> None:
        self._features, self._keys = positive[None], np.array([-1])
        self.weights = positive - mean  # until there are negatives, any window is hard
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
        svm = SVC(C=_C, kernel="precomputed", class_weight={1: _POSITIVE_WEIGHT}, tol=1e-3)
        svm.fit((x @ x.T).astype(np.float64), (keys < 0).astype(int))
        self.weights, self.offset = (svm.dual_coef_[0] @ x[svm.support_]).astype(np.float32), -svm.intercept_[0]
        kept = (x @ self.weights - self.offset > _SLACK) | (keys < 0)
        self._features, self._keys = x[kept], keys[kept]


def exemplar_svms(
    family: Family,
    seeds: Sequence[Seed],
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    seed: int,
    progress: Progress,
) -> list[tuple[np.ndarray, float, bool]]:
    """Each seed's flattened weights, its bias, and whether its mining ran dry."""
    images = [i for i in np.random.default_rng(seed).permutation(len(photos)).tolist() if photos[i].complete]
    if any(not set(images) - {each.exemplar.image} for each in seeds):
        raise GmmexError("The exemplar SVM needs negatives: other images that are labelled, or marked as reviewed.")
    machines = [_Machine(each.features, family.mean) for each in seeds]
    by_photo, objects = indices_by_image(instances), np.array([each.box for each in instances], float).reshape(-1, 1, 4)
    sought = [true_boxes(s.anchor, s.template.extent, instances) if s.anchor else objects for s in seeds]

    def mine(batch: Sequence[int], active: list[int]) -> None:
        filters = as_filters(family, np.array([machines[part].weights for part in active]), [seeds[i] for i in active])
        started = np.isfinite([machines[part].offset for part in active])
        offsets = np.where(started, [machines[part].offset for part in active], -1e6)
        filters = Filters(filters.weights, offsets, filters.extents)

        def search(image: int) -> list[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
            photo, found = photos[image], []
            sizes = [(seeds[part].template.cell, photos[seeds[part].exemplar.image].size) for part in active]
            rungs = np.array([max(0, finest_rung(*size, photo.size)) for size in sizes])
            (pyramid,) = photo.pyramids([(photo.box, int(rungs.min()))])
            for part, hits in zip(active, filters.scan(pyramid, rungs, _PER_IMAGE, _HARD), strict=True):
                if len(hits) and image != seeds[part].exemplar.image:
                    avoided = sought[part][by_photo.get(image, [])].reshape(-1, 4)
                    hits = hits[~(overlaps(hits["box"][:, None], avoided) > _OVERLAP).any(axis=1)]
                    place = (image << 6 | hits["level"]) << 30 | hits["row"] << 15 | hits["column"]
                    found.append(
                        (part, 2 * place + hits["mirrored"], hits["score"], features_at(pyramid, hits, family.shape))
                    )
            return found

        fresh: dict[int, list[list[np.ndarray]]] = {}
        for found in thread_map(search, batch):
            progress.check()
            for part, *arrays in found:
                fresh.setdefault(part, []).append(arrays)
        list(thread_map(lambda part: machines[part].learn(*map(np.concatenate, zip(*fresh[part], strict=True))), fresh))

    active = list(range(len(seeds)))
    for turn in range(_PASSES):
        for part in active:
            machines[part].found = 0
        done, size = 0, 8 if turn == 0 else 256
        while done < len(images):
            progress.report("Mining hard negatives", 1 - 0.5 ** (turn + done / len(images)))
            mine(images[done : done + size], active)
            done, size = done + size, min(2 * size, 256)
        active = [part for part in active if not machines[part].settled]
        if not active:
            break
    if not all(np.isfinite(machine.offset) for machine in machines):
        raise GmmexError("The exemplar SVM found no negatives: the other images are too small, or all object.")
    return [(machine.weights, float(machine.offset), machine.settled) for machine in machines]
