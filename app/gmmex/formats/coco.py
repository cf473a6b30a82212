"""COCO: one JSON file for many images, with boxes as x, y, width, height, and keypoints."""

import json
from pathlib import Path
from typing import Any

from gmmex.formats.reading import Label, Reading, Sheet, clean_name, entries, is_set, number, recorded_size, split_in
from gmmex.formats.report import Report
from gmmex.formats.writing import Bundle, Files, plain
from gmmex.records import Category, Keypoint
from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.errors import GmmexError


def read(path: Path, document: dict[str, Any], report: Report) -> Reading:
    reading, split = Reading(), split_in(path.stem) or split_in(path.parent.name, whole=True)
    categories: dict[str, tuple[str, tuple[str, ...]]] = {}
    for entry in entries(document, "categories"):
        points = entry.get("keypoints") or ()
        if not isinstance(points, list | tuple):
            raise GmmexError("a category's 'keypoints' is not a list of names")
        name, names = clean_name(entry.get("name") or entry.get("id")), tuple(map(clean_name, points))
        if len(set(names)) < len(names):
            raise GmmexError(f"the category '{name}' names a keypoint twice")
        categories[_id(entry.get("id"), categories, "categories")] = name, names
        reading.categories[name] = Category(0, name, names)

    sheets: dict[str, Sheet] = {}
    for entry in entries(document, "images"):
        if not isinstance(file := entry.get("file_name"), str):
            report.skip(path, f"image {entry.get('id')} has no file_name")
            continue
        size = recorded_size(entry.get("width"), entry.get("height"))
        own = clean_name(entry.get("split") or "") or None if "split" in entry else split
        sheets[_id(entry.get("id"), sheets, "images")] = Sheet(
            path,
            [file],
            size=size,
            split=own and (split_in(own, whole=True) or own),
            partial=is_set(entry.get("partial")),
            coco_id=entry["id"] if type(entry.get("id")) is int else None,
        )

    for entry in entries(document, "annotations"):
        try:
            sheet, category = (
                sheets.get(_id(entry.get("image_id"))),
                categories.get(_id(entry.get("category_id"))),
            )
            if sheet is None or category is None:
                key = "image_id" if sheet is None else "category_id"
                raise GmmexError(f"its {key} {entry.get(key)!r} is not listed")
            box, points = _box(entry, report), _keypoints(entry, category[1])
            sheet.labels.append(
                Label(category[0], box, points, is_set(entry.get("difficult")), is_set(entry.get("iscrowd")))
            )
        except GmmexError as error:
            if sheet:
                sheet.partial = True
            report.skip(path, f"annotation {entry.get('id')} is left out: {error}")
    reading.sheets = list(sheets.values())
    return reading


def _id(value: object, taken: dict[str, Any] | None = None, what: str = "") -> str:
    """Ids are opaque, except that 7, 7.0 and "7" are one id."""
    key = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if taken and key in taken:
        raise GmmexError(f"two {what} have the id {key}")
    return key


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
            return boxes.holding(points)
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


def write(bundle: Bundle) -> Files:
    """One file for all the splits. `split`, `reviewed` and `difficult` are gmmex's own keys."""
    ids = {name: index for index, name in enumerate(bundle.categories, 1)}
    categories = [
        {"id": ids[name], "name": name, "supercategory": ""} | ({"keypoints": points, "skeleton": []} if points else {})
        for name, points in bundle.categories.items()
    ]
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for item in bundle.items:
        yield f"images/{item.name}", item
        facts = {"file_name": item.name, "width": item.size[0], "height": item.size[1]}
        images.append({"id": len(images) + 1, **facts, "split": item.split, "reviewed": item.finished})
        for each in item.labels:
            annotation = {
                "id": len(annotations) + 1,
                "image_id": len(images),
                "category_id": ids[each.category],
                "bbox": [plain(value) for value in (*each.box[:2], *boxes.extent(each.box))],
                "area": plain(boxes.area(each.box)),
                "iscrowd": int(each.crowd),
                "segmentation": [],
            } | ({"difficult": 1} if each.difficult else {})
            if names := bundle.categories[each.category]:
                placed = {p.name: (plain(p.x), plain(p.y), 1 + p.visible) for p in each.keypoints}
                annotation["keypoints"] = [value for name in names for value in placed.get(name, (0, 0, 0))]
                annotation["num_keypoints"] = len(placed)
            annotations.append(annotation)
    document = {"info": {}, "licenses": [], "categories": categories, "images": images, "annotations": annotations}
    yield "annotations.json", json.dumps(document)
