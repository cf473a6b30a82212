"""The pictures of weights and responses."""

import numpy as np
import pytest

from gmmex.workflows.models.drawing import draw_heat_map, draw_weights


@pytest.mark.parametrize("channels", [1, 2, 32])
def test_weights_of_any_features_show_which_places_are_alike_and_which_count(channels):
    weights = np.zeros((4, 8, channels), np.float32)
    weights[:, :2] = weights[:, 6:] = 1
    layout, emphasis = (picture.astype(int) for picture in draw_weights("other", weights, 80))
    assert layout.shape == emphasis.shape == (40, 80, 3)
    assert np.abs(layout[20, 5] - layout[20, 74]).max() < 5 < 100 < np.abs(layout[20, 5] - layout[20, 40]).max()
    assert emphasis[20, 5].sum() > emphasis[20, 40].sum() + 400
    assert np.ptp(draw_weights("other", 0 * weights, 80)[0]) == 0


def test_a_peak_of_one_pixel_survives_shrinking():
    heat = np.zeros((400, 600), np.float32)
    heat[101, 303] = 1
    lightness = draw_heat_map(np.zeros((400, 600), np.uint8), heat, 60).sum(axis=2)
    assert lightness.shape == (40, 60) and lightness[9:11, 29:31].max() > 500 > 5 * lightness[30, 10]
