"""What lies under the pointer, and what dragging it does. Everything is in image pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmmex.gui.common.shape_index import corners_of
from gmmex.records import AnyShape, ExemplarBox, Keypoint, ObjectBox, with_box
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

SMALLEST = 2  # pixels on a side


@dataclass(frozen=True)
class Grip:
    """A keypoint, some sides of a box (as indices into it), or with neither, the whole box."""

    shape: AnyShape
    sides: tuple[int, ...] = ()
    keypoint: str | None = None


def keypoints_of(shape: AnyShape | None) -> tuple[Keypoint, ...]:
    return shape.keypoints if isinstance(shape, ObjectBox) else ()


def _sides_near(box: Box, x: float, y: float, radius: float) -> tuple[int, ...]:
    """The inside of a small box is left for moving it."""
    if not boxes.contains(boxes.grown(box, radius), x, y):
        return ()
    near = []
    for axis, at in enumerate((x, y)):
        inward = min(radius, (box[axis + 2] - box[axis]) / 4)
        near += [axis] * (at <= box[axis] + inward) + [axis + 2] * (at >= box[axis + 2] - inward)
    return tuple(near)


def grip_at(shapes: Sequence[AnyShape], selected: AnyShape | None, x: float, y: float, radius: float) -> Grip | None:
    """The selected box's sides come first, then keypoints, other sides, and the smallest box round the point."""
    points = [(math.dist((p.x, p.y), (x, y)), shape, p.name) for shape in shapes for p in keypoints_of(shape)]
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
    """A shift of [low, high] that takes it no further out of the image than it is."""
    return min(max(shift, min(0, -low)), max(0, size - high))


def with_keypoint(shape: ObjectBox, name: str, point: Keypoint | None) -> ObjectBox:
    """The object with this keypoint set, or removed."""
    points = {each.name: each for each in shape.keypoints} | {name: point}
    return replace(shape, keypoints=tuple(each for each in points.values() if each))


def dragged(grip: Grip, dx: float, dy: float, size: tuple[int, int]) -> AnyShape:
    """The shape after a drag. Boxes move by whole pixels, and keypoints stay on the pixels that they mark."""
    shape, box = grip.shape, list(grip.shape.box)
    if isinstance(shape, ObjectBox) and grip.keypoint is not None:
        point = next(each for each in shape.keypoints if each.name == grip.keypoint)
        x, y = point.x + _limited(dx, point.x, point.x, size[0]), point.y + _limited(dy, point.y, point.y, size[1])
        return with_keypoint(shape, point.name, replace(point, x=round(x, 1), y=round(y, 1)))
    shifts = round(dx), round(dy)
    for side in grip.sides or range(4):
        axis = side % 2
        low, high = (shape.box[side],) * 2 if grip.sides else (shape.box[axis], shape.box[axis + 2])
        box[side] += _limited(shifts[axis], low, high, size[axis])
    return replace(shape, box=boxes.spanning(*box))


def common_shift(corners: np.ndarray, dx: float, dy: float, size: tuple[int, int]) -> tuple[float, float]:
    """The shift of boxes that move together: by whole pixels, and only until the first reaches the image's edge."""
    (left, top), (right, bottom) = corners[:, :2].min(axis=0).tolist(), corners[:, 2:].max(axis=0).tolist()
    return _limited(round(dx), left, right, size[0]), _limited(round(dy), top, bottom, size[1])


def moved_together(shapes: Sequence[AnyShape], dx: float, dy: float, size: tuple[int, int]) -> list[AnyShape]:
    """The shapes after their common shift."""
    dx, dy = common_shift(corners_of(shapes), dx, dy, size)
    return [with_box(shape, boxes.shifted(shape.box, dx, dy)) for shape in shapes]


def carried(shape: AnyShape, aside: float, size: tuple[int, int]) -> AnyShape:
    """A shape with its keypoints, shifted by `aside` each way, and brought onto an image of this size."""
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
    """The box between two points, on whole pixels inside the image."""
    corners = (float(min(max(round(at), 0), size[index % 2])) for index, at in enumerate((x0, y0, x1, y1)))
    return boxes.spanning(*corners)
