import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from gmmex.formats.images import decode, inspect, turn_upright
from gmmex_core import GmmexError
from tests.support import encoded, noise

RAMP = np.linspace(0, 1, 64)[None].repeat(40, axis=0)


def png(width, height, depth, colour, rows=b""):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def tiff(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_turns_the_pixels_the_thumbnail_and_points_alike(orientation, kind):
    stored = np.zeros((40, 64, 3), np.uint8)
    stored[8:16, 16:24] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encoded(stored, kind, exif=exif)
    file, upright = inspect(data), decode(data)
    assert file.size == upright.shape[1::-1] == ((40, 64) if orientation >= 5 else (64, 40))
    x, y = map(int, turn_upright(20, 12, file.orientation, file.size))
    assert upright[y, x, 0] > 200 and decode(file.thumbnail)[y, x, 0] > 200


TWELVE_BITS = (RAMP * 4095).astype(np.uint16)
COLOUR = np.dstack([TWELVE_BITS] * 3)


@pytest.mark.parametrize(
    "data",
    [
        encoded(TWELVE_BITS),
        png(64, 40, 16, 2, b"".join(b"\0" + row.astype(">u2").tobytes() for row in COLOUR)),
        tiff(TWELVE_BITS),
        tiff(TWELVE_BITS, byteorder=">"),
        tiff(COLOUR, photometric="rgb"),
        tiff(COLOUR, photometric="rgb", compression="zlib"),
        tiff(np.where(np.eye(40, 64, -20), np.nan, RAMP * 1e-3).astype(np.float32)),
    ],
    ids=["png", "colour png", "tiff", "big-endian tiff", "colour tiff", "packed colour tiff", "float tiff with NaN"],
)
def test_deep_images_use_the_whole_range(data):
    np.testing.assert_allclose(decode(data)[0, :, 1], RAMP[0] * 255, atol=1.5)


def test_a_constant_deep_image_opens():
    assert decode(encoded(np.full((9, 9), 700, np.uint16))).std() == 0


@pytest.mark.parametrize(
    ("mode", "kind"), [("P", "PNG"), ("1", "PNG"), ("LA", "PNG"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("RGB", "BMP")]
)
def test_other_modes_open(mode, kind):
    image = decode(encoded(Image.fromarray((RAMP > 0.5).astype(np.uint8) * 255).convert(mode), kind))
    assert image.shape == (40, 64, 3) and image[:, :24].max() < 20 and image[:, 40:].min() > 235


def test_what_is_transparent_is_white():
    assert decode(encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0)))).min() == 255


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"hello", "no JPEG"),
        (encoded(noise(400, 300), "JPEG")[:9000], "truncated"),
        (png(20_000, 20_000, 8, 2), "250 megapixels"),
    ],
    ids=["empty", "text", "truncated", "huge"],
)
def test_a_bad_file_names_its_fault(data, reason):
    with pytest.raises(GmmexError, match=reason):
        inspect(data)
