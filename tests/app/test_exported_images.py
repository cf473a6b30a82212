"""The pictures in an export, read as another program would: with no regard for EXIF, alpha or depth."""

import hashlib
import io

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from gmmex.formats.images import decode
from gmmex.store import images
from gmmex.workflows.export.exported_images import exported_bytes, file_names
from gmmex_core import load_model
from tests.image_files import RAMP, TURNED_HEIC, TWELVE_BITS, tiff, with_large_xmp
from tests.support import bring_in, encoded, noise, write

SMOOTH = Image.fromarray((np.dstack([RAMP, RAMP / 2, 1 - RAMP]) * 255).astype(np.uint8))
TURNED = Image.Exif()
TURNED[0x0112] = 6


def exported(project, folder, name, data):
    """The name and the bytes that a file has in an export."""
    bring_in(project, write(folder / name, data))
    with project.reading() as db:
        (image,) = images.list_images(db)
    assert exported_bytes(project, image) == exported_bytes(project, image)
    return file_names(project, [image])[0], exported_bytes(project, image)


@pytest.mark.parametrize(
    ("name", "data", "expected_name"),
    [
        ("a.JPG", encoded(SMOOTH, "JPEG"), "a.JPG"),
        ("a.jpeg", encoded(SMOOTH.convert("L"), "JPEG", progressive=True), "a.jpeg"),
        ("a.jfif", encoded(SMOOTH, "JPEG"), "a.jpg"),
        ("a.png", encoded(SMOOTH.convert("P")), "a.png"),
        ("opaque.png", encoded(SMOOTH.convert("RGBA")), "opaque.png"),
        ("misnamed.jpg", encoded(SMOOTH), "misnamed.png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ordinary_file_is_written_byte_for_byte_under_a_true_suffix(project, tmp_path, name, data, expected_name):
    assert exported(project, tmp_path, name, data) == (expected_name, data)


LOSSLESS = {
    "deep.png": encoded(TWELVE_BITS),
    "deep-colour.png": imagecodecs.png_encode(np.dstack([TWELVE_BITS] * 3)),
    "transparent.png": encoded(np.dstack([noise(), noise(seed=1)[..., 0]])),
    "turned.png": encoded(SMOOTH, exif=TURNED),
    "large-xmp.png": with_large_xmp(noise()),
    "a.tif": tiff(RAMP),
    "a.gif": encoded(SMOOTH, "GIF"),
    "a.bmp": encoded(SMOOTH, "BMP"),
    "a.ppm": encoded(SMOOTH, "PPM"),
    "a.jp2": encoded(SMOOTH, "JPEG2000"),
    "lossless.webp": encoded(SMOOTH, "WEBP", lossless=True),
    "lossless.avif": imagecodecs.avif_encode(np.asarray(SMOOTH), level=100),
}
LOSSY = {
    "turned.jpg": encoded(SMOOTH, "JPEG", exif=TURNED),
    "cmyk.jpg": encoded(SMOOTH.convert("CMYK"), "JPEG"),
    "unended.jpg": encoded(SMOOTH, "JPEG")[:-2],
    "lossy.webp": encoded(SMOOTH, "WEBP", exif=TURNED),
    "lossy.avif": encoded(SMOOTH, "AVIF"),
    "a.heic": TURNED_HEIC,
}


@pytest.mark.parametrize("name", [*LOSSLESS, *LOSSY])
def test_any_other_file_becomes_plain_8_bit_rgb(project, tmp_path, name):
    source = (LOSSLESS | LOSSY)[name]
    suffix, image_format, tolerance = (".png", "PNG", 0) if name in LOSSLESS else (".jpg", "JPEG", 4)
    new_name, data = exported(project, tmp_path, name, source)
    assert new_name == name.partition(".")[0] + suffix
    image = Image.open(io.BytesIO(data))
    np.testing.assert_allclose(np.asarray(image, int), decode(source), atol=tolerance)
    assert image.format == image_format and not {"exif", "xmp"} & set(image.info)


def test_a_model_recognises_its_training_images_in_an_export(gmmex, tmp_path):
    for number in range(3):
        write(tmp_path / "in" / f"{number}.tif", tiff(noise(96, 96, number).astype(np.uint16), photometric="rgb"))
        write(tmp_path / "in" / f"{number}.txt", "0 0.5 0.5 0.6 0.6")
    project = tmp_path / "p.gmmex"
    gmmex("import", project, tmp_path / "in")
    gmmex("train", project, "--model", "m", "--parts", 1)
    gmmex("export", project, tmp_path / "m.npz")
    gmmex("export-labels", project, tmp_path / "out", "--format", "coco")
    digests = {hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in (tmp_path / "out").rglob("*.png")}
    assert len(digests) == 3 and digests < set(load_model(tmp_path / "m.npz").trained_on)
