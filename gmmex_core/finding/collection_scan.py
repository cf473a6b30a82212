"""Applying a scanner to many photographs, and keeping the best matches."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.features.photo import Photo
from gmmex_core.finding.examples import FOUND
from gmmex_core.geometry.iou import best_ious
from gmmex_core.runtime.parallel import distributed_map, serialised_while_quick
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filters import NMS_IOU


class Scanner(Protocol):
    """Finds one search's matches in any photograph."""

    def search(self, photo: Photo, top: int, min_score: float) -> np.ndarray:
        """Return a photograph's best matches as FOUND, best first, with image 0."""

    def score_at(self, probability: float) -> float:
        """Return the score of a match with this probability."""


def scan_collection(
    scanner: Scanner,
    photos: Mapping[int, Photo],
    hidden: Mapping[int, np.ndarray],
    top: int,
    min_score: float,
    progress: Progress,
    batch: int = 6,
) -> Iterator[tuple[int, np.ndarray]]:
    """After each batch of photographs, in the order given, yield how many are searched and the `top` matches so far.

    `hidden` holds boxes that are settled already, by image. Matches on those are left out.
    """
    order = list(photos)
    best = np.empty(0, FOUND)

    def search_batch(first: int) -> np.ndarray:
        found = []
        for image in order[first : first + batch]:
            progress.check()
            known = hidden.get(image)
            matches = scanner.search(photos[image], top + (0 if known is None else 2 * len(known)), min_score)
            if len(matches):
                matches["image"] = image
                found.append(matches if known is None else matches[best_ious(matches["box"], known)[1] <= NMS_IOU])
        return joined(found, FOUND)

    batches = distributed_map(serialised_while_quick(search_batch, batch), range(0, len(order), batch))
    for done, found in enumerate(batches, 1):
        if len(found):
            best = joined([best, found], FOUND)
            best = best.take(np.argsort(-best["score"], kind="stable")[:top])
            if len(best) == top:
                min_score = max(min_score, best["score"][-1] - 1e-4)
        progress.report("Searching", min(1, done * batch / len(order)))
        yield min(len(order), done * batch), best
