"""LabelMe: one JSON file for each image, which may hold the image itself."""

import base64
import json
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gmmex.formats.grouping import ShapeGroups
from gmmex.formats.reading import (
    ImageAnnotations,
    Label,
    ParsedLabels,
    clean_name,
    entries,
    is_set,
    label_bytes,
    number,
    recorded_size,
)
from gmmex.formats.report import Report
from gmmex.formats.splits import standard_split
from gmmex.formats.writing import ExportDataset, Files, plain
from gmmex.records import Keypoint
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes

_BOX_SHAPES = ("rectangle", "mask", "rotation", "oriented_rectangle")


def read(path: Path, document: dict[str, Any], report: Report) -> ParsedLabels:
    """Read one LabelMe file. `split`, and the flags `partial` and `reviewed`, are gmmex's own."""
    image_path = str(document.get("imagePath") or "")
    annotations = ImageAnnotations(
        path,
        [image_path] if image_path else [],
        size=recorded_size(document.get("imageWidth"), document.get("imageHeight")),
        split=standard_split(document.get("split")),
        partial=_flag(document, "partial") and not _flag(document, "reviewed"),
        embedded=partial(_embedded_image, path) if document.get("imageData") else None,
        named_after_image=True,
    )
    shapes = ShapeGroups()
    for position, entry in enumerate(entries(document, "shapes"), 1):
        with annotations.trying(f"shape {position}", report):
            _add_shape(entry, shapes)
    shapes.finish(annotations, report)
    return ParsedLabels([annotations])


def _embedded_image(path: Path) -> bytes:
    """Read the image inside a file when it is wanted, so that a folder's images are not all held at once."""
    try:
        return base64.b64decode(json.loads(label_bytes(path))["imageData"])
    except (OSError, ValueError, TypeError, KeyError):
        raise GmmexError(f"the image inside {path.name} is damaged") from None


def _flag(entry: dict[str, Any], name: str) -> bool:
    """Tell whether a flag is on, as a key of its own or among `flags`."""
    flags = entry.get("flags")
    return is_set(entry.get(name)) or (isinstance(flags, dict) and is_set(flags.get(name)))


def _add_shape(entry: dict[str, Any], shapes: ShapeGroups) -> None:
    """Add one entry of a LabelMe file to its image's shapes."""
    kind = clean_name(entry.get("shape_type") or "polygon")
    points = entry.get("points")
    if not (name := clean_name("" if entry.get("label") is None else entry["label"])):
        raise GmmexError("it has no label")
    if not (isinstance(points, list) and points and all(isinstance(pair, list) and len(pair) == 2 for pair in points)):
        raise GmmexError("its points are not pairs of numbers")
    values = [number(value, "a coordinate") for pair in points for value in pair]
    group = None if entry.get("group_id") in (None, "") else str(entry["group_id"]).removesuffix(".0")
    label = Label(name, boxes.holding(values), (), _flag(entry, "difficult"), _flag(entry, "crowd"))
    if kind == "point":
        shapes.add_points(group, [Keypoint(name, values[0], values[1], not _flag(entry, "occluded"))])
    elif kind == "polygon":
        shapes.add_polygon(group, label)
    elif kind == "circle":  # its centre, and a point on it
        diameter = 2 * math.dist(values[:2], values[-2:])
        shapes.add_box(group, replace(label, box=boxes.around(values[0], values[1], diameter, diameter)))
    elif kind in _BOX_SHAPES:
        shapes.add_box(group, label)
    else:
        shapes.leave_out(f"shapes of the type '{kind}'")


def write(dataset: ExportDataset) -> Files:
    """Write a JSON file beside each image. An object's keypoints share a group with its box."""
    for image in dataset.images:
        yield image.name, image
        shapes = []
        for index, label in enumerate(image.labels):
            group = index if label.keypoints else None
            flags = {"difficult": label.difficult, "crowd": label.crowd}
            shapes.append(_shape(label.category, "rectangle", label.box, group, flags))
            for point in label.keypoints:
                shapes.append(_shape(point.name, "point", (point.x, point.y), group, {"occluded": not point.visible}))
        document = {
            "version": "5.0.0",
            "flags": {"reviewed": True} if image.finished else {"partial": True},
            "shapes": shapes,
            "imagePath": image.name,
            "imageData": None,
            "imageHeight": image.size[1],
            "imageWidth": image.size[0],
            "split": image.split,
        }
        yield f"{image.stem}.json", json.dumps(document, indent=2)


def _shape(
    name: str, kind: str, values: tuple[float, ...], group: int | None, flags: dict[str, bool]
) -> dict[str, Any]:
    """Make one entry of a LabelMe file."""
    return {
        "label": name,
        "points": [[plain(x), plain(y)] for x, y in zip(values[::2], values[1::2], strict=True)],
        "group_id": group,
        "description": "",
        "shape_type": kind,
        "flags": {flag: True for flag, is_on in flags.items() if is_on},
    }
