"""Choosing a decoder for an image file, and reporting what goes wrong in it."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, UnidentifiedImageError

from gmmex.formats.image_pillow import eight_bit_image, open_image
from gmmex_core.errors import GmmexError

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # classic and BigTIFF, in each byte order


def is_tiff(data: bytes) -> bool:
    return data.startswith(_TIFF_SIGNATURES)


def first_image(data: bytes) -> Image.Image:
    """A file's first picture as an 8-bit image, which may not be decoded yet and keeps its EXIF orientation."""
    if not is_tiff(data):
        return eight_bit_image(open_image(data), data)
    # Importing tifffile would slow the start of every command.
    from gmmex.formats.image_tiff import tiff_image
    from gmmex.formats.image_tiff_layout import first_picture, open_tiff

    try:
        with open_tiff(data) as file:
            return tiff_image(first_picture(file), data)
    except (GmmexError, MemoryError):
        raise
    except Exception as error:
        # Pillow reads some malformed files that tifffile refuses, and a project may hold one.
        try:
            return eight_bit_image(open_image(data), data)
        except UnidentifiedImageError:
            raise error from None


@contextmanager
def reporting_damage(data: bytes) -> Iterator[None]:
    """Turn a decoder's failure on the file `data` into an error that the user can read."""
    try:
        yield
    except (GmmexError, MemoryError):
        raise
    except UnidentifiedImageError:
        unknown = "it is no JPEG, PNG, TIFF, HEIC, AVIF, JPEG 2000, BMP, WebP, GIF or PPM image, or it is damaged"
        raise GmmexError(unknown if data else "the file is empty") from None
    except Exception as error:  # on bad input the decoders raise nearly every type, from KeyError to RuntimeError
        raise GmmexError(f"the image is damaged ({' '.join(str(error).split())})") from None
