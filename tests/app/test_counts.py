"""A count comes from a threshold and never from the length of a list, and a list that was cut says so."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import gmmex_core as gm
from gmmex.workflows.sample import scenes
from tests.support import encoded, field, write


@pytest.fixture
def rings(gmmex, tmp_path):
    """A project with one image of 130 rings, the arguments of a search for them, and that image's file."""
    picture, found = field(130, 24, 1, (640, 480))
    file = write(tmp_path / "in/a.png", encoded(picture))
    gmmex("import", tmp_path / "p.gmmex", file)
    return ("find", tmp_path / "p.gmmex", "--image", "a.png", "--box", *found[0]), file


def test_find_counts_at_a_threshold_or_refuses(gmmex, rings, tmp_path):
    query, _ = rings
    assert "--min-score" in gmmex(*query, "--counts", tmp_path / "c.csv", fails=True)
    assert not (tmp_path / "c.csv").exists()
    scores = [match["score"] for match in gmmex(*query, "--top", 200)["matches"]]
    threshold = (scores[129] + scores[130]) / 2
    result = gmmex(*query, "--min-score", threshold, "--top", 10, "--counts", tmp_path / "c.csv")
    assert (len(result["matches"]), result["cut"]) == (10, True)
    assert (tmp_path / "c.csv").read_text("utf-8-sig").splitlines()[1] == "a.png,130"
    assert gmmex(*query)["cut"] and not gmmex(*query, "--min-score", threshold)["cut"]


def test_a_model_without_a_detector_counts_places_at_a_threshold_or_refuses(gmmex, rings, tmp_path):
    query, file = rings
    gmmex(*query, "--rotations", "--model", "m")
    gmmex("export", query[1], model := tmp_path / "m.npz")
    assert "no threshold" in gmmex("detect", model, file, "--counts", tmp_path / "c.csv", fails=True)
    result = gmmex("detect", model, file)
    assert (result["counts"], result["cut"]) == (None, ["a.png"])
    black = write(tmp_path / "black.png", encoded(np.zeros((200, 200, 3), np.uint8)))
    threshold = 0.7 * result["detections"][0]["score"]
    counts = gmmex("detect", model, file, black, "--min-score", threshold)["counts"]
    assert 100 < counts["a.png"]["object"] <= 130 and counts["black.png"] == {"object": 0}


def test_top_shortens_a_detectors_list_and_not_its_counts(gmmex, trained_file, tmp_path):

    file = write(tmp_path / "a.png", encoded(np.tile(scenes.scene(50)[0], (1, 2, 1))))
    whole, cut = (gmmex("detect", trained_file.with_name("all.npz"), file, *top) for top in ([], ["--top", 1]))
    assert len(whole["detections"]) > len(cut["detections"]) == 1
    assert cut["counts"] == whole["counts"] and (whole["cut"], cut["cut"]) == ([], ["a.png"])


def test_detect_counts_each_frame_of_a_stack(gmmex, trained_file, tmp_path):

    scene = scenes.scene(50)[0]
    file = write(
        tmp_path / "s.tif", encoded(Image.new("RGB", scene.size), "TIFF", save_all=True, append_images=[scene])
    )
    counts = gmmex("detect", trained_file.with_name("all.npz"), file)["counts"]
    assert counts["s_t000.tif"]["cat"] == 0 < counts["s_t001.tif"]["cat"]


def test_find_replaces_no_model_unasked_and_names_its_filter_truly(gmmex, trained, tmp_path):
    query = "find", trained, "--image", "composite-01.jpg", "--box", 100, 100, 200, 200, "--top", 1
    for name in ("all", "all/cat"):
        assert "already has a model" in gmmex(*query, "--model", name, fails=True)
    assert len(gmmex("evaluate", trained, "--task", "detection")["table"]) == 3
    gmmex(*query, "--model", "all", "--overwrite")
    gmmex("export", trained, tmp_path / "m.npz")
    model = gm.load_model(tmp_path / "m.npz")
    assert (model.settings.method, model.parts[0].objective, model.parts[0].status) == ("find", None, "not-solved")
    assert "cannot be trained further" in gmmex("train", trained, "--model", "all", "--add", "--parts", 1, fails=True)


def test_the_exemplar_is_its_own_best_match_where_nothing_else_is_like_it():
    picture = Image.new("RGB", (160, 120), (50, 60, 90))
    ImageDraw.Draw(picture).ellipse((20, 30, 60, 70), fill=(240, 220, 60))
    best = gm.find([np.asarray(picture)], (0, (15, 25, 65, 75)))[0]
    assert best.box == pytest.approx((15, 25, 65, 75), abs=3)
