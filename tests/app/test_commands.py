import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gmmex_resources
from gmmex.store import images, labels
from gmmex.store.project import Project
from gmmex.workflows.sample import scenes
from gmmex_core.geometry import boxes
from tests.support import encoded, write, write_image

QUICK = ("--cells", 16, "--n-positives", 6)


def test_from_the_sample_to_detections(gmmex, tmp_path):
    project, file = tmp_path / "p.gmmex", tmp_path / "cat.npz"
    assert gmmex("sample", project)["splits"] == {"train": 44, "test": 16}
    trained = gmmex("train", project, "--model", "cat")
    assert [part["status"] for part in trained["parts"]] == ["converged"] * 3
    assert all(0 < part["objective"] < part["margin"] for part in trained["parts"])
    assert 0 < trained["seconds"]["solve"] < trained["seconds"]["total"]
    assert gmmex("info", project)["models"] == ["cat"]
    gmmex("export", project, file, "--model", "cat")
    project.unlink()

    picture, found = scenes.scene(500)
    image = write(tmp_path / "new.png", encoded(picture))
    detections = gmmex("detect", file, image)["detections"]
    best = detections[0]
    assert len(detections) == 100 and (best["image"], best["category"]) == ("new.png", "cat")
    assert any(each.category == "cat" and boxes.contains(each.box, *boxes.centre(best["box"])) for each in found)
    strong = gmmex("detect", file, image, "--min-score", 6)["detections"]
    assert strong == [each for each in detections if each["score"] >= 6]

    result = gmmex("detect", file, write(tmp_path / "bad.jpg", "x"), image, "--top", 2)
    assert len(result["detections"]) == 2 and result["skipped"][0]["file"] == "bad.jpg"
    assert "no JPEG" in gmmex("detect", file, tmp_path / "bad.jpg", fails=True)


def test_one_image_and_one_box(gmmex, tmp_path):
    project, image = tmp_path / "p.gmmex", write(tmp_path / "one.png", encoded(scenes.scene(1)[0]))
    assert gmmex("import", project, image)["images"] == 1
    gmmex("train", project, "--model", "m", "--exemplar", "one.png", 100, 100, 150, 220)
    gmmex("export", project, tmp_path / "m.npz")
    best = gmmex("detect", tmp_path / "m.npz", image)["detections"][0]
    assert boxes.iou(best["box"], (100, 100, 150, 220)) > 0.8 and best["category"] == "object"


def test_nothing_held_out_reaches_a_model_and_the_cache_changes_nothing(gmmex, sample, tmp_path, monkeypatch):
    stripped = shutil.copy(sample, tmp_path / "stripped.gmmex")
    with Project(stripped) as project, project.writing() as db:
        db.exec_driver_sql("DELETE FROM images WHERE split = 'test'")
    first = gmmex("train", sample, "--model", "m", *QUICK)["parts"]
    assert gmmex("train", sample, "--model", "m", "--split", "train", *QUICK)["parts"] == first
    monkeypatch.setenv("GMMEX_CACHE_MB", "0")
    assert gmmex("train", stripped, "--model", "m", *QUICK)["parts"] == first
    assert gmmex("info", sample)["models"] == ["m"]


def test_the_two_solvers_agree_at_a_fixed_margin(gmmex, sample):
    options = (
        "--model",
        "m",
        "--exemplar",
        "composite-01.jpg",
        200,
        150,
        260,
        210,
        "--margin",
        5,
        "--category",
        "cat",
        *QUICK,
    )
    ((ours,), (reference,)) = (
        gmmex("train", sample, *options, "--solver", s)["parts"] for s in ("batched", "clarabel")
    )
    assert ours["margin"] == reference["margin"] == 5
    assert ours["objective"] == pytest.approx(reference["objective"], rel=1e-3)


def test_an_exemplar_takes_the_category_of_the_object_under_it(gmmex, sample):
    with Project(sample) as project, project.reading() as db:
        cup = labels.list_objects(db, category_id=2)[0]
        name = images.list_images(db)[cup.image_id - 1].name
    gmmex("train", sample, "--model", "m", "--exemplar", name, *cup.box, *QUICK)
    gmmex("export", sample, sample.with_name("m.npz"))
    with np.load(sample.with_name("m.npz")) as arrays:
        assert json.loads(arrays["gmmex"].item())["category"] == "cup"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("info missing.gmmex", "no project"),
        ("trian sample.gmmex", "neither a project nor a command"),
        ("evaluate sample.gmmex --task parts --csv x --predictions x", "a file each"),
        ("sample sample.gmmex", "exists"),
        ("import new.gmmex nowhere", "nowhere does not exist"),
        ("import new.gmmex .", "No images"),
        ("train sample.gmmex", "--model"),
        ("train sample.gmmex --model m --nu 1", "--nu must be a number from 0.05 to 0.9"),
        ("train sample.gmmex --model m --category dog", "cat, cup"),
        ("train sample.gmmex --model m --category cup", "no exemplars"),
        ("train sample.gmmex --model m --split dev", "test, train"),
        ("train sample.gmmex --model m --split test", "outside the split"),
        ("train sample.gmmex --model m --exemplar x.jpg 0 0 50 50", "no image called x.jpg"),
        ("train sample.gmmex --model m --exemplar composite-60.jpg 0 0 50 50", "split 'test'"),
        ("train sample.gmmex --model m --exemplar composite-01.jpg 0 0 3 50", "composite-01.jpg cannot be trained"),
        ("train sample.gmmex --model m --exemplar composite-01.jpg 0 0 inf nan", "four numbers"),
        ("export sample.gmmex m.npz --model m", "no models"),
        ("export sample.gmmex m.pkl", ".npz"),
        ("detect sample.gmmex a.jpg", "not a gmmex model"),
        ("detect none.npz a.jpg", "none.npz: No such file"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_changes_nothing(gmmex, sample, monkeypatch, command, message):
    monkeypatch.chdir(sample.parent)
    before = sample.read_bytes()
    assert message in gmmex(*command.split(), fails=True)
    assert sample.read_bytes() == before and list(sample.parent.iterdir()) == [sample]


def test_export_overwrites_only_when_asked(gmmex, sample):
    file = write(sample.with_name("m.npz"), "precious")
    gmmex("train", sample, "--model", "m", "--method", "elda", "--cells", 16)
    assert "--overwrite" in gmmex("export", sample, file, fails=True) and file.read_text() == "precious"
    assert gmmex("export", sample, file, "--overwrite")["parts"] == 3


def test_commands_import_no_qt_and_info_no_numpy(tmp_path):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "gmmex", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr

    assert "PySide6" not in imported("import", "p", write_image(tmp_path / "a.jpg"))
    assert "PySide6" not in imported("train", "p", "--model", "m", "--exemplar", "a.jpg", 0, 0, 32, 32)
    assert "numpy" not in imported("info", "p")


def test_a_birds_head_is_found_in_unseen_photographs(gmmex, data, tmp_path):
    project, file = tmp_path / "birds.gmmex", tmp_path / "head.npz"
    assert gmmex("import", project, data / "birds/train.json")["keypoints"] == 7314
    gmmex("train", project, "--model", "m", "--exemplar", "Groove_Billed_Ani_0071_1559.jpg", 53, 28, 167, 117)
    gmmex("export", project, file)
    test = json.loads((data / "birds/test.json").read_text())
    files = {image["id"]: data / "birds" / image["file_name"] for image in test["images"][::10]}
    best = {each["image"]: each["box"] for each in gmmex("detect", file, *files.values(), "--top", 1)["detections"]}
    crowns = {files[a["image_id"]].name: a["keypoints"][12:14] for a in test["annotations"] if a["image_id"] in files}
    assert np.mean([boxes.contains(best[name], *crown) for name, crown in crowns.items()]) > 0.5


def test_background_statistics_are_rebuilt_in_the_shipped_form(gmmex, sample, tmp_path):
    assert gmmex("background", sample, tmp_path / "b.npz", "--split", "test")["images"] == 16
    with np.load(tmp_path / "b.npz") as ours, np.load(gmmex_resources.BACKGROUND) as shipped:
        for name in shipped:
            assert np.corrcoef(ours[name].ravel(), shipped[name].ravel())[0, 1] > 0.3
