"""One row of a YOLO label file: a class, and then fractions of the image's width and height.

A row is a box (centre and size), a box followed by keypoints, or a polygon. A model's prediction may end in a
confidence, and gives each keypoint a confidence in place of the visibility 0, 1 or 2.
"""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

MIN_KEYPOINT_CONFIDENCE = 0.5  # below which Ultralytics does not draw a predicted keypoint either

_ROW = re.compile(rb"^\W*\d\S*([ \t,;]+[-+.\d][^ \t,;\r\n]*){3}", re.MULTILINE)
_BLANK = b" \t\r\n\xef\xbb\xbf\xff\xfe"  # white space and byte-order marks
_MAX_GUESSED_KEYPOINTS = 150

Point = tuple[float, float]


class KeypointShape(NamedTuple):
    """Ultralytics' `kpt_shape`."""

    keypoints: int
    values_each: int  # 2 for x and y, or 3 with the visibility


class RowKeypoint(NamedTuple):
    """A keypoint as a row of a YOLO label file gives it."""

    x: float
    y: float
    visible: bool


@dataclass(frozen=True)
class Row:
    """The object that one row describes."""

    box: Box
    keypoints: tuple[RowKeypoint | None, ...] = ()  # None for one that is absent
    is_polygon: bool = False
    is_prediction: bool = False


def looks_like_labels(path: Path) -> bool:
    """Tell whether a text file holds rows of numbers, or nothing. Notes, captions and lists of names do neither."""
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"")
    return not start.strip(_BLANK) or bool(_ROW.search(start))


def parse_row(values: list[float], shape: KeypointShape | None) -> Row:
    """Interpret the numbers that follow a row's class. `shape` is None if no description gives it."""
    if len(values) in (4, 5):
        row = Row(_box(values), is_prediction=len(values) == 5)
    elif shape := shape or _guess_keypoint_shape(values):
        row = _pose(values, shape)
    elif len(values) >= 6:
        has_confidence = len(values) % 2 == 1
        corners = values[:-1] if has_confidence else values
        row = Row(boxes.holding(corners), is_polygon=True, is_prediction=has_confidence)
    else:
        raise GmmexError(f"it has {len(values) + 1} numbers, and a box has 5")
    if max(row.box) > 2.5:
        raise GmmexError("its coordinates are not shares of the image, from 0 to 1")
    return row


def _box(values: list[float]) -> Box:
    return boxes.spanning(*boxes.around(*values[:4]))


def _pose(values: list[float], shape: KeypointShape) -> Row:
    """Interpret a box that is followed by keypoints."""
    end = 4 + shape.keypoints * shape.values_each
    if len(values) not in (end, end + 1):
        raise GmmexError(f"it has {len(values) + 1} numbers, and a box has 5, or {end + 1} with keypoints")
    xs = values[4 : end : shape.values_each]
    ys = values[5 : end : shape.values_each]
    states = values[6:end:3] if shape.values_each == 3 else [2.0] * shape.keypoints
    has_confidences = not all(state.is_integer() for state in states)
    keypoints: list[RowKeypoint | None] = []
    for x, y, state in zip(xs, ys, states, strict=True):
        # Where no visibility says that a keypoint is absent, tools put it at the origin or before it.
        at_origin = x <= 0 and y <= 0 and (has_confidences or shape.values_each == 2)
        if at_origin or state < MIN_KEYPOINT_CONFIDENCE:
            keypoints.append(None)
        else:
            keypoints.append(RowKeypoint(x, y, visible=has_confidences or state != 1))
    return Row(_box(values), tuple(keypoints), is_prediction=has_confidences or len(values) > end)


def _guess_keypoint_shape(values: list[float]) -> KeypointShape | None:
    """Tell a pose from a polygon by the numbers alone. Returns None for a polygon."""
    count, left_over = divmod(len(values) - 4, 3)
    if count < 1 or left_over > 1:
        return None
    shape = KeypointShape(count, 3)
    states = set(values[6 : 4 + 3 * count : 3])
    if states <= {0, 1, 2} and (2 in states or (count % 2 == 1 and not left_over)):
        return shape
    return shape if 2 <= count <= _MAX_GUESSED_KEYPOINTS and _is_predicted_pose(values, shape) else None


def _is_predicted_pose(values: list[float], shape: KeypointShape) -> bool:
    """Tell whether some numbers make a box with keypoints in it, and make no sound polygon."""
    row = _pose(values, shape)
    placed = [keypoint for keypoint in row.keypoints if keypoint]
    surroundings = boxes.grown(row.box, 0.1 * boxes.size(row.box))
    if not placed or not all(boxes.contains(surroundings, keypoint.x, keypoint.y) for keypoint in placed):
        return False
    if min(row.box) < -0.01 or max(row.box) > 1.01:
        return False
    return _crosses_itself(list(zip(values[::2], values[1::2], strict=False)))


def _crosses_itself(corners: list[Point]) -> bool:
    """Tell whether two edges of a polygon cross."""

    def separates(edge: tuple[Point, Point], other: tuple[Point, Point]) -> bool:
        (x0, y0), (x1, y1) = edge
        first, second = ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) for x, y in other)
        return first * second < 0

    edges = zip(corners, [*corners[1:], corners[0]], strict=True)
    return any(separates(edge, other) and separates(other, edge) for edge, other in combinations(edges, 2))
