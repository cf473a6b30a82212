"""The one image loader: bytes in, upright 8-bit RGB out."""

import hashlib
import io
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from gmmex_core.errors import GmmexError

SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm", ".pbm"]
)
MAX_PIXELS = 250_000_000
MAX_BYTES = 900_000_000  # SQLite holds a gigabyte in one row
THUMBNAIL_SIDE = 160

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")

Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS takes its place
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # damaged metadata in a sound image


@dataclass(frozen=True)
class ImageFileContents:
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


def frames_of(data: bytes) -> list[bytes]:
    """A file's pictures, each as a file of its own. Nearly every file is one picture."""
    return [data]


def inspect(data: bytes) -> ImageFileContents:
    """Check that the bytes decode to their end, and make a thumbnail."""
    with _opened(data) as image:
        size, orientation = image.size, image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format != "TIFF" and orientation in (5, 6, 7, 8):  # Pillow gives a TIFF's size upright
            size = size[1], size[0]
        image.draft("RGB", (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        small = _upright_rgb(image, data)
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    small.info = {}
    small.save(thumbnail := io.BytesIO(), "JPEG", quality=85)
    return ImageFileContents(data, hashlib.sha256(data).hexdigest(), size, orientation, thumbnail.getvalue())


def decode(data: bytes) -> np.ndarray:
    """uint8 (height, width, 3)."""
    with _opened(data) as image:
        return np.asarray(_upright_rgb(image, data))


def upright_bytes(data: bytes) -> bytes:
    """The file as it is, or if EXIF turns it, encoded again with its pixels upright: many programs ignore EXIF."""
    with _opened(data) as image:
        if image.getexif().get(ExifTags.Base.Orientation, 1) not in range(2, 9):
            return data
        lossy = {"quality": 95, "subsampling": 0} if image.format in ("JPEG", "MPO") else {}
        kind, upright = "JPEG" if lossy else image.format, _upright_rgb(image, data)
    Image.fromarray(np.asarray(upright)).save(file := io.BytesIO(), kind, lossless=True, **lossy)
    return file.getvalue()


def turn_upright(x: float, y: float, orientation: int, size: tuple[int, int]) -> tuple[float, float]:
    """Where a point of the stored pixels lies in the upright image, whose size is given."""
    if orientation >= 5:
        x, y = y, x
    across, down = orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)
    return size[0] - x if across else x, size[1] - y if down else y


@contextmanager
def _opened(data: bytes) -> Iterator[ImageFile.ImageFile]:
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise GmmexError(f"{image.width}×{image.height} pixels is over the limit of 250 megapixels")
        yield image
    except UnidentifiedImageError:
        known = "it is no JPEG, PNG, TIFF, BMP, WebP, GIF or PPM image"
        raise GmmexError(known if data else "the file is empty") from None
    except (OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise GmmexError(f"the image is damaged ({error})") from None


def _upright_rgb(opened: ImageFile.ImageFile, data: bytes) -> Image.Image:
    low_bytes = _low_bytes(opened, data)
    ImageOps.exif_transpose(opened, in_place=True)
    image: Image.Image = opened
    if low_bytes is not None:
        return Image.fromarray(_stretched(np.asarray(image)[..., :3] * np.float32(256) + low_bytes[..., :3]))
    if image.mode[0] in "IF":
        return Image.fromarray(_stretched(np.asarray(image, np.float32))).convert("RGB")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _low_bytes(image: ImageFile.ImageFile, data: bytes) -> np.ndarray | None:
    """Pillow keeps only the high byte of 16-bit colour. Decoding in the other byte order gives the low one."""

    def swapped(arguments: object) -> object:
        if isinstance(arguments, tuple):
            return swapped(arguments[0]), *arguments[1:]
        deep = isinstance(arguments, str) and arguments.startswith("RGB") and arguments[-4:-1] == ";16"
        return f"{str(arguments)[:-1]}{'L' if str(arguments)[-1] == 'B' else 'B'}" if deep else arguments

    tiles = [tile._replace(args=swapped(tile.args)) for tile in image.tile]  # type: ignore[arg-type]
    if tiles == image.tile:
        return None
    twin = Image.open(io.BytesIO(data), formats=_FORMATS)
    twin.tile = tiles
    return np.asarray(ImageOps.exif_transpose(twin))


def _stretched(values: np.ndarray) -> np.ndarray:
    """Deep samples rarely fill their range, so the range that they use becomes 0 to 255.

    The extreme hundredth of a percent is clipped, lest one hot pixel darken the rest.
    """
    finite = values[np.isfinite(values)]
    if not finite.size:
        return np.zeros(values.shape, np.uint8)
    low, high = np.quantile(finite, (1e-4, 1 - 1e-4))
    if low == high:
        low, high = finite.min(), finite.max()
    clipped = np.clip(np.nan_to_num(values, nan=low), low, high)
    return np.rint((clipped - low) / np.float32((high - low) or 1) * 255).astype(np.uint8)
