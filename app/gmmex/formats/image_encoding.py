"""Writing pictures as JPEG or PNG files that every program reads as gmmex shows them."""

import io
import re

import numpy as np
from PIL import ExifTags, Image, ImageFile

from gmmex.formats import image_jpeg
from gmmex.formats.image_opening import first_image, is_tiff, reporting_damage
from gmmex.formats.image_pillow import open_image, sample_bits, upright_rgb

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_LONGEST_JPEG_SIDE = 65_500
_LARGEST_PNG_METADATA = 1 << 20  # bytes. By default Pillow, and so Ultralytics and labelme, refuse a larger chunk.
# A colour box whose matrix is the identity. HEIC and AVIF use it for lossless pictures, to keep RGB as it is.
_LOSSLESS_HEIF = re.compile(rb"colrnclx....\0\0", re.DOTALL)


def suffix_by_signature(start: bytes) -> str | None:
    """The suffix of a file that is a JPEG or a PNG, from its first 8 bytes. None for any other file."""
    if start.startswith(image_jpeg.SIGNATURE):
        return ".jpg"
    return ".png" if start.startswith(PNG_SIGNATURE) else None


def portable_suffix(data: bytes) -> str:
    """The suffix for `portable_bytes(data)`, found without decoding: .jpg for a lossy photograph, or else .png."""
    if suffix := suffix_by_signature(data):
        return suffix
    if is_tiff(data):
        return ".png"
    with reporting_damage(data):
        image = open_image(data)
    return ".jpg" if _is_lossy(image, data) and max(image.size) <= _LONGEST_JPEG_SIDE else ".png"


def portable_bytes(data: bytes) -> bytes:
    """An ordinary JPEG or PNG as it is, and any other file encoded again from the pixels that gmmex shows.

    Other programs differ on EXIF orientation, transparency, CMYK and deep samples, and read few formats.
    """
    with reporting_damage(data):
        data = image_jpeg.with_end_marker(data)
        if suffix_by_signature(data) and _is_ordinary(open_image(data), data):
            return data
        image = upright_rgb(first_image(data))
    if portable_suffix(data) == ".jpg":
        return encode_pixels(image, "JPEG", quality=95, subsampling=0)
    return encode_pixels(image, "PNG")


def frame_bytes(image: Image.Image) -> bytes:
    """One frame of a stack or an animation as an ordinary PNG file. `image` may be changed."""
    upright = upright_rgb(image)
    return encode_pixels(upright.convert("L") if image.mode in ("1", "L") else upright, "PNG", compress_level=3)


def encode_pixels(image: Image.Image, image_format: str, **options: int) -> bytes:
    """Encode an image without its metadata, so that the same pixels give the same file."""
    file = io.BytesIO()
    Image.fromarray(np.asarray(image)).save(file, image_format, **options)
    return file.getvalue()


def _is_ordinary(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Whether a newly opened JPEG or PNG is upright, opaque, 8-bit grey or RGB, in a coding that all programs read."""
    if sample_bits(image, data) > 8 or image.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
        return False
    if image.format != "PNG":
        return image.mode in ("L", "RGB") and image_jpeg.is_huffman_coded(data)
    image.load()  # metadata may follow the pixels
    metadata_sizes = [len(value) for value in image.info.values() if isinstance(value, str | bytes)]
    if getattr(image, "is_animated", False) or max(metadata_sizes, default=0) >= _LARGEST_PNG_METADATA:
        return False
    return not image.has_transparency_data or image.convert("RGBA").getchannel("A").getextrema() == (255, 255)


def _is_lossy(image: Image.Image, data: bytes) -> bool:
    if image.format in ("HEIF", "AVIF"):
        return not _LOSSLESS_HEIF.search(data)
    if image.format != "WEBP":
        return False
    position = 12  # of the first RIFF chunk. A lossy picture is in one called "VP8 ", and a lossless one in "VP8L".
    while position < len(data) and data[position : position + 4] != b"VP8 ":
        length = int.from_bytes(data[position + 4 : position + 8], "little")
        position += 8 + length + length % 2
    return position < len(data)
