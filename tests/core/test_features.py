import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from gmmex_core import GmmexError, hog
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.hog.glyphs import glyphs
from gmmex_core.features.image_code import decode, image_code
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid, plan_levels
from gmmex_core.features.raster import Raster
from gmmex_core.features.template import MAX_CELLS, MAX_SIDE, Template
from tests.support import noise

quick = settings(max_examples=40, deadline=None, derandomize=True)


def plain_hog(image):
    """The definition, one pixel at a time."""
    image = image.astype(float)
    rows, columns = image.shape[0] // 8, image.shape[1] // 8
    votes = np.zeros((rows + 2, columns + 2, 18))
    for y in range(1, rows * 8 - 1):
        for x in range(1, columns * 8 - 1):
            dx, dy = image[y, x + 1] - image[y, x - 1], image[y + 1, x] - image[y - 1, x]
            colour = np.argmax(dx**2 + dy**2)
            angle = np.degrees(np.arctan2(dy[colour], dx[colour])) / 20
            (top, down), (left, right) = divmod((y + 0.5) / 8 + 0.5, 1), divmod((x + 0.5) / 8 + 0.5, 1)
            share = np.outer([1 - down, down], [1 - right, right]) * np.hypot(dx[colour], dy[colour]) / 2
            for nudge in (-1e-9, 1e-9):
                votes[int(top) : int(top) + 2, int(left) : int(left) + 2, round(angle + nudge) % 18] += share
    signed = votes[1:-1, 1:-1]
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = (unsigned**2).sum(axis=2)
    out = np.zeros((rows - 2, columns - 2, 31))
    for y, x, block in np.ndindex(rows - 2, columns - 2, 4):
        gain = 1 / np.sqrt(energy[y + block // 2 :, x + block % 2 :][:2, :2].sum() + 1e-4)
        clipped = np.minimum(np.concatenate([signed[y + 1, x + 1], unsigned[y + 1, x + 1]]) * gain, 0.2)
        out[y, x, :27] += clipped / 2
        out[y, x, 27 + block] = 0.2357 * clipped[:18].sum()
    return out


def test_hog_follows_its_definition():
    image = data.astronaut()[80:133, 190:251]
    np.testing.assert_allclose(hog(image), plain_hog(image), atol=1e-4)


@quick
@given(st.integers(0, 99), st.integers(3, 9), st.integers(3, 9), st.sampled_from([1, 64, 128]))
def test_mirroring_features_is_mirroring_the_image(seed, rows, columns, step):
    image = noise(8 * columns, 8 * rows, seed) // step * step  # coarse tones give many vertical gradients
    np.testing.assert_allclose(HOG.mirror(hog(image)), hog(image[:, ::-1]), atol=1e-6)


def test_hog_is_blind_to_brightness_and_contrast():
    image = data.camera()[100:200, 200:300] // 4
    np.testing.assert_allclose(hog(image), hog(3 * image + 20), atol=1e-3)


@pytest.mark.parametrize("bad", [np.zeros((40, 40)), np.zeros((40, 40, 4), np.uint8), np.zeros((0, 4), np.uint8)])
def test_an_array_that_is_no_image_is_refused(bad):
    with pytest.raises(GmmexError, match="must be uint8"):
        hog(bad)


@quick
@given(st.integers(20, 400), st.integers(20, 400))
def test_resampling_agrees_with_pillow(width, height):
    image = data.chelsea()[:200, :240]
    shrink = min(240 / width, 200 / height)
    ours = Raster(image).resample((0, 0, 240, 200), width, height).view(np.uint8).reshape(height, width, 4)[..., :3]
    theirs = np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR))
    assert np.abs(ours.astype(int) - theirs)[1:-1, 1:-1].mean() < (0.5 if shrink < 4 else 2)


@pytest.mark.parametrize("size", [(97, 61), (12, 12), (4000, 8), (1, 1)])
def test_a_constant_image_has_no_features_at_any_scale(size):
    photo = Photo.of(np.full(size[::-1], 173, np.uint8))
    assert not next(photo.pyramids(HOG, [(photo.box, -3)])).cells.any()


def test_a_level_is_the_hog_of_its_pixels():
    image = data.astronaut()[:96, :128]
    pyramid = Pyramid.build(HOG, HOG.sampler(Photo.of(image)), plan_levels((16.0, 16.0, 112.0, 80.0), 0))
    np.testing.assert_allclose(
        HOG.quantum * pyramid.cells[pyramid.levels["start"][-1] :], hog(image).reshape(-1, 31), atol=HOG.quantum * 0.51
    )


def test_a_shallow_pyramid_is_served_from_a_deep_one_without_decoding():
    image, loads = noise(200, 150), []
    photo = Photo(200, 150, lambda: loads.append(1) or image, Photo.of(image).cache)
    list(photo.pyramids(HOG, [(photo.box, -2), ((10.0, 10.0, 90.0, 90.0), 0)]))
    (shallow,) = photo.pyramids(HOG, [(photo.box, 3)])
    assert len(loads) == 1
    np.testing.assert_array_equal(
        shallow.cells, Pyramid.build(HOG, HOG.sampler(Photo.of(image)), plan_levels(photo.box, 3)).cells
    )


def test_templates_take_the_shape_of_the_box():
    shapes = [Template.of((0, 0, w, h), 36).shape for w, h in ((90, 90), (40, 160), (200, 90), (16, 16))]
    assert shapes == [(6, 6), (12, 3), (4, 9), (4, 4)]


@quick
@given(st.floats(8, 3000), st.floats(1 / 8, 8), st.integers(16, 100))
def test_a_template_keeps_its_box_and_stays_within_the_caps(short, aspect, cells):
    width, height = (short * aspect, short) if aspect > 1 else (short, short / aspect)
    template = Template.of((0, 0, width, height), cells)
    rows, columns = template.shape
    assert rows * columns <= MAX_CELLS and 2 <= min(rows, columns) <= max(rows, columns) <= MAX_SIDE
    assert rows * columns * template.cell**2 == pytest.approx(width * height)
    assert 2 / 3 < (columns / rows) / (width / height) < 3 / 2


def test_the_image_code_ignores_brightness_and_decodes_to_its_patch():
    patch = data.camera()[100:140, 220:260].astype(float)
    code = image_code(patch)
    assert code.shape == (20, 20) and code.mean() == pytest.approx(0) and code.std() == pytest.approx(1)
    np.testing.assert_allclose(image_code(patch / 3 + 50), code, atol=1e-9)
    assert np.corrcoef(decode(code).ravel(), patch.ravel())[0, 1] > 0.95


def test_a_glyph_lies_along_the_edge():
    weights = np.zeros((1, 1, 31))
    weights[0, 0, 18] = 1  # a horizontal gradient, so a vertical edge
    positive, negative = glyphs(weights, 21)
    assert positive[3:18, 10].min() > 0.9 and not positive[10, :8].any() and not negative.any()
