"""Single boxes, as (x0, y0, x1, y1) in pixels of the upright image, from zero, with the end excluded."""

import math
from collections.abc import Sequence

from gmmex_core.errors import GmmexError

Box = tuple[float, float, float, float]


def extent(box: Box) -> tuple[float, float]:
    """Return a box's width and height."""
    return box[2] - box[0], box[3] - box[1]


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def area(box: Box) -> float:
    width, height = extent(box)
    return max(width, 0) * max(height, 0)


def size(box: Box) -> float:
    """Return √(width · height), the side of the square with a box's area."""
    return math.sqrt(area(box))


def around(x: float, y: float, width: float, height: float) -> Box:
    """Return the box of this width and height whose centre is (x, y)."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def spanning(x0: float, y0: float, x1: float, y1: float) -> Box:
    """Return the box between two opposite corners, given in any order."""
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def holding(coordinates: Sequence[float]) -> Box:
    """Return the smallest box round points, given as x, y, x, y and so on."""
    return min(coordinates[::2]), min(coordinates[1::2]), max(coordinates[::2]), max(coordinates[1::2])


def checked(values: Sequence[float]) -> Box:
    """Return a box from a user's numbers. Raises `GmmexError` unless they are four, finite, and enclose an area."""
    if len(values) != 4 or not all(map(math.isfinite, values)):
        raise GmmexError(f"A box must be four numbers, x0, y0, x1, y1, not {list(values)}.")
    if not area(box := spanning(*map(float, values))):
        raise GmmexError(f"The box {list(values)} has no area.")
    return box


def rounded(box: Box) -> Box:
    """Return a box with its edges on whole pixels."""
    return float(round(box[0])), float(round(box[1])), float(round(box[2])), float(round(box[3]))


def shifted(box: Box, dx: float, dy: float) -> Box:
    return box[0] + dx, box[1] + dy, box[2] + dx, box[3] + dy


def grown(box: Box, margin: float) -> Box:
    """Return a box with `margin` pixels more on each side."""
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def intersection(a: Box, b: Box) -> Box:
    """Return the part that two boxes share, which has no area if they are apart."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def contains(box: Box, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]


def iou(a: Box, b: Box) -> float:
    """Return two boxes' intersection over union."""
    common = area(intersection(a, b))
    return common / (area(a) + area(b) - common) if common else 0.0


def rotated_box(box: Box, angle: float) -> Box:
    """Return the upright box round this box's ellipse, rotated by `angle` degrees. A square stays as it is."""
    width, height = extent(box)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return around(*centre(box), math.hypot(width * cos, height * sin), math.hypot(width * sin, height * cos))
