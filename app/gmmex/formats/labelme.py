"""LabelMe: one JSON file an image, which may hold the image itself."""

import base64
import json
import math
from functools import partial
from pathlib import Path
from typing import Any

from gmmex.formats.grouping import Shapes
from gmmex.formats.reading import Label, Reading, Sheet, clean_name, entries, label_bytes, number, recorded_size
from gmmex.formats.report import Report
from gmmex.formats.writing import Bundle, Files, plain
from gmmex.records import Keypoint
from gmmex_core import boxes
from gmmex_core.errors import GmmexError


def read(path: Path, document: dict[str, Any], report: Report) -> Reading:
    names = [*filter(None, [str(document.get("imagePath") or "")]), path.with_suffix("").as_posix() + ".*"]
    sheet = Sheet(path, names, size=recorded_size(document.get("imageWidth"), document.get("imageHeight")))
    sheet.partial, sheet.split = _flag(document, "partial"), clean_name(document.get("split") or "") or None
    sheet.embedded = partial(_embedded, path) if document.get("imageData") else None
    shapes = Shapes()
    for position, entry in enumerate(entries(document, "shapes"), 1):
        with sheet.trying(f"shape {position}", report):
            _add(entry, shapes)
    shapes.finish(sheet, report)
    return Reading([sheet])


def _embedded(path: Path) -> bytes:
    """Read again when it is wanted, so that a folder's images are not all held at once."""
    try:
        return base64.b64decode(json.loads(label_bytes(path))["imageData"])
    except (OSError, ValueError, TypeError, KeyError):
        raise GmmexError(f"the image inside {path.name} is damaged") from None


def _flag(entry: dict[str, Any], name: str) -> bool:
    return entry.get(name) is True or (isinstance(flags := entry.get("flags"), dict) and flags.get(name) is True)


def _add(entry: dict[str, Any], shapes: Shapes) -> None:
    kind, points = str(entry.get("shape_type") or "polygon"), entry.get("points")
    if not (name := clean_name(entry.get("label") or "")):
        raise GmmexError("it has no label")
    if not (isinstance(points, list) and points and all(isinstance(each, list) and len(each) == 2 for each in points)):
        raise GmmexError("its points are not pairs of numbers")
    values = [number(value, "a coordinate") for point in points for value in point]
    group = None if entry.get("group_id") is None else str(entry["group_id"])
    if kind == "point":
        shapes.add_points(group, [Keypoint(name, values[0], values[1], not _flag(entry, "occluded"))])
    elif kind in ("rectangle", "mask", "polygon", "rotation", "oriented_rectangle", "circle"):
        across = 2 * math.dist(values[:2], values[-2:])
        box = boxes.around(values[0], values[1], across, across) if kind == "circle" else boxes.holding(values)
        shapes.add(
            group, Label(name, box, (), _flag(entry, "difficult"), _flag(entry, "crowd")), outline=kind == "polygon"
        )
    else:
        shapes.dropped[f"shapes of the type '{clean_name(kind)}'"] += 1


def write(bundle: Bundle) -> Files:
    def shape(name: str, kind: str, values: tuple[float, ...], group: int | None, **flags: bool) -> dict[str, Any]:
        points = [[plain(x), plain(y)] for x, y in zip(values[::2], values[1::2], strict=True)]
        raised = {flag: True for flag, on in flags.items() if on}
        return {
            "label": name,
            "points": points,
            "group_id": group,
            "description": "",
            "shape_type": kind,
            "flags": raised,
        }

    for item in bundle.items:
        yield item.name, item
        shapes = []
        for index, each in enumerate(item.labels):
            group = index if each.keypoints else None
            shapes.append(
                shape(each.category, "rectangle", each.box, group, difficult=each.difficult, crowd=each.crowd)
            )
            shapes += [shape(p.name, "point", (p.x, p.y), group, occluded=not p.visible) for p in each.keypoints]
        document = {
            "version": "5.0.0",
            "flags": {"reviewed": True} if item.finished else {},
            "shapes": shapes,
            "imagePath": item.name,
            "imageData": None,
            "imageHeight": item.size[1],
            "imageWidth": item.size[0],
            "split": item.split,
        }
        yield f"{item.stem}.json", json.dumps(document, indent=2)
