"""Checking a file's labels against the image that they are for."""

import math
from collections.abc import Iterator
from dataclasses import replace

from gmmex.formats import images as image_files
from gmmex.formats.images import ImageFileContents
from gmmex.formats.reading import ImageAnnotations, Label
from gmmex.formats.report import Report
from gmmex.records import Keypoint
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes

_UPRIGHT = 1  # the EXIF orientation of pixels that need no turning
_SIZE_TOLERANCE = 2  # pixels


class SizeMismatch(GmmexError):
    """A label file records another size than its image has."""


def fitted(annotations: ImageAnnotations, contents: ImageFileContents, report: Report) -> Iterator[Label]:
    """Yield an image's labels in its upright pixels, without those that have no area or miss the image.

    A box that misses the image stands for an object that is somewhere else, so it makes the annotations partial.
    """
    size = contents.size
    orientation = _orientation_of_labels(annotations, contents)
    if orientation != _UPRIGHT:
        report.repaired["images had their labels turned upright"] += 1

    def upright(x: float, y: float) -> tuple[float, float]:
        if annotations.relative:
            return round(x * size[0], 3), round(y * size[1], 3)
        return image_files.turn_upright(x, y, orientation, size)

    for label in annotations.labels:
        box = boxes.spanning(*upright(*label.box[:2]), *upright(*label.box[2:]))
        if boxes.area(boxes.intersection(box, (0, 0, *size))):
            points = (Keypoint(point.name, *upright(point.x, point.y), point.visible) for point in label.keypoints)
            yield replace(label, box=box, keypoints=tuple(points))
            continue
        fault = "has no area"
        if boxes.area(box):
            fault = "lies outside the image"
            annotations.partial = True
        report.skip(annotations.source, f"the {label.category} box {[round(value) for value in box]} {fault}")


def _orientation_of_labels(annotations: ImageAnnotations, contents: ImageFileContents) -> int:
    """Return the EXIF orientation that turns the labels' coordinates upright. Raises `SizeMismatch` if none does."""
    if not annotations.labels:
        return _UPRIGHT
    width, height = contents.size
    orientation = contents.orientation if contents.orientation in range(2, 9) else _UPRIGHT
    swaps_sides = orientation >= 5 and width != height
    if annotations.size is None or (
        not swaps_sides and math.dist(annotations.size, (width, height)) <= _SIZE_TOLERANCE
    ):
        # The recorded size does not tell stored pixels from upright ones, so the format's habit decides.
        return orientation if annotations.ignores_exif else _UPRIGHT
    if swaps_sides and annotations.size == (height, width):
        return orientation
    if math.dist(annotations.size, (width, height)) <= _SIZE_TOLERANCE:
        return _UPRIGHT
    raise SizeMismatch(
        f"they were made for a {annotations.size[0]}×{annotations.size[1]} image, and this one is {width}×{height}"
    )
