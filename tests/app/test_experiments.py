"""Sampling, adding, evaluating and tuning, through the command line."""

import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from gmmex.store import images, labels, models, parts
from gmmex.store.project import Project
from gmmex.workflows.dataset.selection import labels_have_changed
from gmmex.workflows.tables import Table
from gmmex_core import load_model
from gmmex_core.geometry import boxes

FEW = ("--n-positives", 8)


def stored(path):
    with Project(path) as project, project.reading() as db:
        model = models.find_model(db, "m")
        return parts.list_parts(db, model.id), parts.get_arrays(db, model.id)


def test_a_seed_picks_the_same_exemplars_under_every_method(gmmex, sample):
    def exemplars(*options):
        trained = gmmex("train", sample, "--model", "m", "--parts", 5, "--at-keypoints", 1, *options)
        return [(part["image"], part["box"]) for part in trained["parts"]]

    first = exemplars(*FEW)
    assert len(first) == 9 and first == exemplars("--method", "elda") != exemplars("--method", "elda", "--seed", 1)


def test_added_parts_leave_the_others_and_use_the_models_predictor(gmmex, sample):
    gmmex("train", sample, "--model", "m", "--parts", 4, "--margin", "predict", *FEW)
    before, arrays = stored(sample)
    assert len(gmmex("train", sample, "--model", "m", "--add", "--parts", 3)["parts"]) == 3
    assert len(gmmex("train", sample, "--model", "m", "--add")["parts"]) == 3
    after, later = stored(sample)
    np.testing.assert_equal([vars(part) for part in after[:4]], [vars(part) for part in before])
    assert {(len(part.positives), len(part.search)) for part in after} == {(8, 1)}
    assert arrays["margin_moments"][0, 0] > 0 and (arrays["margin_moments"] == later["margin_moments"]).all()
    assert len(later["keypoint_votes"]) == len(after) == 10
    assert "every drawn exemplar" in gmmex("train", sample, "--model", "m", "--add", fails=True)
    assert "leave out --nu" in gmmex("train", sample, "--model", "m", "--add", "--nu", 0.5, fails=True)


def test_evaluation_is_held_out_and_can_be_checked_from_its_predictions(gmmex, sample, tmp_path):
    gmmex("train", sample, "--model", "m", "--at-keypoints", 2, *FEW)
    result = gmmex(
        "evaluate", sample, "--task", "keypoints", "--predictions", tmp_path / "p.json", "--csv", tmp_path / "t.csv"
    )
    assert result["images"] == [f"composite-{number}.jpg" for number in range(45, 61)] and not result["not_held_out"]
    with Project(sample) as project, project.reading() as db:
        names = {image.id: image.name for image in images.list_images(db)}
        truth = {(names[each.image_id], each.box): each.keypoints for each in labels.list_objects(db)}
    right = [
        math.dist(each["keypoints"][point.name], (point.x, point.y)) <= 0.1 * max(boxes.extent(each["box"]))
        for each in json.loads((tmp_path / "p.json").read_text())
        for point in truth[each["image"], tuple(each["box"])]
    ]
    assert result["score"] == pytest.approx(100 * np.mean(right)) and result["score"] > 90
    assert (tmp_path / "t.csv").read_text("utf-8-sig").splitlines()[1].startswith("forehead,")
    assert "--overwrite" in gmmex("evaluate", sample, "--task", "parts", "--csv", tmp_path / "t.csv", fails=True)

    scored = gmmex("evaluate", sample, "--task", "parts", "--predictions", tmp_path / "q.json")
    assert (
        scored["score"] == pytest.approx(np.mean([row["AP"] for row in scored["table"]]), abs=0.01)
        and scored["score"] > 60
    )
    assert 0.1 < gmmex("evaluate", sample, "--task", "reconstruction")["score"] < 1
    assert gmmex("evaluate", sample, "--task", "parts", "--split", "train")["not_held_out"] == 44


def test_a_disabled_part_is_neither_scored_nor_exported(gmmex, sample, tmp_path):
    gmmex("train", sample, "--model", "m", "--cells", 16, *FEW)
    with Project(sample) as project, project.writing() as db:
        parts.set_enabled(db, 1, [1], False)
    assert [row["part"] for row in gmmex("evaluate", sample, "--task", "parts")["table"]] == [0, 2]
    gmmex("export", sample, tmp_path / "m.npz")
    model = load_model(tmp_path / "m.npz")
    assert len(model.parts) == len(model.locator.votes) == 2


def test_with_nothing_held_out_evaluation_says_so(gmmex, sample):
    with Project(sample) as project, project.writing() as db:
        db.exec_driver_sql("UPDATE images SET split = NULL")
    gmmex("train", sample, "--model", "m", "--method", "elda", "--cells", 16)
    assert "trained on every image" in gmmex("evaluate", sample, "--task", "parts", fails=True)


def test_tuning_ranks_the_grid_and_never_reads_the_test_split(gmmex, sample, monkeypatch):
    with Project(sample) as project, project.writing() as db:
        db.exec_driver_sql(
            "UPDATE files SET data = x'00' WHERE digest IN (SELECT digest FROM images WHERE split = 'test')"
        )
    monkeypatch.setenv("GMMEX_CACHE_MB", "0")
    tuned = gmmex("tune", sample, "--category", "cat", "--parts", 3, "--n-positives", 20)
    scores = [trial["part AP"] for trial in tuned["trials"]]
    assert len(scores) == 27 and scores == sorted(scores, reverse=True) and tuned["score"] >= tuned["untuned"] > 0
    assert tuned["best"].items() <= tuned["trials"][0].items()
    assert "no ν" in gmmex("tune", sample, "--method", "elda", fails=True)


def test_text_stays_text_in_csv(tmp_path):
    Table(("=model", "score"), [("=1+1", -0.5), ('药品, "b"', None), ("-x", 2)]).save(tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=model", "score"], ["'=1+1", "-0.5"], ['药品, "b"', ""], ["'-x", "2"]]


@pytest.mark.parametrize("moved", [False, True])
def test_adding_brings_a_model_up_to_date_unless_an_old_exemplar_changed(gmmex, sample, moved):
    gmmex("train", sample, "--model", "m", "--method", "elda", "--cells", 16)
    with Project(sample) as project, project.writing() as db:
        first = labels.list_exemplars(db)[0]
        labels.remove_shapes(db, [first] * moved)
        labels.add_shapes(db, [replace(first, id=None, box=boxes.grown(first.box, 9))])
    gmmex("train", sample, "--model", "m", "--add")
    with Project(sample) as project, project.reading() as db:
        assert labels_have_changed(db, models.find_model(db, "m")) == moved


def test_tuning_copes_with_a_rare_keypoint_and_only_held_out_splits(gmmex, sample, monkeypatch):
    for name in ("_NU", "_BETA", "_SPARSITY"):
        monkeypatch.setattr(f"gmmex_core.parts.tuning.{name}", ())
    with Project(sample) as project, project.writing() as db:
        db.exec_driver_sql("UPDATE images SET split = 'val' WHERE split = 'train'")
        db.exec_driver_sql("UPDATE keypoints SET name = 'ear' WHERE object_id = 1 AND name = 'nose'")
        db.exec_driver_sql("DELETE FROM exemplars")
    assert "--category" in gmmex("tune", sample, fails=True)
    assert "a quarter of the training images" in gmmex("tune", sample, "--category", "cat", *FEW)["basis"]
