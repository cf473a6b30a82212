"""A part's response map, against the matches that a scan finds."""

from functools import partial

import numpy as np
import pytest
from skimage import data

import gmmex_core as gm
from gmmex_core.features.tiles import tiles_of
from gmmex_core.geometry import boxes

FACE = (170, 70, 280, 180)


@pytest.fixture(scope="module")
def model():
    return gm.train([data.astronaut()], [(0, FACE)])


@pytest.mark.parametrize("seed", range(4))
def test_the_peak_is_the_best_match_in_any_crop_facing_either_way(model, seed):
    left, top, right, bottom = np.random.default_rng(seed).integers(0, 70, 4)
    image = data.astronaut()[top : 300 + bottom, left : 400 + right][:, :: (-1) ** seed]
    scores, (best,) = gm.response_map(model.parts[0], image), model.matches(image, 1)
    y, x = np.unravel_index(scores.argmax(), scores.shape)
    assert scores.shape == image.shape[:2] and np.isfinite(scores).all()
    assert 0.85 * best.score < scores.max() <= best.score + 0.01
    assert np.hypot(*np.subtract((x, y), boxes.centre(best.box))) < 0.1 * boxes.size(best.box)


def test_tiles_leave_no_seam(model, monkeypatch):
    whole = gm.response_map(model.parts[0], data.astronaut())
    monkeypatch.setattr("gmmex_core.parts.responses.tiles_of", partial(tiles_of, cells=16))
    tiled = gm.response_map(model.parts[0], data.astronaut())
    inner = np.s_[40:-40, 40:-40]
    assert np.corrcoef(whole[inner].ravel(), tiled[inner].ravel())[0, 1] > 0.8
    assert tiled[inner].min() > whole[inner].min() - 1 and not np.array_equal(whole, tiled)


def test_bad_images_are_refused(model):
    with pytest.raises(gm.GmmexError, match="too small"):
        gm.response_map(model.parts[0], data.astronaut()[:9, :400])
    with pytest.raises(gm.GmmexError, match="uint8"):
        gm.response_map(model.parts[0], np.zeros((50, 50, 3)))
