"""Writing COCO: one JSON file for all the splits, beside a folder of images."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

from gmmex.formats.mirror_pairs import flip_indices
from gmmex.formats.reading import Label
from gmmex.formats.writing import ExportDataset, ExportImage, Files, plain
from gmmex.records import Category
from gmmex_core.geometry import boxes


def write(dataset: ExportDataset) -> Files:
    """Write the labels. `split`, `reviewed`, `partial`, `difficult` and `flip_idx` are gmmex's own keys."""
    categories = dataset.categories
    category_ids = dict(
        zip(categories, unique_ids([category.coco_id for category in categories.values()]), strict=True)
    )
    image_ids = unique_ids([image.coco_id for image in dataset.images])
    # pycocotools takes a match with the annotation 0 for no match, so that id is not kept.
    annotation_ids = iter(unique_ids([label.coco_id or None for image in dataset.images for label in image.labels]))
    has_keypoints = any(category.keypoints for category in categories.values())
    images = []
    annotations = []
    for image, image_id in zip(dataset.images, image_ids, strict=True):
        yield f"images/{image.name}", image
        images.append(_image(image, image_id))
        for label in image.labels:
            annotation = {"id": next(annotation_ids), "image_id": image_id, "category_id": category_ids[label.category]}
            annotations.append(annotation | _box_fields(label))
            if has_keypoints:  # pycocotools wants these of every annotation when it scores keypoints
                annotations[-1] |= _keypoint_fields(label, categories[label.category])
    document = {
        "info": {},
        "licenses": [],
        "categories": [_category(category, category_ids[name]) for name, category in categories.items()],
        "images": images,
        "annotations": annotations,
    }
    yield "annotations.json", json.dumps(document)


def unique_ids(imported_ids: Sequence[int | None]) -> list[int]:
    """Keep the ids that records were imported with, and give free ones to new records and to those that clash.

    >>> unique_ids([7, None, 3, 7])
    [7, 8, 3, 9]
    """
    free_ids = count(max((known for known in imported_ids if known is not None), default=0) + 1)
    ids: dict[int, None] = {}
    for imported_id in imported_ids:
        ids[next(free_ids) if imported_id is None or imported_id in ids else imported_id] = None
    return list(ids)


def _category(category: Category, category_id: int) -> dict[str, Any]:
    entry: dict[str, Any] = {"id": category_id, "name": category.name, "supercategory": category.supercategory}
    if category.keypoints:
        numbers = {name: position for position, name in enumerate(category.keypoints, 1)}
        edges = (edge for edge in category.skeleton if all(name in numbers for name in edge))
        entry["keypoints"] = category.keypoints
        entry["skeleton"] = [[numbers[start], numbers[end]] for start, end in edges]
        if category.mirror_pairs is not None and (indices := flip_indices(category)):
            entry["flip_idx"] = indices
    return entry


def _image(image: ExportImage, image_id: int) -> dict[str, Any]:
    width, height = image.size
    entry = {"id": image_id, "file_name": image.name, "width": width, "height": height, "split": image.split}
    return entry | ({"reviewed": True} if image.finished else {"reviewed": False, "partial": True})


def _box_fields(label: Label) -> dict[str, Any]:
    fields = {
        "bbox": [plain(value) for value in (*label.box[:2], *boxes.extent(label.box))],
        "area": plain(boxes.area(label.box)),
        "iscrowd": int(label.crowd),
        "segmentation": [],
    }
    return fields | {"difficult": 1} if label.difficult else fields


def _keypoint_fields(label: Label, category: Category) -> dict[str, Any]:
    placed = {point.name: (plain(point.x), plain(point.y), 2 if point.visible else 1) for point in label.keypoints}
    values = [value for name in category.keypoints for value in placed.get(name, (0, 0, 0))]
    return {"keypoints": values, "num_keypoints": len(placed)}
