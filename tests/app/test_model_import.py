"""An exported model in another project."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from gmmex.store import models
from gmmex.store.project import Project
from tests.support import encoded, noise, voc, voc_object, write, write_image


@pytest.fixture
def file(trained_file):
    return trained_file.with_name("all.npz")


@pytest.fixture
def other(sample_file, tmp_path, gmmex):
    """The sample's images and labels, by way of an export."""
    gmmex("export-labels", sample_file, tmp_path / "labels", "--format", "coco")
    gmmex("import", tmp_path / "other.gmmex", tmp_path / "labels")
    return tmp_path / "other.gmmex"


def test_it_scores_as_it_did_and_exports_the_same_file(gmmex, trained, other, file, tmp_path):
    assert gmmex("import", other, file)["models"] == ["all"]
    for model, task in (("all", "detection"), ("all/cat", "keypoints")):
        here, there = (gmmex("evaluate", each, "--model", model, "--task", task) for each in (trained, other))
        assert here == there and there["not_held_out"] == 0
    gmmex("export", other, tmp_path / "again.npz")
    with np.load(file) as first, np.load(tmp_path / "again.npz") as second:
        np.testing.assert_equal(dict(second), dict(first))


def test_its_training_images_are_known_even_if_they_come_later(gmmex, sample_file, file, tmp_path):
    gmmex("import", project := tmp_path / "new.gmmex", file)
    assert "no images" in gmmex("evaluate", project, "--task", "detection", fails=True)
    gmmex("export-labels", sample_file, tmp_path / "labels", "--format", "voc", "--split", "train")
    gmmex("import", project, tmp_path / "labels", "--split", "mine")
    assert "trained on every image" in gmmex("evaluate", project, "--task", "detection", fails=True)
    assert gmmex("evaluate", project, "--model", "all/cup", "--task", "parts", "--split", "mine")["not_held_out"] > 20


def test_a_file_that_names_no_training_images_is_never_called_held_out(gmmex, other, file, tmp_path):
    with np.load(file) as arrays:
        np.savez(tmp_path / "old.npz", **{name: arrays[name] for name in arrays if "trained_on" not in name})
    gmmex("import", other, tmp_path / "old.npz")
    assert gmmex("evaluate", other, "--model", "old/cat", "--task", "parts")["not_held_out"] is None


def test_nothing_is_replaced_or_doubled(gmmex, trained, file):
    assert [gmmex("import", trained, file)["models"] for _ in range(2)] == [["all (2)"]] * 2
    assert "already" in gmmex("import", trained, file, "--model", "all", fails=True)
    gmmex("import", trained, file, "--model", "third")
    assert gmmex("info", trained)["models"] == ["all", "all (2)", "third"]
    with Project(trained) as project, project.reading() as db:
        assert [each.origin is None for each in models.list_models(db)] == [True] * 2 + [False] * 4
    assert "cannot be added to" in gmmex("train", trained, "--model", "third/cat", "--add", "--parts", 2, fails=True)


def test_it_proposes_boxes_and_a_bad_file_makes_no_project(gmmex, file, tmp_path):
    bad = write(tmp_path / "bad.npz", b"PK no zip")
    assert "not a gmmex model" in gmmex("import", tmp_path / "p.gmmex", bad, fails=True)
    assert not (tmp_path / "p.gmmex").exists()
    gmmex("import", tmp_path / "p.gmmex", file, write_image(tmp_path / "a.jpg", 200, 150))
    assert gmmex("propose", tmp_path / "p.gmmex", "--min-score", 0)["proposals"] > 0


def test_a_training_image_is_known_after_an_export_has_turned_it_upright(gmmex, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    write(tmp_path / "set/a.jpg", encoded(noise(90, 120), "JPEG", exif=exif))
    write(tmp_path / "set/a.xml", voc(voc_object((10, 10, 70, 70))))
    first, second = tmp_path / "first.gmmex", tmp_path / "second.gmmex"
    gmmex("import", first, tmp_path / "set")
    gmmex("train", first, "--model", "m", "--exemplar", "a.jpg", 10, 10, 70, 70, "--method", "elda")
    gmmex("export", first, tmp_path / "m.npz")
    gmmex("export-labels", first, tmp_path / "out", "--format", "coco")
    gmmex("import", second, tmp_path / "out", tmp_path / "m.npz")
    assert "trained on every image" in gmmex("evaluate", second, "--task", "parts", fails=True)
