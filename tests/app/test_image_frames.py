"""Files that hold several pictures, or one picture in several pages."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from gmmex.formats.images import decode, frames_of, inspect
from gmmex_core import GmmexError
from tests.image_files import TURNED_HEIC, TWELVE_BITS, tiff
from tests.support import encoded, noise


def marked_planes(*shape, dtype=np.uint16):
    """Black planes of 8×32 pixels. The n-th, counting as NumPy does, has its n-th column bright."""
    count = int(np.prod(shape))
    planes = np.eye(count, 32, dtype=dtype)[:, None].repeat(8, axis=1) * 255
    return planes.reshape(*shape, 8, 32)


def marks_in(data):
    return np.flatnonzero(decode(data)[0].max(axis=1) > 100).tolist()


def animation(pictures, kind, **options):
    first, *rest = (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture for picture in pictures)
    return encoded(first, kind, save_all=True, append_images=rest, **options)


def tiff_of_pages(*pages):
    """Each page is its samples and its tifffile options."""
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


GREYS = marked_planes(5, dtype=np.uint8)
STACKS = {
    "ImageJ time points": tiff(marked_planes(5), imagej=True, metadata={"axes": "TYX"}),
    "ImageJ with one directory": tiff(
        marked_planes(5), imagej=True, metadata={"axes": "ZYX"}, truncate=True, byteorder=">"
    ),
    "OME slices": tiff(marked_planes(5), ome=True, metadata={"axes": "ZYX"}, compression="zlib"),
    "plain pages": tiff(GREYS, metadata=None),
    "more pages than described": tiff(GREYS, description="ImageJ=1.54\nimages=2\nframes=2\n", metadata=None),
    "fewer pages than described": tiff(GREYS, description='{"shape": [9, 8, 32]}', metadata=None, compression="zlib"),
    "a volume in one page": tiff(marked_planes(5), volumetric=True, tile=(16, 16)),
    "palette pages": animation([Image.fromarray(grey).quantize(2) for grey in GREYS], "TIFF"),
    "fax pages": animation(GREYS > 0, "TIFF", compression="group4"),
    "GIF": animation(GREYS, "GIF"),
    "APNG": animation(GREYS, "PNG"),
    "WebP": animation(GREYS, "WEBP", lossless=True),
}


@pytest.mark.parametrize("kind", STACKS)
def test_every_frame_is_a_file_of_its_own(kind):
    frames = frames_of(STACKS[kind])
    assert len(frames) == 5 and [marks_in(frame) for frame in frames] == [[0], [1], [2], [3], [4]]
    assert all(inspect(frame).size == (32, 8) and len(frames_of(frame)) == 1 for frame in frames)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(frames.__getitem__, [4, 0, 3, 1, 2])) == [frames[i] for i in (4, 0, 3, 1, 2)]
    np.testing.assert_array_equal(decode(STACKS[kind]), decode(frames[0]))


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_channels_make_one_picture_that_shows_them_all(count):
    data = tiff(marked_planes(count), imagej=True, metadata={"axes": "CYX"})
    assert list(frames_of(data)) == [data] and marks_in(data) == list(range(count))
    assert len(np.unique(decode(data)[0, :count], axis=0)) == count


@pytest.mark.parametrize(
    ("axes", "marks"), [("TCYX", [[0, 1], [2, 3]]), ("CZYX", [[0, 2], [1, 3]])], ids=["time first", "channel first"]
)
def test_each_frame_has_its_own_channels(axes, marks):
    data = tiff(marked_planes(2, 2), ome=True, metadata={"axes": axes})
    assert [marks_in(frame) for frame in frames_of(data)] == marks


@pytest.mark.parametrize(
    "data",
    [
        encoded(noise(), "JPEG"),
        encoded(noise()),
        TURNED_HEIC,
        tiff(TWELVE_BITS),
        animation([noise(), noise(16, 12)], "MPO"),
        tiff_of_pages((TWELVE_BITS, {}), (TWELVE_BITS[::2, ::2], {"subfiletype": 1})),
        tiff_of_pages((noise(), {}), (noise()[..., 0] > 9, {"subfiletype": 4, "photometric": "mask"})),
        tiff(TWELVE_BITS, description="ImageJ=1.54\nimages=9\nframes=9\n", metadata=None),
    ],
    ids=[
        "JPEG",
        "PNG",
        "HEIC",
        "TIFF",
        "JPEG with a preview",
        "TIFF with an overview",
        "TIFF with a mask",
        "a page taken from a stack",
    ],
)
def test_a_file_of_one_picture_gives_its_own_bytes(data):
    (frame,) = frames_of(data)
    assert frame is data


def test_pages_may_differ_in_size_depth_and_orientation():
    turned = {"extratags": [(0x0112, "H", 1, 6)]}
    data = tiff_of_pages((TWELVE_BITS / 2, {}), (TWELVE_BITS[::2, ::2], {}), (noise(), turned))
    assert [inspect(frame).size for frame in frames_of(data)] == [(64, 40), (32, 20), (48, 64)]


def test_a_preview_that_comes_first_is_no_frame_but_stays_the_picture_of_a_stored_file():
    data = tiff_of_pages((noise(16, 12), {"subfiletype": 1}), (noise(), {}))
    (frame,) = frames_of(data)
    np.testing.assert_array_equal(decode(frame), noise())
    np.testing.assert_array_equal(decode(data), noise(16, 12))


@pytest.mark.parametrize("kind", ["ImageJ time points", "ImageJ with one directory", "palette pages"])
def test_a_stack_that_is_cut_short_is_refused_but_a_stored_one_still_decodes(kind):
    data = STACKS[kind][: len(STACKS[kind]) // 2]
    with pytest.raises(GmmexError, match="damaged"):
        list(frames_of(data))
    assert marks_in(data) == [0]
