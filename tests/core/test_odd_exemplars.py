"""Any box trains, or says why it cannot."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from skimage import data

import gmmex_core as gm

PHOTO = data.astronaut()[40:200, 150:310].copy()
PHOTO[120:, 120:] = 90
CORNER = st.floats(-40, 200)


def outcome(box):
    try:
        model = gm.train([PHOTO], [(0, box)], settings=gm.Settings(cells=16))
    except gm.GmmexError as error:
        return str(error)
    (part,), found = model.parts, model.detect(PHOTO)
    assert np.isfinite([*part.weights.ravel(), *part.picture.ravel(), part.margin, part.objective]).all()
    assert found and np.isfinite([(*each.box, each.score) for each in found]).all()
    return "trained"


@pytest.mark.parametrize(
    ("box", "told"),
    [
        ((130, 130, 158, 158), "flat"),
        ((20, 20, 23, 40), "3×20 pixels"),
        ((0, 20, 160, 28), "20.0 times as long"),
        ((0, 0, 40, 40), "trained"),
        ((-15, 30, 45, 90), "trained"),
        ((0, 0, 160, 160), "trained"),
    ],
)
def test_the_awkward_kinds(box, told):
    assert told in outcome(box)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.tuples(CORNER, CORNER, CORNER, CORNER))
@example((0, 0, 8, 8))
def test_any_box(box):
    assert (told := outcome(box)) == "trained" or "cannot be trained" in told or "no area" in told
