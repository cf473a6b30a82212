"""The exported graph, under onnxruntime, against the engine."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data

import gmmex_core as gm
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.geometry import boxes
from tests.support import noise

FACE = (168, 72, 216, 120)


@pytest.fixture(scope="module")
def model():
    exemplars = [(0, FACE), (0, (360, 20, 460, 280)), (0, (130, 340, 210, 420))]
    return gm.train([data.astronaut()], exemplars, category="é <b>")


@pytest.fixture(scope="module")
def session(model, tmp_path_factory):
    gm.save_onnx(model, path := tmp_path_factory.mktemp("onnx") / "é model.onnx")
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path)


def engine_responses(model, image):
    cells = gm.hog(image)
    maps = np.full((len(model.parts), 2, *cells.shape[:2]), -np.inf)
    for out, part in zip(maps, model.parts, strict=True):
        if np.all(np.array(cells.shape) >= part.weights.shape):
            windows = sliding_window_view(cells, part.weights.shape)[:, :, 0]
            sums = np.tensordot([part.weights, HOG.mirror(part.weights)], windows, ([1, 2, 3], [2, 3, 4]))
            out[:, : sums.shape[1], : sums.shape[2]] = (sums - part.mean_response) / part.deviation
    return maps


def assert_agrees(session, model, image):
    (responses,) = session.run(["responses"], {"image": image})
    np.testing.assert_allclose(responses, engine_responses(model, image), rtol=0, atol=1e-3, strict=False)
    assert responses.shape == (3, 2, *gm.hog(image).shape[:2])


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "colorwheel", "logo"])
def test_responses_are_the_engines(session, model, name):
    assert_agrees(session, model, np.ascontiguousarray(getattr(data, name)()[..., :3]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 130), st.integers(1, 130), st.sampled_from([1, 128, 256]))
def test_an_image_may_be_of_any_size(session, model, width, height, coarseness):
    assert_agrees(session, model, (noise(width, height) // np.int16(coarseness) * coarseness).astype(np.uint8))


@pytest.mark.parametrize("side", [0, 1])
def test_a_position_becomes_a_box_as_the_manual_says(session, side):
    responses, first = session.run(None, {"image": np.ascontiguousarray(data.astronaut()[:, :: 1 - 2 * side])})
    found, row, column = np.unravel_index(responses[0].argmax(), responses[0].shape)
    box = first[0] + 8 * np.array([column, row, column, row])
    assert found == side and boxes.iou(box, (512 - FACE[2], FACE[1], 512 - FACE[0], FACE[3]) if side else FACE) > 0.99
    facts = json.loads(session.get_modelmeta().custom_metadata_map["parts"])
    assert facts[0]["category"] == "é <b>" and facts[0]["zoom"] == pytest.approx(1)
