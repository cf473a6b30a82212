"""COCO: one JSON file for many images, with boxes as x, y, width, height, and keypoints."""

import re
from pathlib import Path
from typing import Any

from gmmex.formats.reading import Label, Reading, Sheet, clean_name, number, recorded_size
from gmmex.formats.report import Report
from gmmex.records import Keypoint
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError

_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


def read(path: Path, document: dict[str, Any], report: Report) -> Reading:
    reading, split = Reading(), _split_in(path.stem) or _split_in(path.parent.name, whole=True)
    categories: dict[str, tuple[str, tuple[str, ...]]] = {}
    for entry in _entries(document, "categories"):
        points = entry.get("keypoints") or ()
        if not isinstance(points, list | tuple):
            raise GmmexError("a category's 'keypoints' is not a list of names")
        name, names = clean_name(entry.get("name") or entry.get("id")), tuple(map(clean_name, points))
        if len(set(names)) < len(names):
            raise GmmexError(f"the category '{name}' names a keypoint twice")
        categories[_id(entry.get("id"), categories, "categories")] = name, names
        reading.keypoint_names[name] = names

    sheets: dict[str, Sheet] = {}
    for entry in _entries(document, "images"):
        if not isinstance(file := entry.get("file_name"), str):
            report.skip(path, f"image {entry.get('id')} has no file_name")
            continue
        size = recorded_size(entry.get("width"), entry.get("height"))
        sheets[_id(entry.get("id"), sheets, "images")] = Sheet(path, [file], size=size, split=split)

    for entry in _entries(document, "annotations"):
        try:
            sheet, category = (
                sheets.get(_id(entry.get("image_id"))),
                categories.get(_id(entry.get("category_id"))),
            )
            if sheet is None or category is None:
                key = "image_id" if sheet is None else "category_id"
                raise GmmexError(f"its {key} {entry.get(key)!r} is not listed")
            box, points = _box(entry, report), _keypoints(entry, category[1])
            sheet.labels.append(Label(category[0], box, points, _flag(entry, "difficult"), _flag(entry, "iscrowd")))
        except GmmexError as error:
            if sheet:
                sheet.partial = True
            report.skip(path, f"annotation {entry.get('id')} is left out: {error}")
    reading.sheets = list(sheets.values())
    return reading


def _split_in(name: str, *, whole: bool = False) -> str | None:
    """The split that a name such as `instances_val2017` speaks of, if it is just one."""
    found = {match[1] for match in _SPLIT.finditer(name.lower()) if not whole or match[0] == name.lower()}
    return found.pop() if len(found) == 1 else None


def _entries(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise GmmexError(f"'{key}' is not a list of objects")
    return entries


def _id(value: object, taken: dict[str, Any] | None = None, what: str = "") -> str:
    """Ids are opaque, except that 7, 7.0 and "7" are one id."""
    key = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if taken and key in taken:
        raise GmmexError(f"two {what} have the id {key}")
    return key


def _flag(entry: dict[str, Any], key: str) -> bool:
    return entry.get(key) in (1, "1", "true")


def _numbers(values: object, what: str) -> list[float]:
    if not isinstance(values, list):
        raise GmmexError(f"{what} is not a list of numbers")
    return [number(value, f"a value of {what}") for value in values]


def _box(entry: dict[str, Any], report: Report) -> Box:
    polygons = entry.get("segmentation")
    if not entry.get("bbox") and isinstance(polygons, list):
        points = [value for polygon in polygons for value in _numbers(polygon, "segmentation")]
        if len(points) >= 4:
            report.repaired["boxes were taken from polygons"] += 1
            return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    values = _numbers(entry.get("bbox"), "bbox")
    if len(values) != 4:
        raise GmmexError("bbox is not four numbers")
    x, y, width, height = values
    if min(width, height) < 0:
        report.repaired["boxes had their corners swapped"] += 1
    return boxes.spanning(x, y, x + width, y + height)


def _keypoints(entry: dict[str, Any], names: tuple[str, ...]) -> tuple[Keypoint, ...]:
    values = _numbers(entry.get("keypoints") or [], "keypoints")
    if values and not names and len(values) % 3 == 0:
        names = tuple(str(position + 1) for position in range(len(values) // 3))
    if values and len(values) != 3 * len(names):
        raise GmmexError(f"it has {len(values)} keypoint values, and its category has {len(names)} keypoints")
    triples = zip(names, values[::3], values[1::3], values[2::3], strict=False)
    return tuple(Keypoint(name, x, y, state >= 2) for name, x, y, state in triples if state > 0)
