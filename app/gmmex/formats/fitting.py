"""Checking a file's labels against the image that they are for."""

import math
from collections.abc import Iterator
from dataclasses import replace

from gmmex.formats import images as image_files
from gmmex.formats.images import ImageFileContents
from gmmex.formats.reading import Label, Sheet
from gmmex.formats.report import Report
from gmmex.records import Keypoint
from gmmex_core import boxes
from gmmex_core.errors import GmmexError


class SizeMismatch(GmmexError):
    """A label file records another size than its image has."""


def fitted(sheet: Sheet, contents: ImageFileContents, report: Report) -> Iterator[Label]:
    """A sheet's labels in the upright image's pixels, without those that miss it."""
    size, turn = contents.size, 1
    if sheet.size and sheet.labels and math.dist(sheet.size, size) > 2:
        if sheet.size != size[::-1] or contents.orientation < 5:
            made_for = "×".join(map(str, sheet.size))
            raise SizeMismatch(f"they were made for a {made_for} image, and this one is {size[0]}×{size[1]}")
        turn = contents.orientation
        report.repaired["images had their labels turned upright"] += 1

    def upright(x: float, y: float) -> tuple[float, float]:
        if sheet.relative:
            return round(x * size[0], 3), round(y * size[1], 3)
        return image_files.turn_upright(x, y, turn, size)

    for label in sheet.labels:
        box = boxes.spanning(*upright(*label.box[:2]), *upright(*label.box[2:]))
        if not boxes.area(boxes.intersection(box, (0, 0, *size))):
            fault = "lies outside the image" if boxes.area(box) else "has no area"
            report.skip(sheet.source, f"the {label.category} box {[round(value) for value in box]} {fault}")
            continue
        points = [Keypoint(point.name, *upright(point.x, point.y), point.visible) for point in label.keypoints]
        yield replace(label, box=box, keypoints=tuple(points))
