"""Part AP: how well each part finds its own place in objects that it has not seen (Sect. 4.1).

A part gives its best window in each object's surround. The window is right if its IoU with the true box is
above a half. The true box has the exemplar's size relative to the object, and lies on the part's keypoint;
for a part with no keypoint, at the exemplar's place in the object. A mirrored window is judged against the
mirror image of that, so left and right are swapped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.geometry.iou import box_iou
from gmmex_core.labels import Instance
from gmmex_core.metrics.average_precision import average_precision, precision_and_recall
from gmmex_core.parts.part import Part
from gmmex_core.parts.part_search import PartSearch
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.filters import matches_of
from gmmex_core.scan.matches import MATCH
from gmmex_core.scan.region_search import RegionScope


@dataclass(frozen=True)
class PartScores:
    """Each part's AP, with its best window in each object and whether that was right."""

    ap: np.ndarray  # (parts,), in percent; NaN for a part that nothing can be scored against
    matches: np.ndarray  # of MATCH (objects, parts)
    right: np.ndarray  # (objects, parts)

    def mean_of(self, parts: slice = slice(None)) -> float:
        """Return the mean AP of these parts, or of all, without those that have none."""
        ap = self.ap[parts]
        return float(np.mean(ap[~np.isnan(ap)]))


def true_boxes(anchor: Anchor, extent: tuple[float, float], instances: Sequence[Instance]) -> np.ndarray:
    """Return where a part should be found in each object, as (objects, side, 4), where side 1 is mirrored.

    `extent` is the part's, in cells. A box is NaN where the object does not show the part's keypoint.
    """
    objects = np.array([instance.box for instance in instances], float)[:, None]
    corner, sides = objects[..., :2], objects[..., 2:] - objects[..., :2]
    cell = anchor.cell * np.sqrt(sides.prod(axis=2, keepdims=True))
    if anchor.keypoint:
        points = np.array([instance.point_and_twin(anchor.keypoint) for instance in instances])
        centres = points + cell * np.multiply(anchor.lead, [(1, 1), (-1, 1)])
    else:
        centres = corner + sides * [anchor.place, (1 - anchor.place[0], anchor.place[1])]
    return np.concatenate([centres - cell * extent / 2, centres + cell * extent / 2], axis=2)


def score_parts(
    parts: Sequence[Part], photos: Sequence[Photo], instances: Sequence[Instance], progress: Progress
) -> PartScores:
    """Find each part in each object, and measure its AP. Raises `GmmexError` if no part can be scored."""
    matches = np.empty((len(instances), len(parts)), MATCH)
    for index, hits in PartSearch(parts, RegionScope()).in_objects(photos, instances, progress, "Scoring parts"):
        better_side = hits["score"].argmax(axis=1)
        matches[index] = matches_of(instances[index].image, hits[np.arange(len(parts)), better_side])
    ap = np.full(len(parts), np.nan)
    right = np.zeros(matches.shape, bool)
    for index, part in enumerate(parts):
        if not part.anchor:
            continue
        found = matches[:, index]
        expected = true_boxes(part.anchor, part.extent, instances)
        right[:, index] = box_iou(found["box"], expected[np.arange(len(found)), found["mirrored"].astype(int)]) > 0.5
        if relevant := int(np.isfinite(expected[..., 0]).any(axis=1).sum()):
            ap[index] = 100 * average_precision(*precision_and_recall(found["score"], right[:, index], relevant))
    if np.isnan(ap).all():
        raise GmmexError("None of these objects shows the keypoints that the parts lie on.")
    return PartScores(ap, matches, right)
