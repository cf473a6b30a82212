"""Choosing a project's images and categories: by name, by split, and by whether a model has seen them."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from gmmex.records import HELD_OUT, AnyShape, Category, ImageInfo, ModelInfo, ObjectBox
from gmmex.store import images, labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Connection
from gmmex_core.errors import GmmexError
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box


def in_split(all_images: Sequence[ImageInfo], split: str | None) -> list[ImageInfo]:
    """Return the images of a split, which must have some."""
    chosen = [image for image in all_images if image.split == split]
    if not chosen:
        known = ", ".join(sorted({image.split for image in all_images if image.split})) or "none"
        raise GmmexError(f"No image is in the split '{split}'. The project's splits: {known}.")
    return chosen


def training_images(all_images: Sequence[ImageInfo], split: str | None) -> list[ImageInfo]:
    """Return the images to train on: a split's, or with none those that are not held out, or else all."""
    if not all_images:
        raise GmmexError("The project has no images yet.")
    if split is not None:
        return in_split(all_images, split)
    return [image for image in all_images if image.split not in HELD_OUT] or list(all_images)


def find_image(db: Connection, all_images: Sequence[ImageInfo], name: str) -> ImageInfo:
    """Return the image with this name, or whose path ends with it."""

    def tidy(text: str) -> str:
        return unicodedata.normalize("NFC", text.replace("\\", "/"))

    found = [image for image in all_images if tidy(image.name) == tidy(name)]
    if not found:
        paths = images.image_paths(db)
        ends = (f"/{tidy(name)}", tidy(Path(name).resolve().as_posix()))
        found = [image for image in all_images if tidy(paths[image.id]).endswith(ends)]
    if len(found) > 1:
        raise GmmexError(f"Several images are called {name}: {', '.join(image.name for image in found[:5])}.")
    if not found:
        raise GmmexError(f"The project has no image called {name}.")
    return found[0]


def find_category(categories: Sequence[Category], name: str) -> Category:
    """Return the category of this name. Raises `GmmexError` if there is none."""
    for category in categories:
        if category.name == unicodedata.normalize("NFC", name.strip()):
            return category
    known = ", ".join(category.name for category in categories) or "none"
    raise GmmexError(f"There is no category '{name}'. The project's categories: {known}.")


def usable_counts(db: Connection, image_ids: Collection[int]) -> Counter[str]:
    """Count the boxes on these images that a detector can learn from, by category name."""
    names = {category.id: category.name for category in list_categories(db)}
    counts: Counter[str] = Counter()
    for image_id, category_id, count in labels.plain_counts(db):
        if image_id in image_ids:
            counts[names[category_id]] += count
    return counts


def category_under(shapes: Sequence[AnyShape], box: Box) -> int | None:
    """Return the category of the shape that a box fits best, among those that hold its centre."""
    holding = [shape for shape in shapes if boxes.contains(shape.box, *boxes.centre(box))]
    return max(holding, key=lambda shape: boxes.iou(shape.box, box)).category_id if holding else None


def seen_images(all_images: Sequence[ImageInfo], model: ModelInfo) -> list[ImageInfo]:
    """Return the images that reached a model, here or in the project that it was exported from."""
    ids = set(model.image_ids)
    elsewhere = set((model.origin and model.origin.trained_on) or ())
    return [
        image
        for image in all_images
        if image.id in ids or image.digest[:16] in elsewhere or image.digest in model.removed_digests
    ]


def unseen_images(all_images: Sequence[ImageInfo], model: ModelInfo) -> list[ImageInfo]:
    """Return the images whose bytes did not reach a model. They may be near-copies of some that did."""
    seen = {image.digest for image in seen_images(all_images, model)}
    return [image for image in all_images if image.digest not in seen]


def digest(shapes: Sequence[AnyShape], chosen: Sequence[ImageInfo]) -> str:
    """Return a fingerprint of those shapes that lie on these images."""
    ids = {image.id for image in chosen}
    seen = []
    for shape in shapes:
        if shape.image_id in ids:
            facts: list[object] = [shape.image_id, shape.box]
            if isinstance(shape, ObjectBox):
                facts += [
                    shape.difficult,
                    shape.crowd,
                    sorted((point.name, point.x, point.y, point.visible) for point in shape.keypoints),
                ]
            seen.append(json.dumps(facts))
    return hashlib.sha256("".join(sorted(seen)).encode()).hexdigest()


def labels_have_changed(db: Connection, model: ModelInfo) -> bool:
    """Return whether training the model again would see other labels."""
    if model.origin:
        return False
    try:
        chosen = training_images(images.list_images(db), model.split)
    except GmmexError:
        return True
    objects, exemplars = (
        digest(read(db, category_id=model.category.id), chosen) for read in (labels.list_objects, labels.list_exemplars)
    )
    return model.objects_digest not in ("", objects) or model.exemplars_digest not in ("", exemplars)
