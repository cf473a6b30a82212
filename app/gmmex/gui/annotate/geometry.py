"""What lies under the pointer, and what dragging it does. Everything is in image pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex.records import AnyShape, ExemplarBox, Keypoint, ObjectBox, with_box
from gmmex.workflows.dataset.shape_index import corners_of
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

SMALLEST = 2  # pixels on a side


@dataclass(frozen=True)
class Grip:
    """What the pointer holds of a shape: a keypoint, some sides (as indices into its box), or else all of it."""

    shape: AnyShape
    sides: tuple[int, ...] = ()
    keypoint: str | None = None


def keypoints_of(shape: AnyShape | None) -> tuple[Keypoint, ...]:
    return shape.keypoints if isinstance(shape, ObjectBox) else ()


def _sides_near(box: Box, x: float, y: float, radius: float) -> tuple[int, ...]:
    """Return the indices of a box's sides within `radius` of a point. A small box's inside is left for moving it."""
    if not boxes.contains(boxes.grown(box, radius), x, y):
        return ()
    near = []
    for axis, at in enumerate((x, y)):
        inward = min(radius, (box[axis + 2] - box[axis]) / 4)
        if at <= box[axis] + inward:
            near.append(axis)
        if at >= box[axis + 2] - inward:
            near.append(axis + 2)
    return tuple(near)


def grip_at(shapes: Sequence[AnyShape], selected: AnyShape | None, x: float, y: float, radius: float) -> Grip | None:
    """Return what a press at a point would take hold of.

    The selected box's sides come first, then keypoints, other sides, and the smallest box round the point.
    """
    points = [
        (math.dist((point.x, point.y), (x, y)), shape, point.name) for shape in shapes for point in keypoints_of(shape)
    ]
    distance, owner, name = min(points, key=lambda point: point[0], default=(math.inf, None, None))
    if selected and distance > radius / 2 and (sides := _sides_near(selected.box, x, y, radius)):
        return Grip(selected, sides)
    if owner and distance <= radius:
        return Grip(owner, keypoint=name)
    by_size = sorted(shapes, key=lambda shape: boxes.area(shape.box))
    for shape in by_size:
        if sides := _sides_near(shape.box, x, y, radius):
            return Grip(shape, sides)
    return next((Grip(shape) for shape in by_size if boxes.contains(shape.box, x, y)), None)


def _limited(shift: float, low: float, high: float, size: int) -> float:
    """Limit a shift of the interval [low, high] so that it goes no further out of [0, size] than it is."""
    return min(max(shift, min(0, -low)), max(0, size - high))


def with_keypoint(shape: ObjectBox, name: str, point: Keypoint | None) -> ObjectBox:
    """Return the object with this keypoint set, or removed."""
    points = {placed.name: placed for placed in shape.keypoints} | {name: point}
    return replace(shape, keypoints=tuple(kept for kept in points.values() if kept))


def dragged(grip: Grip, dx: float, dy: float, size: tuple[int, int]) -> AnyShape:
    """Return the shape after a drag. A box moves by whole pixels, and its keypoints stay where they are."""
    shape = grip.shape
    box = list(grip.shape.box)
    if isinstance(shape, ObjectBox) and grip.keypoint is not None:
        point = next(keypoint for keypoint in shape.keypoints if keypoint.name == grip.keypoint)
        x, y = point.x + _limited(dx, point.x, point.x, size[0]), point.y + _limited(dy, point.y, point.y, size[1])
        return with_keypoint(shape, point.name, replace(point, x=round(x, 1), y=round(y, 1)))
    shifts = round(dx), round(dy)
    for side in grip.sides or range(4):
        axis = side % 2
        low, high = (shape.box[side],) * 2 if grip.sides else (shape.box[axis], shape.box[axis + 2])
        box[side] += _limited(shifts[axis], low, high, size[axis])
    return replace(shape, box=boxes.spanning(*box))


def common_shift(corners: np.ndarray, dx: float, dy: float, size: tuple[int, int]) -> tuple[float, float]:
    """Return the shift of boxes that move together: by whole pixels, until the first reaches the image's edge."""
    (left, top), (right, bottom) = corners[:, :2].min(axis=0).tolist(), corners[:, 2:].max(axis=0).tolist()
    return _limited(round(dx), left, right, size[0]), _limited(round(dy), top, bottom, size[1])


def moved_together(shapes: Sequence[AnyShape], dx: float, dy: float, size: tuple[int, int]) -> list[AnyShape]:
    """Return the shapes after their common shift."""
    dx, dy = common_shift(corners_of(shapes), dx, dy, size)
    return [with_box(shape, boxes.shifted(shape.box, dx, dy)) for shape in shapes]


def carried(shape: AnyShape, aside: float, size: tuple[int, int]) -> AnyShape:
    """Return a shape with its keypoints, shifted by `aside` each way, and brought onto an image of this size."""
    box = shape.box
    dx, dy = (
        _limited(aside, box[axis], box[axis + 2], size[axis])
        if boxes.centre(box)[axis] <= size[axis]
        else max(size[axis] - box[axis + 2], -box[axis])
        for axis in range(2)
    )
    moved = with_box(shape, boxes.shifted(box, dx, dy))
    if isinstance(moved, ExemplarBox) or not moved.keypoints:
        return moved
    return replace(moved, keypoints=tuple(replace(point, x=point.x + dx, y=point.y + dy) for point in moved.keypoints))


def drawn(x0: float, y0: float, x1: float, y1: float, size: tuple[int, int]) -> Box:
    """Return the box between two points, on whole pixels inside the image."""
    corners = (float(min(max(round(at), 0), size[index % 2])) for index, at in enumerate((x0, y0, x1, y1)))
    return boxes.spanning(*corners)
