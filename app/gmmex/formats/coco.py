"""Reading COCO: one JSON file for many images, with boxes as x, y, width and height, and keypoints."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from gmmex.formats.mirror_pairs import pairs_from_flip_indices
from gmmex.formats.reading import (
    BOX_FROM_POLYGON,
    SWAPPED_CORNERS,
    ImageAnnotations,
    Label,
    ParsedLabels,
    clean_name,
    entries,
    is_set,
    number,
    numbered_keypoints,
    recorded_size,
    upright_box,
)
from gmmex.formats.report import Report
from gmmex.formats.splits import split_mentioned, split_named, standard_split
from gmmex.records import DEFAULT_CATEGORY, Category, Keypoint
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

JsonObject = dict[str, Any]


def read(path: Path, document: JsonObject, report: Report) -> ParsedLabels:
    """Read a COCO file. One with no `annotations` only lists images, and finishes none of them."""
    categories = _read_categories(document)
    annotation_sets = _read_images(path, document, report)
    used_ids = set()
    for entry in entries(document, "annotations"):
        what = f"annotation {entry.get('id')}"
        annotations = annotation_sets.get(_key(entry.get("image_id")))
        if annotations is None:
            report.skip(path, f"{what} is left out: its image_id {entry.get('image_id')!r} is not listed")
            continue
        with annotations.trying(what, report):
            category_key = _key(entry.get("category_id"))
            category = _with_numbered_keypoints(_category_of(entry, categories, report), entry)
            annotations.labels.append(_label(entry, category, report))
            used_ids.add(category_key)
            if category_key in categories:
                categories[category_key] = category
            if isinstance(entry.get("score"), float) and entry["score"] < 1:  # a model's prediction
                annotations.partial = True
    parsed = ParsedLabels(list(annotation_sets.values()))
    for key, category in categories.items():
        # Roboflow lists an unused parent category, which may have the name of a real one.
        if category.name not in parsed.categories or key in used_ids:
            parsed.categories[category.name] = category
    return parsed


def _key(value: object) -> str:
    """Return an id in the form in which ids are compared. Ids are opaque, except that 7, 7.0 and "7" are one."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _stored_id(value: object) -> int | None:
    """Return an id as the whole number that an export gives back, or None if it is no such number."""
    key = _key(value)
    return int(key) if key.isascii() and key.isdigit() and len(key) <= 18 else None


def _read_categories(document: JsonObject) -> dict[str, Category]:
    """Read the categories, by id and in the file's order."""
    categories: dict[str, Category] = {}
    for entry in entries(document, "categories"):
        key = _key(entry.get("id"))
        listed = entry.get("keypoints") or []
        if key in categories:
            raise GmmexError(f"two categories have the id {key}")
        if not isinstance(listed, list):
            raise GmmexError("a category's 'keypoints' is not a list of names")
        name = clean_name("" if entry.get("name") is None else entry["name"]) or key
        keypoints = tuple(map(clean_name, listed))
        if len(set(keypoints)) < len(keypoints):
            raise GmmexError(f"the category '{name}' names a keypoint twice")
        categories[key] = Category(
            0,
            name,
            keypoints,
            coco_id=_stored_id(key),
            supercategory=clean_name(entry.get("supercategory") or ""),
            skeleton=_skeleton(entry.get("skeleton"), keypoints),
            mirror_pairs=pairs_from_flip_indices(_whole_numbers(entry.get("flip_idx")), keypoints),
        )
    return categories


def _whole_numbers(values: object) -> list[int] | None:
    """Return a list of positions, or None if the value is anything else."""
    if not isinstance(values, list):
        return None
    numbers = [position for position in map(_stored_id, values) if position is not None]
    return numbers if len(numbers) == len(values) else None


def _skeleton(edges: object, keypoints: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Name the keypoints that each edge joins. COCO counts them from 1, but a file that uses a 0 counts from 0."""
    if not isinstance(edges, list):
        return ()
    pairs = [pair for pair in map(_whole_numbers, edges) if pair and len(pair) == 2]
    names = dict(enumerate(keypoints, 0 if any(0 in pair for pair in pairs) else 1))
    return tuple((names[start], names[end]) for start, end in pairs if start in names and end in names)


def _read_images(path: Path, document: JsonObject, report: Report) -> dict[str, ImageAnnotations]:
    """Start each image's annotations, by id. `split`, `partial` and `reviewed` are gmmex's own keys."""
    file_split = split_mentioned(path.stem) or split_named(path.parent.name)
    has_annotations = document.get("annotations") is not None
    annotation_sets: dict[str, ImageAnnotations] = {}
    for entry in entries(document, "images"):
        key = _key(entry.get("id"))
        file_name = entry.get("file_name")
        if not isinstance(file_name, str):
            report.skip(path, f"image {key} has no file_name")
            continue
        if key in annotation_sets:
            raise GmmexError(f"two images have the id {key}")
        annotation_sets[key] = ImageAnnotations(
            path,
            [file_name],
            size=recorded_size(entry.get("width"), entry.get("height")),
            split=standard_split(entry["split"]) if "split" in entry else file_split,
            partial=(is_set(entry.get("partial")) or not has_annotations) and not is_set(entry.get("reviewed")),
            coco_id=_stored_id(key),
            subset=path.stem.rpartition("_")[2],  # as in instances_val2017
        )
    return annotation_sets


def _category_of(entry: JsonObject, categories: dict[str, Category], report: Report) -> Category:
    category_id = entry.get("category_id")
    if _key(category_id) in categories:
        return categories[_key(category_id)]
    if category_id is None:
        report.repaired[f"boxes have no category, and are called '{DEFAULT_CATEGORY}'"] += 1
        return Category(0, DEFAULT_CATEGORY)
    raise GmmexError(f"its category_id {category_id!r} is not listed")


def _with_numbered_keypoints(category: Category, entry: JsonObject) -> Category:
    """Give a category that names no keypoints as many numbered ones as an annotation has, absent ones included."""
    values = entry.get("keypoints")
    if category.keypoints or not values or not isinstance(values, list):
        return category
    return replace(category, keypoints=numbered_keypoints(len(values) // 3))


def _label(entry: JsonObject, category: Category, report: Report) -> Label:
    """Read one annotation. CVAT adds `attributes`, which hold a box's rotation and the user's own flags."""
    attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
    box = upright_box(_box(entry, report), number(attributes.get("rotation") or 0, "rotation"))
    crowd = is_set(entry.get("iscrowd"))
    if crowd and isinstance(entry.get("segmentation"), dict) and "occluded" in attributes:
        # CVAT sets iscrowd on every mask, merely to say that it is run-length encoded.
        crowd = is_set(attributes.get("is_crowd")) or is_set(attributes.get("iscrowd"))
    is_ignored = is_set(entry.get("ignore")) and not crowd
    difficult = is_ignored or is_set(entry.get("difficult")) or is_set(attributes.get("difficult"))
    keypoints = _keypoints(entry, category.keypoints)
    return Label(category.name, box, keypoints, difficult, crowd, _stored_id(entry.get("id")))


def _numbers(values: object, what: str) -> list[float]:
    if not isinstance(values, list):
        raise GmmexError(f"{what} is not a list of numbers")
    return [number(value, f"a value of {what}") for value in values]


def _box(entry: JsonObject, report: Report) -> Box:
    """Read an annotation's `bbox`, or else take the box round its polygons."""
    polygons = entry.get("segmentation")
    if not entry.get("bbox") and polygons and isinstance(polygons, list):
        if not isinstance(polygons[0], list):  # VIA writes one polygon without the list round it
            polygons = [polygons]
        coordinates = [value for polygon in polygons for value in _numbers(polygon, "segmentation")]
        if len(coordinates) >= 4:
            report.repaired[BOX_FROM_POLYGON] += 1
            return boxes.holding(coordinates)
    values = _numbers(entry.get("bbox"), "bbox")
    if len(values) != 4:
        raise GmmexError("bbox is not four numbers")
    x, y, width, height = values
    if min(width, height) < 0:
        report.repaired[SWAPPED_CORNERS] += 1
    return boxes.spanning(x, y, x + width, y + height)


def _keypoints(entry: JsonObject, names: tuple[str, ...]) -> tuple[Keypoint, ...]:
    """Read an annotation's keypoints. The visibility 0 means absent, 1 occluded and 2 visible."""
    values = _numbers(entry.get("keypoints") or [], "keypoints")
    if values and len(values) != 3 * len(names):
        raise GmmexError(f"it has {len(values)} keypoint values, and its category has {len(names)} keypoints")
    triples = zip(names, values[::3], values[1::3], values[2::3], strict=False)
    return tuple(Keypoint(name, x, y, visibility >= 2) for name, x, y, visibility in triples if visibility > 0)
