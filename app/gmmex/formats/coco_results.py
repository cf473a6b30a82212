"""COCO's format for results: a list of detections, which name their image and category by id."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from gmmex.formats.json_lists import save_list
from gmmex.formats.reading import clean_name, label_bytes
from gmmex_core.errors import GmmexError


@dataclass(frozen=True)
class CocoIds:
    """The ids that COCO results give to images and categories, by name."""

    images: Mapping[str, Any]
    categories: Mapping[str, Any]
    keypoints: Mapping[str, Sequence[str]]  # each category's, in order

    @classmethod
    def counted(cls, images: Iterable[str], keypoints: Mapping[str, Sequence[str]]) -> "CocoIds":
        """Number the images and the categories from 1, in order."""
        of_images, of_categories = ({name: i for i, name in enumerate(names, 1)} for names in (images, keypoints))
        return cls(of_images, of_categories, keypoints)

    @classmethod
    def read(cls, path: Path, files: Mapping[str, Path], keypoints: Mapping[str, Sequence[str]]) -> "CocoIds":
        """Read the ids of these images, and of the categories that `keypoints` names, from a COCO label file."""
        try:
            document = json.loads(label_bytes(path))
            listed: dict[tuple[str, ...], Any] = {
                _parts(entry["file_name"]): entry["id"] for entry in document["images"]
            }
            categories = {clean_name(entry["name"]): entry for entry in document["categories"] if "id" in entry}
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise GmmexError(f"{path} is not a COCO label file: {error!r}.") from None
        by_name: dict[str, list[Any]] = {}
        for parts, image_id in listed.items():
            by_name.setdefault(parts[-1], []).append(image_id)
        images = {}
        for name, file in files.items():
            tails = (_parts(file.as_posix())[start:] for start in range(len(file.parts)))
            found = [listed[tail] for tail in tails if tail in listed][:1] or by_name.get(_parts(file.name)[0], [])
            if len(found) != 1:
                raise GmmexError(f"{path} lists {'several images' if found else 'no image'} called {name}.")
            images[name] = found[0]
        if missing := [name for name in keypoints if name not in categories]:
            raise GmmexError(f"{path} has no category '{missing[0]}'.")
        order = {
            name: tuple(map(clean_name, categories[name].get("keypoints") or own)) for name, own in keypoints.items()
        }
        return cls(images, {name: categories[name]["id"] for name in keypoints}, order)


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(clean_name(name.replace("\\", "/"))).parts or ("",)


def write(path: Path, detections: Iterable[Mapping[str, Any]], ids: CocoIds) -> None:
    """`detections` are as `gmmex detect` gives them. The names are written beside the ids."""

    def result_of(detection: Mapping[str, Any]) -> dict[str, Any]:
        x0, y0, x1, y1 = detection["box"]
        image = detection["image"]
        category = detection["category"]
        result = {
            "image_id": ids.images[image],
            "category_id": ids.categories[category],
            "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
            "score": detection["score"],
            "file_name": image,
            "category": category,
        }
        if points := detection.get("keypoints"):
            triples = ((*points[name], 1) if name in points else (0, 0, 0) for name in ids.keypoints[category])
            result["keypoints"] = [value for triple in triples for value in triple]
        return result

    save_list(path, map(result_of, detections))
