"""COCO's AP, the count error and the confusion matrix, from the command and in the report."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gmmex.cli.main import main
from gmmex.store import categories, images, labels
from gmmex.store.project import Project
from gmmex.workflows.evaluate.confusion_matrix import ConfusionMatrix
from gmmex_core.detector.detector import Detector

CAT, CUP = 1, 2


def held_out(db):
    return [image for image in images.list_images(db) if image.split == "test"]


def test_the_figures_agree_with_the_counts_of_detect(gmmex, trained, trained_file, tmp_path):
    """Three cups are called cats, so the cups are counted too often and the cats too seldom."""
    with Project(trained) as project, project.writing() as db:
        scored = {image.id: image for image in held_out(db)}
        cups = [shape for shape in labels.list_objects(db, category_id=CUP) if shape.image_id in scored][:3]
        labels.remove_shapes(db, cups)
        labels.add_shapes(db, [replace(shape, category_id=CAT, keypoints=()) for shape in cups])
        truth = Counter((shape.image_id, shape.category_id) for shape in labels.list_objects(db))
        for image in scored.values():
            (tmp_path / image.name).write_bytes(images.image_bytes(db, image.digest))
    counts = gmmex("detect", trained_file.with_name("all.npz"), *tmp_path.glob("*.jpg"))["counts"]
    result = gmmex("evaluate", trained, "--task", "detection")
    confusion = result["confusion"]
    assert (confusion["rows"], confusion["columns"]) == (["cat", "cup", "background"], ["cat", "cup", "missed"])
    assert confusion["images"] == 16 and confusion["counts"][0][1] >= 2 and confusion["counts"][1][0] == 0
    for place, (category, row) in enumerate(zip((CAT, CUP), result["table"], strict=False)):
        detected = [counts[image.name][row["category"]] for image in scored.values()]
        errors = np.subtract(detected, [truth[image, category] for image in scored])
        assert row["count error"] == round(100 * np.abs(errors).sum() / row["objects"], 1)
        assert row["count bias"] == round(100 * errors.sum() / row["objects"], 1)
        assert sum(confusion["counts"][place]) == row["objects"]
        assert sum(counts_of_row[place] for counts_of_row in confusion["counts"]) == sum(detected)
        assert 20 < row["COCO AP"] < row["AP all-point"]
    cat, cup, mean = result["table"]
    assert cat["count bias"] < 0 < cup["count bias"]
    for key, column in {"coco_ap": "COCO AP", "count_error": "count error", "count_bias": "count bias"}.items():
        assert round(result[key], 1) == mean[column]


def test_a_set_is_scored_on_its_own_answer_and_each_detector_runs_once(gmmex, trained, monkeypatch):
    runs, run = [], Detector.run

    def without_cups(competitors):
        return [np.full(len(one.boxes), one.rivalry.name != "cup") for one in competitors]

    monkeypatch.setattr(Detector, "run", lambda detector, photo: runs.append(photo.name) or run(detector, photo))
    monkeypatch.setattr("gmmex_core.model_set.winners", without_cups)
    cat, cup, _ = gmmex("evaluate", trained, "--task", "detection")["table"]
    assert cat["AP"] > 80 and cup["AP templates"] > 50
    assert (cup["AP"], cup["COCO AP"], cup["count error"], cup["count bias"]) == (0, 0, 100, -100)
    assert set(Counter(runs).values()) == {2}


def test_a_category_with_no_labels_to_score_is_still_in_the_matrix(trained, capsys):
    with Project(trained) as project, project.writing() as db:
        labels.remove_shapes(db, labels.list_objects(db, category_id=CUP))
    main(["evaluate", str(trained), "--task", "detection"])
    lines = capsys.readouterr().out.splitlines()
    assert ["cat", "cup", "missed"] in map(str.split, lines) and any("'all/cup' is left out" in line for line in lines)
    assert int(next(line for line in lines if line.startswith("background")).split()[2]) > 5
    assert any(line.startswith("COCO AP: ") for line in lines)


def test_a_set_whose_categories_were_merged_has_a_score_for_each_model(gmmex, trained):
    with Project(trained) as project, project.writing() as db:
        categories.move_members(db, categories.members_of(db, CUP), CUP, CAT)
    result = gmmex("evaluate", trained, "--task", "detection")
    assert result["confusion"]["columns"] == ["all/cat", "all/cup", "missed"]
    assert all(20 < row["recall"] < 80 for row in result["table"])


@pytest.mark.parametrize("count", [1, 12, 80])
def test_a_matrix_of_any_size_fits_a_terminal(count):
    counts = np.diag([*[25] * count, 0])
    counts[0, -1], counts[-1, 0] = 1234, 3
    lines = ConfusionMatrix([f"long category {number}" for number in range(count)], counts, 9).lines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 120
    assert "long category 0" in lines[2] and lines[2].endswith("1234")
