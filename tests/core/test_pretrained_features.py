"""The pretrained network's features, with the real weights."""

import numpy as np
import pytest
from skimage import data

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.network import Network, shared_network
from gmmex_core.features.pretrained.pooling import box_means, integral_image
from tests.support import noise

REFERENCE = {
    (3, 4): [-1.8, -2.5, 3.1, 0.7, 1.0, -0.4, -1.0, 2.5, -0.2, 4.6, 1.9, -3.0, 3.0, 3.9, 1.7, 0.3],
    (10, 15): [-2.0, 1.8, 3.4, -0.1, -2.4, 3.1, 2.2, 0.0, 1.5, 1.1, -0.2, -1.5, 0.1, -2.1, -0.5, 1.4],
}


def test_the_network_gives_what_transformers_gives(weights):
    """The expected numbers are the first channels of two patches, from transformers on PyTorch in float32."""
    found = shared_network().patch_features(data.astronaut()[:196, :280])
    for patch, expected in REFERENCE.items():
        assert np.corrcoef(found[patch][: len(expected)], expected)[0, 1] > 0.97


def test_weights_that_no_processor_saturates_on_give_the_same_features(weights):
    image = data.astronaut()[:140, :140]
    np.testing.assert_allclose(
        Network(signed=False).patch_features(image), shared_network().patch_features(image), atol=1e-3
    )


@pytest.mark.parametrize("size", [(640, 480), (9, 9), (3000, 12), (12, 3000)])
def test_any_images_index_is_under_150_kilobytes(weights, size):
    assert 100_000 < patch_maps.whole_map(Photo.of(noise(*size))).stored.nbytes < 150_000


def test_a_zoomed_map_is_made_of_its_tiles(weights):
    photo = Photo.of(data.chelsea())
    whole, (tile,) = patch_maps.whole_map(photo, 1), patch_maps.tile_maps(photo, 1, [(1, 1)])
    rows, columns = patch_maps.base_shape(photo)
    np.testing.assert_array_equal(whole.stored[rows:, columns:], tile.stored[-rows:, -columns:])
    np.testing.assert_allclose(
        whole.in_pixels(np.array([columns, rows] * 2)), tile.in_pixels(np.full(4, patch_maps.TILE_MARGIN))
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_boxs_mean_is_that_of_the_finely_divided_map(seed):
    random = np.random.default_rng(seed)
    cells = random.random((6, 7, 3), np.float32)
    x0, y0 = random.integers(0, 12, 2)
    x1, y1 = random.integers(16, 24, 2)
    expected = cells.repeat(4, axis=0).repeat(4, axis=1)[y0:y1, x0:x1].mean(axis=(0, 1))
    np.testing.assert_allclose(
        box_means(integral_image(cells), np.array([[x0, y0, x1, y1]]) / 4)[0], expected, rtol=1e-4
    )
