import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from gmmex.formats.images import decode, inspect, turn_upright
from gmmex_core import GmmexError
from tests.image_files import RAMP, TURNED_HEIC, TWELVE_BITS, tiff, with_large_xmp
from tests.support import bring_in, contents, encoded, noise, write


def png(width, height, depth, colour, rows=b""):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG", "AVIF"])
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


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_images_are_turned_as_8_bit_ones_are(orientation):
    stored = (noise() > 127).astype(np.uint8) * 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    expected = decode(encoded(stored, "TIFF", exif=exif))
    deep_tiff = tiff(stored.astype(np.uint16), photometric="rgb", extratags=[(0x0112, "H", 1, orientation)])
    deep_png = encoded(stored[..., 0].astype(np.uint16), exif=exif)
    for data in (deep_tiff, deep_png):
        assert (inspect(data).size, inspect(data).orientation) == (expected.shape[1::-1], orientation)
        np.testing.assert_array_equal(decode(data)[..., 0], expected[..., 0])


def test_a_heic_file_is_turned_once():
    assert inspect(TURNED_HEIC).size == (40, 64)
    x, y = map(int, turn_upright(20, 12, 6, (40, 64)))
    assert decode(TURNED_HEIC)[y, x, 0] > 200


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "AVIF", "JPEG2000"])
@pytest.mark.parametrize("width", [64, 400])
def test_a_plain_picture_of_any_format_gets_a_thumbnail(kind, width):
    file = inspect(encoded(noise(width, width // 2), kind))
    assert file.size == (width, width // 2) and decode(file.thumbnail).shape[1] == min(width, 160)


def test_a_folder_of_heic_avif_and_jpeg_2000_is_imported(project, tmp_path):
    files = {"a.HEIC": TURNED_HEIC, "b.avif": encoded(noise(), "AVIF"), "c.jp2": encoded(noise(), "JPEG2000")}
    for name, data in files.items():
        write(tmp_path / "photos" / name, data)
    bring_in(project, tmp_path / "photos")
    assert set(contents(project)) == set(files)
    np.testing.assert_array_equal(decode(files["c.jp2"]), noise())


COLOUR = np.dstack([TWELVE_BITS] * 3)
EIGHT_BITS = np.rint(RAMP * 255).astype(np.uint8)
RAMPS = {
    "png": encoded(TWELVE_BITS),
    "colour png": png(64, 40, 16, 2, b"".join(b"\0" + row.astype(">u2").tobytes() for row in COLOUR)),
    "grey png with alpha": imagecodecs.png_encode(np.dstack([TWELVE_BITS, np.full_like(TWELVE_BITS, 65535)])),
    "png with megabytes of XMP": with_large_xmp(EIGHT_BITS),
    "colour ppm": b"P6 64 40 65535\n" + COLOUR.astype(">u2").tobytes(),
    "jpeg 2000": imagecodecs.jpeg2k_encode(TWELVE_BITS, level=0),
    "colour jpeg 2000": imagecodecs.jpeg2k_encode(COLOUR, level=0),
    "tiff": tiff(TWELVE_BITS),
    "big-endian tiff": tiff(TWELVE_BITS, byteorder=">"),
    "compressed big-endian signed tiff": tiff(TWELVE_BITS.astype(np.int16) - 2000, byteorder=">", compression="zlib"),
    "uint32 tiff": tiff((RAMP * 4e9).astype(np.uint32)),
    "float16 tiff": tiff(RAMP.astype(np.float16)),
    "float64 tiff far from zero": tiff(RAMP + 1e9),
    "float tiff with NaN": tiff(np.where(np.eye(40, 64, -20), np.nan, RAMP * 1e-3).astype(np.float32)),
    "white-is-zero tiff": tiff(4095 - TWELVE_BITS, photometric="miniswhite"),
    "zstd tiff": tiff(EIGHT_BITS, compression="zstd"),
    "colour tiff": tiff(COLOUR, photometric="rgb"),
    "lzw colour tiff": tiff(COLOUR, photometric="rgb", compression="lzw", predictor=True),
    "planar tiff": tiff(np.stack([TWELVE_BITS] * 3), photometric="rgb", planarconfig="separate"),
    "tiled float colour tiff": tiff(COLOUR.astype(np.float32), photometric="rgb", tile=(16, 16)),
    "three-band tiff": tiff(COLOUR, photometric="minisblack", planarconfig="contig"),
    "five-band tiff": tiff(np.dstack([RAMP] * 5), photometric="minisblack", planarconfig="contig"),
}


@pytest.mark.parametrize("kind", RAMPS)
def test_a_ramp_of_any_kind_is_shown_with_full_contrast(kind):
    assert inspect(RAMPS[kind]).size == (64, 40)
    np.testing.assert_allclose(decode(RAMPS[kind])[0].T, [RAMP[0] * 255] * 3, atol=1.5)


def test_deep_rgb_keeps_its_colour_balance():
    reddish = np.dstack([TWELVE_BITS, TWELVE_BITS // 2, TWELVE_BITS // 4])
    np.testing.assert_allclose(decode(tiff(reddish, photometric="rgb"))[0, -1], [255, 127, 64], atol=1)


@pytest.mark.parametrize(
    ("dtype", "mark", "declared"),
    [
        (np.float32, -9999, True),
        (np.float32, 1e20, True),
        (np.uint16, 65535, True),
        (np.float32, -9999, False),
        (np.int16, -32768, False),
        (np.float32, np.finfo(np.float32).min, False),
    ],
)
def test_no_data_is_left_out_of_the_stretch(dtype, mark, declared):
    heights = (TWELVE_BITS + 100).astype(dtype)
    heights[20:] = mark
    shown = decode(tiff(heights, extratags=[(42113, "s", 0, str(mark))] if declared else []))
    np.testing.assert_allclose(shown[0, :, 0], RAMP[0] * 255, atol=1.5)
    assert shown[20:].max() == 0


def test_a_signal_that_reaches_the_lowest_value_is_not_taken_for_no_data():
    shown = decode(tiff((RAMP * 65535 - 32768).astype(np.int16)))
    np.testing.assert_allclose(shown[0, :, 0], RAMP[0] * 255, atol=1.5)


@pytest.mark.parametrize("declared_as", ["unassalpha", "unspecified"])
def test_a_near_infrared_band_is_not_transparency(declared_as):
    infrared = noise(seed=1)[..., 0]
    infrared[:30] = 0  # as in the empty border of a survey
    data = tiff(np.dstack([noise(), infrared]), photometric="rgb", extrasamples=[declared_as])
    np.testing.assert_array_equal(decode(data), noise())


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("declared_as", ["unassalpha", "assocalpha"])
def test_a_mask_is_transparency(declared_as, dtype):
    opaque = np.iinfo(dtype).max
    samples = np.zeros((8, 8, 4), dtype)
    samples[:4] = opaque, 0, 0, opaque
    samples[4, :, 3] = opaque // 2
    shown = decode(tiff(samples, photometric="rgb", extrasamples=[declared_as]))
    np.testing.assert_allclose(shown[3:6, 0], [[255, 0, 0], [128, 128, 128], [255, 255, 255]], atol=1)


@pytest.mark.filterwarnings("ignore:Metadata Warning")
def test_a_malformed_tiff_that_only_pillow_reads_still_opens():
    rows_per_strip = struct.pack("<HHI", 278, 4, 1)
    data = tiff(EIGHT_BITS, byteorder="<")
    assert rows_per_strip in data
    two_values = struct.pack("<HHI", 278, 3, 2)
    np.testing.assert_array_equal(decode(data.replace(rows_per_strip, two_values))[..., 0], EIGHT_BITS)


JPEG_CODINGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", JPEG_CODINGS, ids=str)
def test_a_jpeg_that_lacks_only_its_end_marker_opens(options, mode):
    whole = encoded(Image.fromarray(noise()).convert(mode), "JPEG", **options)
    assert inspect(whole[:-2]).size == (64, 48)
    np.testing.assert_array_equal(decode(whole[:-2]), decode(whole))


@pytest.mark.parametrize("options", JPEG_CODINGS, ids=str)
def test_a_jpeg_that_is_cut_anywhere_else_is_refused(options):
    whole = encoded(noise(32, 32), "JPEG", **options)
    for length in range(4, len(whole) - 2):
        with pytest.raises(GmmexError):
            inspect(whole[:length])


def test_opening_a_jpeg_imports_no_other_decoder():
    script = (
        "import sys, gmmex.formats.images as i; i.inspect(*i.frames_of(sys.stdin.buffer.read())); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=encoded(noise(), "JPEG"), capture_output=True)
    modules = set(done.stdout.decode().split())
    assert "PIL.JpegImagePlugin" in modules and not modules & {"tifffile", "imagecodecs", "pi_heif", "simplejpeg"}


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


def empty_tiff(shape):
    """A deep TIFF of any size in a few kilobytes, as each tile is one byte of nonsense."""
    options = {"photometric": "minisblack", "planarconfig": "contig" if len(shape) == 3 else None}
    tiles = iter([b"\0"] * 400)
    return tiff(tiles, shape=shape, dtype=np.uint16, tile=(1024, 1024), compression="zlib", **options)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"hello", "no JPEG"),
        (encoded(noise(400, 300), "JPEG")[:9000], "truncated"),
        (png(20_000, 20_000, 8, 2), "250 megapixels"),
        (png(20_000, 20_000, 16, 2), "250 megapixels"),
        (empty_tiff((20_000, 20_000)), "250 megapixels"),
        (empty_tiff((10_000, 10_000, 11)), "1,000 million samples"),
        (tiff(COLOUR, photometric="rgb")[:9000], "damaged"),
        (b"II*\0", "damaged"),
        (TURNED_HEIC[:-20], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_a_bad_file_names_its_fault(data, reason):
    with pytest.raises(GmmexError, match=reason):
        inspect(data)
