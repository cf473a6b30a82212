"""Reading pictures with Pillow, and with other decoders where Pillow would lose bits."""

import io
import logging
import warnings
from functools import cache

import numpy as np
from PIL import Image, ImageFile, ImageOps, PngImagePlugin
from PIL.PpmImagePlugin import PpmImageFile

from gmmex.formats.image_bands import stretch_contrast, with_alpha
from gmmex.formats.image_jpeg import with_end_marker
from gmmex.formats.image_limits import check_size

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_JPEG_2000_SIGNATURES = (b"\0\0\0\x0cjP  \r\n\x87\n", b"\xff\x4f\xff\x51")  # of a JP2 file, and of a bare code stream

Image.MAX_IMAGE_PIXELS = None  # `check_size` takes its place
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # photo editors write megabytes of XMP
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")  # damaged metadata in a sound image
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # the same, from libpng and OpenJPEG


def open_image(data: bytes) -> ImageFile.ImageFile:
    """Read a file's header and check its size. No pixels are decoded yet."""
    formats: tuple[str, ...] = _FORMATS
    if data[4:8] == b"ftyp":
        _register_heif()
        formats = ("AVIF", "HEIF")
    elif data.startswith(_JPEG_2000_SIGNATURES):
        formats = ("JPEG2000",)
    image = Image.open(io.BytesIO(with_end_marker(data)), formats=formats)
    check_size(*image.size)
    return image


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener()


def sample_bits(image: Image.Image, data: bytes) -> int:
    """The depth of a newly opened file's samples, or 8 if it is less. Pillow's mode says 8 for all colour."""
    if image.mode[0] in "IF":
        return 16 if image.mode.startswith("I;16") else 32
    if image.format == "PNG":
        return max(data[24], 8)  # in the IHDR chunk
    if isinstance(image, PpmImageFile) and image.tile[0].codec_name == "ppm" and isinstance(image.tile[0].args, tuple):
        _, largest_value = image.tile[0].args
        return max(int(largest_value).bit_length(), 8)
    if image.format == "JPEG2000":
        size_segment = data.index(_JPEG_2000_SIGNATURES[1])
        return max((data[size_segment + 42] & 0x7F) + 1, 8)
    return 8


def eight_bit_image(image: Image.Image, data: bytes) -> Image.Image:
    """A newly opened file with its samples stretched to 8 bits if they are deep. It keeps its EXIF orientation."""
    bits = sample_bits(image, data)
    if bits <= 8:
        return image
    samples = _deep_samples(image, data)
    if samples.ndim == 3 and samples.shape[2] in (2, 4):
        colour = samples[..., 0] if samples.shape[2] == 2 else samples[..., :3]
        stretched = with_alpha(stretch_contrast(colour), samples[..., -1], opaque=2**bits - 1)
    else:
        stretched = Image.fromarray(stretch_contrast(samples))
    stretched.getexif().update(image.getexif())  # a TIFF is turned as it loads, and has no orientation left
    return stretched


def _deep_samples(image: Image.Image, data: bytes) -> np.ndarray:
    """All the bits of a deep image, as (height, width) or (height, width, bands)."""
    if image.mode[0] in "IF":
        return np.asarray(image)
    if isinstance(image, PpmImageFile):
        shape = image.height, image.width, 3
        return np.frombuffer(data, ">u2", np.prod(shape), image.tile[0].offset).reshape(shape)
    import imagecodecs

    return np.asarray(imagecodecs.png_decode(data) if image.format == "PNG" else imagecodecs.jpeg2k_decode(data))


def upright_rgb(image: Image.Image) -> Image.Image:
    """Decode an 8-bit image, turn it as its EXIF orientation says, and put it on white. `image` may be changed."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
