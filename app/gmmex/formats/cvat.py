"""CVAT for images 1.1: one XML file for many images. gmmex reads it, and does not write it."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from gmmex.formats.grouping import Shapes
from gmmex.formats.reading import Label, Reading, Sheet, clean_name, is_set, number, recorded_size, split_in
from gmmex.formats.report import Report
from gmmex.records import Keypoint
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError


def read(path: Path, root: Element, report: Report) -> Reading:
    if root.find("track") is not None:
        raise GmmexError("it holds a video's tracks; export it as 'CVAT for images'")
    reading = Reading()
    for image in root.findall("image"):
        if not (name := image.get("name")):
            report.skip(path, f"image {image.get('id')} has no name")
            continue
        size, split = recorded_size(image.get("width"), image.get("height")), split_in(image.get("subset", ""))
        sheet, shapes = Sheet(path, [name], size=size, split=split), Shapes()
        # Skeletons come last: one needs a box of its own only if its group has none.
        for element in sorted(image, key=lambda each: each.tag == "skeleton"):
            with sheet.trying(f"a {element.tag} of {name}", report):
                _add(element, shapes)
        shapes.finish(sheet, report)
        reading.sheets.append(sheet)
    return reading


def _numbers(element: Element, *names: str) -> list[float]:
    return [number(element.get(name), name) for name in names]


def _coordinates(element: Element) -> list[float]:
    values = [number(text, "a coordinate") for text in element.get("points", "").replace(";", ",").split(",")]
    if len(values) % 2:
        raise GmmexError("its points are not pairs of numbers")
    return values


def _keypoints(element: Element) -> list[Keypoint]:
    name, values = clean_name(element.get("label", "point")), _coordinates(element)
    return [
        Keypoint(
            f"{name} {i // 2 + 1}" if len(values) > 2 else name,
            values[i],
            values[i + 1],
            not is_set(element.get("occluded")),
        )
        for i in range(0, 0 if is_set(element.get("outside")) else len(values), 2)
    ]


def _box(element: Element) -> Box:
    """Rotated shapes give the upright box round them."""
    angle = math.radians(number(element.get("rotation", 0), "rotation"))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if element.tag == "polygon":
        return boxes.holding(_coordinates(element))
    if element.tag == "mask":
        left, top, width, height = _numbers(element, "left", "top", "width", "height")
        return left, top, left + width, top + height
    if element.tag == "ellipse":
        x, y, rx, ry = _numbers(element, "cx", "cy", "rx", "ry")
        return boxes.around(x, y, 2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos))
    width, height = boxes.extent(box := boxes.holding(_numbers(element, "xtl", "ytl", "xbr", "ybr")))
    return boxes.around(*boxes.centre(box), width * cos + height * sin, width * sin + height * cos) if angle else box


def _add(element: Element, shapes: Shapes) -> None:
    group: object = element.get("group_id") if element.get("group_id") != "0" else None
    flags = {each.get("name"): is_set(each.text) for each in element.findall("attribute")}
    if not (name := clean_name(element.get("label", ""))):
        raise GmmexError("it has no label")
    if element.tag in ("box", "polygon", "mask", "ellipse"):
        label = Label(name, _box(element), (), flags.get("difficult", False), flags.get("iscrowd", False))
        shapes.add(group, label, outline=element.tag == "polygon")
    elif element.tag == "points":
        shapes.add_points(group, _keypoints(element))
    elif element.tag == "skeleton":
        points = [point for each in element.findall("points") for point in _keypoints(each)]
        if points and not shapes.has(group):
            group = element
            shapes.add(group, Label(name, boxes.holding([value for p in points for value in (p.x, p.y)])))
        shapes.add_points(group, points)
    else:
        shapes.dropped[f"shapes of the type '{element.tag}'"] += 1
