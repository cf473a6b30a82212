"""The whole detector as ONNX, by command."""

import json

import numpy as np
import onnxruntime
from PIL import Image

from tests.support import cat_scenes


def test_an_exported_set_finds_what_detect_finds(gmmex, trained_file, tmp_path):
    written = gmmex("export", trained_file, tmp_path / "m.onnx", "--detector", "--no-keypoints")
    (picture,), _ = cat_scenes([40])
    Image.fromarray(picture).save(tmp_path / "scene.png")
    expected = gmmex("detect", trained_file.with_name("all.npz"), tmp_path / "scene.png")["detections"]

    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    listed = json.loads(session.get_modelmeta().custom_metadata_map["categories"])
    boxes, scores, categories, keypoints = session.run(None, {"image": picture})
    assert [category["name"] for category in listed] == written["categories"] and len(listed) == 2
    assert expected and [listed[index]["name"] for index in categories] == [found["category"] for found in expected]
    np.testing.assert_allclose(boxes, [found["box"] for found in expected], atol=1)
    np.testing.assert_allclose(scores, [found["score"] for found in expected], atol=0.02)
    assert keypoints.shape == (len(expected), 0, 3)


def test_what_cannot_be_exported_is_refused(gmmex, trained_file, tmp_path):
    assert "without keypoints" in gmmex("export", trained_file, tmp_path / "m.onnx", "--detector", fails=True)
    assert "an .onnx file" in gmmex("export", trained_file, tmp_path / "m.npz", "--detector", fails=True)
    assert "needs --detector" in gmmex("export", trained_file, tmp_path / "m.onnx", "--no-keypoints", fails=True)
    assert not list(tmp_path.iterdir())
