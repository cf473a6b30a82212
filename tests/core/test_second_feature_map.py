"""A feature map with another stride and channel count needs no change to the engine."""

import numpy as np
import pytest

import gmmex_core as gm
from gmmex_core.features.feature_map import LocalFeatureMap
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.raster import grey
from gmmex_core.features.registry import register_feature_map
from gmmex_core.geometry import boxes
from gmmex_core.scan.correlate import correlate, pack_filters
from tests.support import box_on, cat_scenes


class Slopes(LocalFeatureMap):
    """In each cell of 6 pixels: how much the brightness rises and falls across and down, and the redness."""

    key, channels, stride, border, quantum = "slopes", 5, 6, 1, 1 / 255
    mirror_order = np.array([1, 0, 2, 3, 4])

    def describe(self, packed):
        down, across = np.gradient(grey(packed))
        redness = (packed & 255).astype(float) - (packed >> 16 & 255)
        planes = np.stack([across, -across, down, -down, redness], axis=-1).clip(0)
        cells = planes.reshape(len(planes) // 6, 6, -1, 6, 5).mean(axis=(1, 3))[1:-1, 1:-1]
        cells[..., :4] /= cells[..., :4].sum(axis=-1, keepdims=True) + 1
        cells[..., 4] /= 255
        return cells.astype(np.float32)


register_feature_map(SLOPES := Slopes())


def test_it_is_searched(cats):
    pictures, objects = cats
    found = gm.find(pictures[:8], objects[0][:2], 5, refine=False, features="slopes")
    ious = [max(boxes.iou(match.box, box) for image, box, _ in objects if image == match.image) for match in found]
    assert found[0].image == 0 and ious[0] > 0.8


def test_parts_and_a_detector_are_trained_saved_and_loaded(cats, tmp_path):
    pictures, objects = cats
    model = gm.train(pictures, [box_on(objects[0], "nose")], objects, parts=8, detector=True, features="slopes")
    gm.save_model(model, tmp_path / "m.npz")
    loaded, ((picture,), (cat, *_)) = gm.load_model(tmp_path / "m.npz"), cat_scenes([50])
    assert {(part.features, part.weights.shape[2], part.status) for part in loaded.parts} == {
        ("slopes", 5, "converged")
    }
    assert boxes.iou(loaded.keeping([0]).matches(picture, 1)[0].box, box_on(cat, "nose")[1]) > 0.4
    assert boxes.iou(loaded.detect(picture)[0].box, cat[1]) > 0.6 and loaded.detect(picture) == model.detect(picture)
    np.savez(tmp_path / "m.npz", **dict(np.load(tmp_path / "m.npz")) | {"features": np.array("unheard-of")})
    with pytest.raises(gm.GmmexError, match="no features called 'unheard-of'"):
        gm.load_model(tmp_path / "m.npz")


def test_correlation_is_every_windows_dot_product_or_is_refused():
    random = np.random.default_rng(0)
    cells, weights = random.integers(0, 256, (20, 25, 5), np.uint8), random.normal(size=(3, 4, 6, 5))
    out = np.empty((2, 2, 14 * 17), np.float32)
    correlate(cells, (2, 1, 14, 17), pack_filters(SLOPES, weights), 1, out, 0)
    windows = np.lib.stride_tricks.sliding_window_view(cells / 255, (4, 6), (0, 1))[2:16, 1:18]
    expected = np.einsum("yxcij,spijc->psyx", windows, [weights[1:], SLOPES.mirror(weights[1:])])
    np.testing.assert_allclose(out, expected.reshape(out.shape), atol=1e-4)
    with pytest.raises(ValueError, match="channels"):
        correlate(cells, (2, 1, 14, 17), pack_filters(HOG, random.normal(size=(2, 4, 6, 31))), 0, out, 0)
