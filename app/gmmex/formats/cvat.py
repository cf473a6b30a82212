"""CVAT for images 1.1: one XML file for many images. gmmex reads it, and does not write it."""

import math
from collections.abc import Hashable
from pathlib import Path

from gmmex.formats.grouping import ShapeGroups
from gmmex.formats.reading import (
    ImageAnnotations,
    Label,
    ParsedLabels,
    clean_name,
    is_set,
    number,
    recorded_size,
    upright_box,
)
from gmmex.formats.report import Report
from gmmex.formats.splits import split_mentioned
from gmmex.formats.xml_files import Element, parse_xml
from gmmex.records import Category, Keypoint
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

_NOT_OBJECTS = ("tag", "points", "polyline")  # the types of label and shape that make no category


def read(path: Path, root: Element, report: Report) -> ParsedLabels:
    """Read a task's or a project's file. A project keeps each subset's images in a folder of that name."""
    if root.find("track") is not None:
        raise GmmexError("it holds a video's tracks; export it as 'CVAT for images'")
    parsed = ParsedLabels(categories=_declared_categories(root))
    task_subset = root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or ""
    for image in root.findall("image"):
        if not (name := image.get("name")):
            report.skip(path, f"image {image.get('id')} has no name")
            continue
        size = recorded_size(image.get("width"), image.get("height"))
        subset = image.get("subset", task_subset).strip()
        annotations = ImageAnnotations(path, [name], size=size, split=split_mentioned(subset), subset=subset)
        shapes = ShapeGroups()
        # Skeletons come last: one needs a box of its own only if its group has none.
        for element in sorted(image, key=lambda shape: shape.tag == "skeleton"):
            with annotations.trying(f"a {element.tag!s} of {name}", report):
                _add_shape(element, shapes)
        shapes.finish(annotations, report)
        parsed.annotation_sets.append(annotations)
    return parsed


def _declared_categories(root: Element) -> dict[str, Category]:
    """Read the labels that the task declares, without those that are only for tags, points or lines."""
    used_for_objects: set[str | None] = set()
    used_otherwise: set[str | None] = set()
    for shape in root.iterfind("image/*"):
        (used_otherwise if shape.tag in _NOT_OBJECTS else used_for_objects).add(shape.get("label"))
    declared = root.findall("meta/*/labels/label")
    keypoints: dict[str, dict[str, None]] = {}  # by skeleton, in order
    for label in declared:
        if parent := clean_name(label.findtext("parent", "")):
            keypoints.setdefault(parent, {})[clean_name(label.findtext("name", ""))] = None
    categories = {}
    for label in declared:
        written = label.findtext("name", "")
        is_other = label.findtext("type") in _NOT_OBJECTS or (
            written in used_otherwise and written not in used_for_objects
        )
        if (name := clean_name(written)) and not is_other and not label.findtext("parent"):
            categories[name] = Category(0, name, tuple(keypoints.get(name, ())), skeleton=_skeleton(label))
    return categories


def _skeleton(label: Element) -> tuple[tuple[str, str], ...]:
    """Read a skeleton's edges from its drawing, which is SVG kept as text."""
    try:
        drawing = parse_xml(f"<svg>{label.findtext('svg', '')}</svg>".encode())
    except GmmexError:
        return ()
    circles = (circle for circle in drawing.iter("circle") if circle.get("data-label-name"))
    names = {circle.get("data-node-id"): clean_name(circle.get("data-label-name")) for circle in circles}
    edges = ((line.get("data-node-from"), line.get("data-node-to")) for line in drawing.iter("line"))
    return tuple((names[start], names[end]) for start, end in edges if start in names and end in names)


def _numbers(element: Element, *names: str) -> list[float]:
    return [number(element.get(name), name) for name in names]


def _coordinates(element: Element) -> list[float]:
    """Read a shape's `points`, as x, y, x, y and so on."""
    values = [number(text, "a coordinate") for text in element.get("points", "").replace(";", ",").split(",")]
    if len(values) % 2:
        raise GmmexError("its points are not pairs of numbers")
    return values


def _keypoints(element: Element) -> list[Keypoint]:
    """Read a `<points>` shape. If it has several points, their names are numbered."""
    if is_set(element.get("outside")):
        return []
    name = clean_name(element.get("label", "point"))
    values = _coordinates(element)
    visible = not is_set(element.get("occluded"))
    points = list(zip(values[::2], values[1::2], strict=True))
    if len(points) == 1:
        return [Keypoint(name, *points[0], visible)]
    return [Keypoint(f"{name} {position}", x, y, visible) for position, (x, y) in enumerate(points, 1)]


def _box(element: Element) -> Box:
    """Return the upright box round a box, polygon, mask or ellipse."""
    degrees = number(element.get("rotation") or 0, "rotation")
    if element.tag == "polygon":
        return boxes.holding(_coordinates(element))
    if element.tag == "mask":
        left, top, width, height = _numbers(element, "left", "top", "width", "height")
        return left, top, left + width, top + height
    if element.tag == "ellipse":
        x, y, rx, ry = _numbers(element, "cx", "cy", "rx", "ry")
        cos = math.cos(math.radians(degrees))
        sin = math.sin(math.radians(degrees))
        return boxes.around(x, y, 2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos))
    return upright_box(boxes.holding(_numbers(element, "xtl", "ytl", "xbr", "ybr")), degrees)


def _add_shape(element: Element, shapes: ShapeGroups) -> None:
    """Add one of an image's XML elements to its shapes, as a box, a polygon or keypoints."""
    group: Hashable = None if element.get("group_id") in ("0", "") else element.get("group_id")
    flags = {attribute.get("name") for attribute in element.findall("attribute") if is_set(attribute.text)}
    if not (name := clean_name(element.get("label", ""))):
        raise GmmexError("it has no label")
    if element.tag in ("box", "polygon", "mask", "ellipse"):
        label = Label(name, _box(element), (), "difficult" in flags, bool(flags & {"iscrowd", "is_crowd"}))
        if element.tag == "polygon":
            shapes.add_polygon(group, label)
        else:
            shapes.add_box(group, label)
    elif element.tag == "points":
        shapes.add_points(group, _keypoints(element))
    elif element.tag == "skeleton":
        points = [point for joint in element.findall("points") for point in _keypoints(joint)]
        if points and not shapes.has_object(group):
            group = object()  # a group of its own
            coordinates = [value for point in points for value in (point.x, point.y)]
            shapes.add_box(group, Label(name, boxes.holding(coordinates)))
        shapes.add_points(group, points)
    else:
        shapes.leave_out(f"shapes of the type '{element.tag!s}'", may_be_object=element.tag != "tag")
