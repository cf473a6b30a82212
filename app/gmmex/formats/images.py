"""The one image loader: bytes in, upright 8-bit RGB out. The `image_*` modules beside it do the decoding."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags

from gmmex.formats.image_encoding import encode_pixels
from gmmex.formats.image_frames import frames_of
from gmmex.formats.image_limits import MAX_BYTES, MAX_PIXELS
from gmmex.formats.image_opening import first_image, reporting_damage
from gmmex.formats.image_pillow import upright_rgb
from gmmex_core.errors import GmmexError

__all__ = [
    "MAX_BYTES",
    "MAX_PIXELS",
    "SUFFIXES",
    "THUMBNAIL_SIDE",
    "ImageFileContents",
    "ImageSource",
    "decode",
    "frames_of",
    "inspect",
    "read_bytes",
    "turn_upright",
]

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif"}
    | {".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".jpf", ".jpx"}
)
THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class ImageFileContents:
    """An image file's bytes, with the facts and the thumbnail that a project stores beside them."""

    data: bytes
    digest: str
    size: tuple[int, int]  # upright
    orientation: int  # EXIF's
    thumbnail: bytes


@dataclass(frozen=True)
class ImageSource:
    """Gives an image's pixels when it is called. A cluster's worker gets one that asks this process for the bytes."""

    key: str
    read: Callable[[], bytes]

    def __call__(self) -> np.ndarray:
        return decode(self.read())


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GmmexError("the file is over the limit of 900 MB")
        return path.read_bytes()
    except OSError as error:
        raise GmmexError(f"the file cannot be read ({error.strerror})") from None


def inspect(data: bytes) -> ImageFileContents:
    """Check that the bytes decode to their end, and make a thumbnail."""
    with reporting_damage(data):
        image = first_image(data)
        size = image.size
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format != "TIFF" and orientation in (5, 6, 7, 8):  # Pillow gives a TIFF's size upright
            size = size[1], size[0]
        image.draft("RGB", (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        small = upright_rgb(image)
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    thumbnail = encode_pixels(small, "JPEG", quality=85)
    return ImageFileContents(data, hashlib.sha256(data).hexdigest(), size, orientation, thumbnail)


def decode(data: bytes) -> np.ndarray:
    """The upright pixels of a file's first picture, as uint8 (height, width, 3)."""
    with reporting_damage(data):
        return np.asarray(upright_rgb(first_image(data)))


def turn_upright(x: float, y: float, orientation: int, size: tuple[int, int]) -> tuple[float, float]:
    """Where a point of the stored pixels lies in the upright image, whose size is given."""
    if orientation >= 5:
        x, y = y, x
    across = orientation in (2, 3, 6, 7)
    down = orientation in (3, 4, 7, 8)
    return size[0] - x if across else x, size[1] - y if down else y
