"""NumPy code that is run on symbols gives a graph with NumPy's results, and the graph's helpers match the engine's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from skimage import data

from gmmex_core.features.pretrained import pooling
from gmmex_core.features.raster import Raster
from gmmex_core.geometry import iou, nms
from gmmex_core.io.onnx_detector import geometry, patch_maps
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.tracing.control_flow import either, in_chunks, repeat, repeat_while
from tests.core.onnx_support import traced

ARRAY = np.random.default_rng(0).normal(size=(5, 4, 3))
seeds = given(st.integers(0, 10_000))
quickly = settings(max_examples=40, derandomize=True, deadline=None)


def expressions(x):
    rows, columns, _ = x.shape
    return [
        x[1:, ::-1, -1],
        x[..., None, :2],
        x[:, [[0, 1], [3, 3]], 1],
        x[x[:, 0, 0] > 0, None],
        x[rows - 3 : columns],
        x.T.reshape(3, -1) @ x[..., 0].reshape(-1),
        np.arange(4.0) @ x,
        (x > 0).sum(axis=(0, 2)) // 2 % 3 + 2**columns / rows,
        np.where(~(x > 1) & (x >= -1) | (x == 0), expit(x), np.log2(abs(x))),
        np.clip(x, -1, (0, rows / 10, 2)).mean(axis=1, keepdims=True),
        np.column_stack([x[:, 0], x[:, 1, 0] > 0, np.ones(5)]),
        np.stack([np.rint(x), np.log1p(x**2)], axis=-1).max(axis=0).argmax(axis=-1),
        np.pad(np.cumsum(x, axis=1), [(0, 1), (rows, 0), (0, 0)], mode="edge"),
        np.interp(x, np.array([-1, 0, 0.5]), np.array([3, -2, 1])),
        np.take_along_axis(x, x.argmax(axis=2)[..., None], 2),
        np.vecdot(x, x).astype(int),
    ]


def test_expressions_give_what_numpy_gives():
    for found, expected in zip(traced(expressions, ARRAY)(ARRAY), expressions(ARRAY), strict=True):
        assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_loops_and_branches_follow_the_input(count):
    def flow(x):
        length = x.shape[0]
        return [
            *repeat(length, lambda index, total: (total + x[index],), 0.0),
            *repeat_while(lambda power: power < length, lambda power: (2 * power,), 1),
            in_chunks(length, 2, lambda rows: -x[rows]),
            either(length > 1, lambda: x[1], lambda: 9.0),
        ]

    values = np.arange(count, dtype=float)
    total, power, negated, second = traced(flow, values)(values)
    assert (total, power, second) == ((10, 8, 1) if count == 5 else (0, 1, 9))
    assert negated.tolist() == (-values).tolist()


def test_python_cannot_branch_on_a_symbol():
    with pytest.raises(TypeError, match="no value"):
        traced(lambda x: [max(x.sum(), 0)], ARRAY)


def random_boxes(random, count, reach):
    corners = random.uniform(-2, reach, (count, 2))
    return np.hstack([corners, corners + random.uniform(0.2, reach / 2, (count, 2))])


@pytest.fixture(scope="module")
def suppress():
    def graph(boxes, scores):
        kept = geometry.nms_with_cover(boxes, scores, 0.35, 0.8)
        voted = geometry.box_voting(boxes, scores, kept)
        return kept, *voted, geometry.nms(boxes, scores, 0.3, 9), *geometry.best_ious(boxes[::2], boxes[1::2])

    return traced(graph, np.empty((0, 4)), np.empty(0))


@quickly
@seeds
def test_suppression_and_voting_are_the_engines(suppress, seed):
    random = np.random.default_rng(seed)
    count = random.choice([0, 1, 7, 60])
    boxes, scores = random_boxes(random, count, 20), random.normal(size=count)
    kept = nms.nms(boxes, scores, count, 0.35, 0.8)
    voted = nms.box_voting(boxes, scores, kept)
    expected = kept, *voted, nms.nms(boxes, scores, 9, 0.3), *iou.best_ious(boxes[::2], boxes[1::2])
    for found, wanted in zip(suppress(boxes, scores), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_box_means_are_the_engines():
    cells, boxes = ARRAY.astype(np.float32), random_boxes(np.random.default_rng(0), 200, 7)
    run = traced(lambda x, b: [patch_maps.box_means(patch_maps.integral_image(x), b)], cells, boxes)
    np.testing.assert_allclose(run(cells, boxes)[0], pooling.box_means(pooling.integral_image(cells), boxes), atol=1e-4)


@pytest.fixture(scope="module")
def resample():
    def graph(image, box, size):
        return [GraphPhoto(image).resample(box, size[0], size[1])]

    return traced(graph, data.chelsea(), np.empty(4), np.empty(2, int))


@quickly
@seeds
def test_resampling_is_the_engines(resample, seed):
    random, image = np.random.default_rng(seed), data.chelsea()
    size = random.integers(1, 150, 2)
    corner = random.uniform(-50, 200, 2)
    box = np.r_[corner, corner + size * 2 ** random.uniform(-2, 4)]
    packed = Raster(image).resample(tuple(box), *size.tolist())
    expected = packed.view(np.uint8).reshape(*packed.shape, 4)[..., :3].transpose(2, 0, 1)
    differences = np.abs(resample(image, box, size)[0].astype(int) - expected)
    assert differences.max() <= 2 and differences.mean() < 0.05
