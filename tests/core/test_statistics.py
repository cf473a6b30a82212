import numpy as np
import pytest
from skimage import data

from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.image_code import decode
from gmmex_core.features.photo import Photo
from gmmex_core.features.template import Template
from gmmex_core.labels import Instance
from gmmex_core.parts.reconstruction.filter_picture import filter_picture
from gmmex_core.runtime.progress import Progress
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.category_statistics import category_statistics
from gmmex_core.whitening.stationary_statistics import MAX_OFFSET, RIDGE, lagged_sums, offsets_within, pair_counts


def test_lagged_sums_and_counts_match_a_plain_loop():
    random = np.random.default_rng(0)
    others, cells = random.normal(size=(3, 5, 4)).astype("f"), random.normal(size=(3, 5, 2)).astype("f")
    offsets = offsets_within([(4, 3), (2, 7)])
    for (dy, dx), found in zip(np.argwhere(offsets) - MAX_OFFSET, lagged_sums(others, cells, offsets), strict=True):
        pairs = [(y, x) for y, x in np.ndindex(3, 5) if 0 <= y + dy < 3 and 0 <= x + dx < 5]
        expected = sum((np.outer(others[y + dy, x + dx], cells[y, x]) for y, x in pairs), np.zeros((4, 2)))
        np.testing.assert_allclose(found, expected, atol=1e-5)
        assert pair_counts([cells])[dy + MAX_OFFSET, dx + MAX_OFFSET] == len(pairs)


@pytest.mark.parametrize("shape", [(5, 5), (2, 12), (7, 3)])
@pytest.mark.parametrize("masked", [False, True])
def test_covariances_are_symmetric_definite_and_blind_to_mirroring(shape, masked):
    covariance = Background.generic(HOG).cells.covariance(shape, neighbours_only=masked)
    np.testing.assert_allclose(covariance, covariance.T, atol=1e-6)
    assert np.linalg.eigvalsh(covariance)[0] > 0.89 * RIDGE
    w = np.random.default_rng(0).normal(size=(*shape, 31))
    plain, flipped = w.ravel(), HOG.mirror(w).ravel()
    assert plain @ covariance @ plain == pytest.approx(flipped @ covariance @ flipped, rel=1e-4)


def test_the_mask_cuts_what_lies_between_distant_cells():
    whole, masked = (Background.generic(HOG).cells.covariance((5, 5), neighbours_only=m) for m in (False, True))
    near, far = np.s_[:31, 31:62], np.s_[:31, 62:93]
    assert np.linalg.norm(masked[far]) < 0.5 * np.linalg.norm(whole[far])
    assert np.linalg.norm(masked[near] - whole[near]) < 0.3 * np.linalg.norm(whole[near])


def test_statistics_move_toward_a_collection_as_it_grows():
    generic, bricks = Background.generic(HOG), Photo.of(data.brick())
    own = Background.estimate(HOG, [bricks] * 2, 0, Progress()).cells.mean
    few, many = (generic.adapted([bricks] * count, [(3, 3)], 0, Progress()).cells.mean for count in (1, 32))
    distances = [np.linalg.norm(mean - own) for mean in (generic.cells.mean, few, many)]
    assert distances[0] > distances[1] > 2 * distances[2]


def test_the_category_falls_back_to_the_background(cats):
    photos, background = [Photo.of(image) for image in cats[0]], Background.generic(HOG).cells

    def shift(count):
        instances = [Instance(*each) for each in cats[1][:count]]
        found = category_statistics(background, photos, instances, [(4, 4)], 0, Progress())
        return np.linalg.norm(found.covariance((4, 4)) - background.covariance((4, 4)))

    assert shift(0) == 0 < shift(1) < shift(24) / 3


@pytest.mark.parametrize("box", [(160, 40, 290, 200), (120, 70, 220, 170), (350, 20, 470, 290)])
def test_an_exemplar_filter_pictures_its_patch(box):
    template, background = Template.of(box, 36), Background.generic(HOG)
    features, code = template.describe(HOG.sampler(Photo.of(data.astronaut())))
    shape = template.shape
    weights = np.linalg.solve(background.cells.covariance(shape), features.ravel() - background.mean(shape))
    picture = filter_picture(background.code_covariance(shape), weights, 1.0, shape)
    assert np.corrcoef(picture.ravel(), decode(code).ravel())[0, 1] > 0.6
