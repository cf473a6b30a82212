"""Decoding one picture of a TIFF file.

tifffile gives the samples of deep and multi-band pictures. Plain 8-bit pages are left to Pillow, which also
converts CMYK, YCbCr and packed bits.
"""

import math

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import COMPRESSION_INFO
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT, TiffPage

from gmmex.formats.image_bands import blend_channels, stretch_contrast, with_alpha
from gmmex.formats.image_limits import check_size
from gmmex.formats.image_pillow import open_image
from gmmex.formats.image_tiff_layout import TiffPicture
from gmmex_core.errors import GmmexError

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_OPTIONAL_IN_PILLOW = (COMPRESSION.WEBP, COMPRESSION.ZSTD, COMPRESSION.LZMA)  # which some of its builds lack


def tiff_image(picture: TiffPicture, data: bytes) -> Image.Image:
    """A picture of the file `data` as an 8-bit image, which keeps its EXIF orientation."""
    tags = picture.tags
    check_size(tags.imagewidth, tags.imagelength, tags.samplesperpixel * tags.imagedepth)
    check_size(tags.tilewidth, tags.tilelength, tags.samplesperpixel * tags.tiledepth)
    if len(picture.channels) == 1 and picture.page_number is not None and _suits_pillow(tags, picture.page_number):
        return _opened_by_pillow(data, picture.page_number)
    if not tags.size or tags.dtype is None:
        raise GmmexError("the image is damaged (it has no pixels of a known type)")
    if len(picture.channels) == 1:
        image = _page_image(picture.read_channel(picture.channels[0]), tags)
    else:
        pages = (picture.read_channel(index) for index in picture.channels)
        bands = (band for page in pages for band in _eight_bit_bands(page, tags))
        image = Image.fromarray(blend_channels(bands, len(picture.channels) * tags.samplesperpixel))
    image.info["xmp"] = tags.tags.valueof("XMP", b"")  # where Pillow looks for an orientation that has no tag
    if orientation := tags.tags.valueof("Orientation"):
        image.getexif()[ExifTags.Base.Orientation] = int(orientation)
    return image


def _suits_pillow(tags: TiffPage, page_number: int) -> bool:
    """Whether Pillow should decode a page: one that needs its conversions, or a plain first page.

    Pillow forgives more mistakes in a file than tifffile does, but reaches a page only by reading all before it.
    """
    if tags.photometric not in (*_GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE):
        return True
    plain_bands = 3 if tags.photometric == PHOTOMETRIC.RGB else 1
    is_plain = (
        tags.bitspersample in (1, 2, 4, 8)
        and tags.sampleformat == SAMPLEFORMAT.UINT
        and tags.samplesperpixel == plain_bands
        and (plain_bands == 1 or tags.planarconfig == PLANARCONFIG.CONTIG)
        and tags.imagedepth == 1
        and tags.compression in COMPRESSION_INFO
        and tags.compression not in _OPTIONAL_IN_PILLOW
    )
    return bool(is_plain and (page_number == 0 or tags.bitspersample < 8))


def _opened_by_pillow(data: bytes, page_number: int) -> Image.Image:
    try:
        image = open_image(data)
    except UnidentifiedImageError:
        raise GmmexError("this TIFF's colour space or compression cannot be read") from None
    image.seek(page_number)
    return image


def _page_image(samples: np.ndarray, tags: TiffPage) -> Image.Image:
    """One page's (height, width, bands) samples as an 8-bit image. Of many bands, the first three are shown."""
    colour_bands = 3 if tags.photometric == PHOTOMETRIC.RGB else 1
    has_one_extra_band = samples.shape[2] == colour_bands + 1 and len(tags.extrasamples) == 1
    extra_kind = tags.extrasamples[0] if has_one_extra_band else EXTRASAMPLE.UNSPECIFIED
    premultiplied = extra_kind == EXTRASAMPLE.ASSOCALPHA
    has_alpha = premultiplied or (extra_kind == EXTRASAMPLE.UNASSALPHA and _is_mask(samples[..., -1], tags))
    shown = samples[..., :colour_bands] if has_alpha else samples[..., :3]
    if tags.photometric == PHOTOMETRIC.RGB:
        colour = _eight_bit(shown, tags)  # one range for the three bands keeps their balance
    elif tags.photometric == PHOTOMETRIC.PALETTE:
        colour = (tags.colormap.T >> 8).astype(np.uint8)[shown[..., 0]]
    else:
        colour = blend_channels(_eight_bit_bands(shown, tags), shown.shape[2])
    if not has_alpha:
        return Image.fromarray(colour)
    image = with_alpha(colour, samples[..., -1], _opaque_value(samples[..., -1], tags))
    return Image.frombytes("RGBa", image.size, image.tobytes()).convert("RGBA") if premultiplied else image


def _eight_bit_bands(samples: np.ndarray, tags: TiffPage) -> list[np.ndarray]:
    """Each band of a page on its own range, as the bands may measure different things."""
    bands = [_eight_bit(samples[..., index], tags) for index in range(samples.shape[2])]
    if tags.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE:
        return [255 - band for band in bands]
    return bands


def _eight_bit(samples: np.ndarray, tags: TiffPage) -> np.ndarray:
    """Return a TIFF's samples as uint8, stretching the contrast of any other type."""
    if samples.dtype == np.uint8 and tags.bitspersample == 8:
        return samples
    if samples.dtype.kind == "c":
        samples = np.abs(samples)
    no_data = tags.tags.valueof("GDAL_NODATA")
    try:
        no_data_value = float(no_data)
    except (TypeError, ValueError):  # the tag is absent, or holds no number
        no_data_value = None
    return stretch_contrast(samples, no_data_value)


def _opaque_value(alpha: np.ndarray, tags: TiffPage) -> float:
    """The alpha of an opaque pixel: the top of the samples' range, or 255, which GDAL may use at any depth."""
    if alpha.max() == 255:
        return 255
    return 1 if alpha.dtype.kind == "f" else math.pow(2, tags.bitspersample) - 1


def _is_mask(band: np.ndarray, tags: TiffPage) -> bool:
    """Whether a band that is declared as alpha behaves as one: most of what it does not hide is fully opaque.

    GDAL and tifffile declare any fourth band to be alpha unless told otherwise, near infrared included.
    """
    return bool(2 * np.count_nonzero(band == _opaque_value(band, tags)) > np.count_nonzero(band))
