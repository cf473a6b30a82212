"""The sample's scenes: composites of freely licensed photographs that come with scikit-image."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from skimage import data

from gmmex.formats.reading import Label
from gmmex.records import Keypoint
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import mirrored_name

SIZE = (560, 420)


@dataclass(frozen=True)
class Subject:
    """What is cut out of a photograph: the union of some ellipses."""

    name: str
    photograph: str
    ellipses: tuple[Box, ...]
    keypoints: dict[str, tuple[float, float]]


CAT = Subject(
    "cat",
    "chelsea",
    ((45, 4, 368, 297),),
    {"left_eye": (318, 137), "right_eye": (171, 116), "nose": (263, 245), "forehead": (243, 55)},
)
CUP = Subject(
    "cup",
    "coffee",
    ((76, 58, 480, 390), (170, 15, 410, 210)),
    {"handle": (229, 270), "spoon": (365, 285), "coffee": (285, 145)},
)
_BACKDROPS = ("brick", "grass", "gravel", "rocket", "hubble_deep_field", "camera", "coins", "astronaut")


@cache
def _photograph(name: str) -> Image.Image:
    return Image.fromarray(getattr(data, name)()).convert("RGB")


@cache
def _cutout(name: str, ellipses: tuple[Box, ...]) -> Image.Image:
    """Return a photograph that is transparent outside some ellipses."""
    mask = Image.new("L", _photograph(name).size)
    for ellipse in ellipses:
        ImageDraw.Draw(mask).ellipse(ellipse, fill=255)
    cutout = _photograph(name).copy()
    cutout.putalpha(mask.filter(ImageFilter.GaussianBlur(3)))
    return cutout


def _backdrop(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    """Return a crop of some photograph; tinted, if it is grey."""
    name = _BACKDROPS[random.integers(len(_BACKDROPS))]
    source = _photograph(name)
    zoom = random.uniform(0.6, 1) * min(source.width / size[0], source.height / size[1])
    x, y = (random.uniform(0, side - zoom * wanted) for side, wanted in zip(source.size, size, strict=True))
    crop = source.resize(size, Image.Resampling.BICUBIC, (x, y, x + zoom * size[0], y + zoom * size[1]))
    if name in ("rocket", "hubble_deep_field", "astronaut"):
        return crop
    dark, light = random.integers(10, 60, 3), random.integers(180, 250, 3)
    return ImageOps.colorize(crop.convert("L"), tuple(dark), tuple(light))


def _place(scene: Image.Image, subject: Subject, where: Box, random: np.random.Generator) -> Label:
    """Paste a subject about `where`: turned, sheared, perhaps mirrored, and in its own light."""
    cutout = _cutout(subject.photograph, subject.ellipses)
    turn = random.normal(0, math.radians(11))
    mirrored = random.random() < 0.4
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    pose = rotation @ [[(-1 if mirrored else 1) * random.uniform(0.85, 1.1), random.normal(0, 0.08)], [0, 1]]
    scale = boxes.size(where) / boxes.size(subject.ellipses[0])
    shift = np.array(boxes.centre(where)) - scale * pose @ boxes.centre(subject.ellipses[0])

    lit = ImageEnhance.Contrast(cutout).enhance(random.uniform(0.7, 1.25))
    lit = ImageEnhance.Brightness(lit).enhance(random.uniform(0.7, 1.25))
    small = lit.resize((round(lit.width * scale), round(lit.height * scale)), Image.Resampling.LANCZOS)
    back = np.linalg.inv(pose)
    matrix = np.column_stack([back, -back @ shift]).reshape(-1).tolist()
    layer = small.transform(SIZE, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    scene.paste(layer, mask=layer)

    points = []
    for name, point in subject.keypoints.items():
        x, y = (scale * pose @ point + shift).round(1).tolist()
        points.append(Keypoint(mirrored_name(name) if mirrored else name, x, y))
    outline = layer.getchannel("A").point(lambda alpha: 255 if alpha > 128 else 0).getbbox()
    assert outline is not None
    return Label(subject.name, outline, tuple(points))


def scene(number: int) -> tuple[Image.Image, list[Label]]:
    """Generate a picture and its labels, always the same for one number.

    Each has a cat, and many a cup or a second cat.
    """
    random = np.random.default_rng([2027, number])
    picture = _backdrop(random, SIZE)
    for _ in range(random.integers(1, 4)):
        width, height = random.integers(70, 220, 2).tolist()
        corner = int(random.integers(-30, SIZE[0] - 60)), int(random.integers(-30, SIZE[1] - 60))
        picture.paste(_backdrop(random, (width, height)), corner)
    labels: list[Label] = []
    subjects = [CAT]
    if random.random() < 0.7:
        subjects.append(CUP)
    if random.random() < 0.3:
        subjects.append(CAT)
    for subject in subjects:
        for _ in range(50):
            side = random.uniform(110, 215)
            x, y = (random.uniform(0.58 * side, limit - 0.58 * side) for limit in SIZE)
            where = boxes.around(x, y, side, side)
            if all(boxes.iou(where, label.box) < 0.01 for label in labels):
                labels.append(_place(picture, subject, where, random))
                break
    y, x = np.indices(SIZE[::-1], np.float32) / SIZE[0] - 0.45
    light = 1 + random.normal(0, 0.35) * x + random.normal(0, 0.35) * y
    grain = 3 * random.standard_normal((*light.shape, 1), np.float32)
    return Image.fromarray(np.clip(np.asarray(picture) * light[..., None] + grain, 0, 255).astype(np.uint8)), labels
