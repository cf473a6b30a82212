"""An image's shapes with their boxes as arrays, so that thousands can be searched and painted without a loop."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from gmmex.records import AnyShape, ExemplarBox, ObjectBox, Proposal
from gmmex_core.geometry.boxes import Box

_KINDS = (ObjectBox, ExemplarBox, Proposal)
_ID = attrgetter("id")


def corners_of(shapes: Sequence[AnyShape]) -> np.ndarray:
    """Return the shapes' boxes as an array of shape (n, 4)."""
    return np.fromiter(chain.from_iterable([shape.box for shape in shapes]), float, 4 * len(shapes)).reshape(-1, 4)


def touching(corners: np.ndarray, box: Box) -> np.ndarray:
    """Return a mask of the rows of `corners` that touch a box, which may be a single point."""
    return (corners[:, 0] <= box[2]) & (corners[:, 2] >= box[0]) & (corners[:, 1] <= box[3]) & (corners[:, 3] >= box[1])


class ShapeIndex:
    """One image's shapes: objects, then exemplars, then proposals, each in the order of their ids.

    A *row* is a position in `shapes`. An index never changes: an edit makes a new one.
    """

    def __init__(self, shapes: Sequence[AnyShape] = ()) -> None:
        self.of_kind: dict[type, list] = {
            kind: sorted([shape for shape in shapes if type(shape) is kind], key=_ID) for kind in _KINDS
        }
        self.shapes: list[AnyShape] = list(chain.from_iterable(self.of_kind.values()))

    def changed(self, removed: Sequence[AnyShape], added: Sequence[AnyShape]) -> "ShapeIndex":
        """Return an index without some shapes and with others, which take the place of any that have their ids."""
        kept = ~self.mask_of([*removed, *added])
        return ShapeIndex([*self.at(kept), *added])

    def rows_of_kind(self, kind: type) -> range:
        """Return the rows that hold the shapes of one class."""
        start = sum(len(self.of_kind[earlier]) for earlier in _KINDS[: _KINDS.index(kind)])
        return range(start, start + len(self.of_kind[kind]))

    def at(self, mask: np.ndarray) -> list[AnyShape]:
        """Return the shapes of the rows that a mask selects."""
        return [self.shapes[row] for row in np.flatnonzero(mask).tolist()]

    def mask_of(self, shapes: Iterable[AnyShape]) -> np.ndarray:
        """Return a mask of the rows that have the kinds and ids of these shapes."""
        shapes = list(shapes)
        masks = [
            np.isin(self._ids[kind], [shape.id or 0 for shape in shapes if type(shape) is kind]) for kind in _KINDS
        ]
        return np.concatenate(masks)

    @cached_property
    def _ids(self) -> dict[type, np.ndarray]:
        return {kind: np.fromiter(map(_ID, shapes), int, len(shapes)) for kind, shapes in self.of_kind.items()}

    @cached_property
    def corners(self) -> np.ndarray:
        return corners_of(self.shapes)

    @cached_property
    def category_ids(self) -> np.ndarray:
        return np.array([shape.category_id for shape in self.shapes], int)

    @cached_property
    def dashed(self) -> np.ndarray:
        """A mask of the rows that training leaves out: difficult objects, crowds and proposals."""
        mask = np.zeros(len(self.shapes), bool)
        mask[self.rows_of_kind(ObjectBox)] = [shape.difficult or shape.crowd for shape in self.of_kind[ObjectBox]]
        mask[self.rows_of_kind(Proposal)] = True
        return mask

    @cached_property
    def keypoints(self) -> tuple[np.ndarray, np.ndarray]:
        """The row of each keypoint's object, and the keypoints' positions as an array of shape (n, 2)."""
        owners = [(row, shape.keypoints) for row, shape in enumerate(self.of_kind[ObjectBox]) if shape.keypoints]
        rows = np.array([row for row, points in owners for _ in points], int)
        coordinates = [value for _, points in owners for point in points for value in (point.x, point.y)]
        return rows, np.array(coordinates, float).reshape(-1, 2)

    def near(self, box: Box) -> np.ndarray:
        """Return a mask of the rows whose box touches this one, or that have a keypoint in it."""
        mask = touching(self.corners, box)
        rows, positions = self.keypoints
        mask[rows[touching(np.tile(positions, 2), box)]] = True
        return mask

    def centred_in(self, box: Box) -> np.ndarray:
        """Return a mask of the rows whose box has its centre in this one."""
        return touching(np.tile((self.corners[:, :2] + self.corners[:, 2:]) / 2, 2), box)

    def objects_at(self, x: float, y: float) -> list[ObjectBox]:
        """Return the objects whose boxes hold a point."""
        return [shape for shape in self.at(touching(self.corners, (x, y, x, y))) if isinstance(shape, ObjectBox)]
