"""Small files and scenes that tests make for themselves."""

import io
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from gmmex.formats.collection import gather
from gmmex.store import images, labels
from gmmex.workflows.importing import ImportOptions, import_collection
from gmmex.workflows.sample import scenes
from gmmex_core.geometry import boxes
from gmmex_core.runtime.progress import Progress

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def cat_scenes(numbers):
    """The sample's scenes as arrays, and their cats as (image, box, keypoints)."""
    pictures, objects = [], []
    for number in numbers:
        picture, found = scenes.scene(number)
        cats = [each for each in found if each.category == "cat"]
        objects += [(len(pictures), cat.box, {p.name: (p.x, p.y) for p in cat.keypoints}) for cat in cats]
        pictures.append(np.asarray(picture))
    return pictures, objects


def box_on(cat, keypoint, width=0.35, height=0.35):
    """An exemplar on one of a cat's keypoints."""
    image, box, points = cat
    return image, boxes.around(*points[keypoint], width * boxes.size(box), height * boxes.size(box))


def noise(width=64, height=48, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def field(count, side, seed, size=(480, 360)):
    """Rings with a bar, scattered among plain discs and squares on noise, with the rings' boxes."""
    random, step = np.random.default_rng(seed), int(1.45 * side)
    picture = Image.fromarray(110 + noise(*size, seed) // 8).resize((3 * size[0], 3 * size[1]))
    draw, found = ImageDraw.Draw(picture), []
    places = random.permutation(
        [(x, y) for x in range(2, size[0] - step, step) for y in range(2, size[1] - step, step)]
    )
    for index, place in enumerate(places[: count + count // 3 + 8]):
        corner = place + random.uniform(0, 0.3 * side, 2)
        x0, y0, x1, y1 = 3 * np.r_[corner, corner + side * random.uniform(0.9, 1.1)]
        if index < count:
            draw.ellipse((x0, y0, x1, y1), outline="white", width=side // 2)
            draw.line((x0, (y0 + y1) / 2, x1, (y0 + y1) / 2), fill="black", width=side // 2)
            found.append((x0 / 3, y0 / 3, x1 / 3, y1 / 3))
        else:
            (draw.ellipse, draw.rectangle)[index % 2]((x0, y0, x1, y1), fill="white")
    return np.asarray(picture.reduce(3)), found


def encoded(image, kind="PNG", **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_image(path, width=64, height=48, seed=0):
    return write(path, encoded(noise(width, height, seed), "JPEG"))


def voc_object(box, name="cat", extra=""):
    corners = "".join(f"<{tag}>{v}</{tag}>" for tag, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    return f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object>"


def voc(*objects, head=""):
    return f"<annotation>{head}{''.join(objects)}</annotation>"


def coco(*annotations, file="a.jpg", keypoints=(), **image):
    return {
        "images": [{"id": 1, "file_name": file, **image}],
        "categories": [{"id": 1, "name": "cat", "keypoints": list(keypoints)}],
        "annotations": [{"id": i, "image_id": 1, "category_id": 1, **each} for i, each in enumerate(annotations)],
    }


def bring_in(project, *paths, folder=None, split=None, progress=None, **options):
    progress = progress or Progress()
    return import_collection(project, gather(paths, folder, split, progress), progress, ImportOptions(**options))


def contents(project):
    """Each image's name, with its objects."""
    with project.reading() as db:
        return {image.name: labels.list_objects(db, image_id=image.id) for image in images.list_images(db)}


def boxes_in(project):
    return {name: [each.box for each in objects] for name, objects in contents(project).items()}
