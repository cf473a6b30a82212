"""Training, scoring and applying object detectors by commands."""

import csv
import json

import pytest

from gmmex.store import images, labels, models, parts
from gmmex.store.project import Project
from gmmex.workflows.sample import scenes
from gmmex.workflows.train.request import TrainRequest
from gmmex.workflows.train.training import train
from gmmex_core.geometry import boxes
from gmmex_core.runtime.progress import Progress
from tests.support import coco, write, write_image


@pytest.fixture
def pictures(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    scenes.scene(50)[0].save(folder / "=scene.png")
    write_image(folder / "empty.jpg", 200, 150)
    return folder


def rows(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_with_no_category_each_gets_a_detector_and_the_score_is_their_mean(gmmex, trained, tmp_path):
    assert gmmex("info", trained)["models"] == ["all"]
    result = gmmex("evaluate", trained, "--task", "detection", "--predictions", tmp_path / "p.json")
    cat, cup, mean = result["table"]
    assert [cat["category"], cup["category"], mean["category"]] == ["cat", "cup", "mean"]
    assert result["score"] == pytest.approx((cat["AP"] + cup["AP"]) / 2, abs=0.1) and result["score"] > 85
    assert (len(result["images"]), result["not_held_out"]) == (16, 0)
    assert {"hypotheses' recall", "AP templates", "AP rescored", "AP all-point"} < cat.keys()
    right = [each for each in json.loads((tmp_path / "p.json").read_text()) if each["verdict"] == "right"]
    assert 0.85 * result["objects"] < len(right) <= result["objects"]
    alone = gmmex("evaluate", trained, "--task", "detection", "--model", "all/cup")
    assert alone["table"][0]["AP templates"] == cup["AP templates"] and alone["score"] == pytest.approx(
        cup["AP"], abs=3
    )
    assert alone["confusion"]["columns"] == ["cup", "missed"]
    assert "Name one: all/cat, all/cup" in gmmex("evaluate", trained, "--task", "keypoints", fails=True)


def test_detect_gives_objects_keypoints_counts_and_files(gmmex, trained_file, pictures, tmp_path):
    files = {name: tmp_path / name for name in ("csv", "counts", "coco")}
    options = [each for name, path in files.items() for each in (f"--{name}", path)]
    result, truth = gmmex("detect", trained_file.with_name("all.npz"), pictures, *options), scenes.scene(50)[1]
    found = result["detections"]
    for label in truth:
        (match,) = [each for each in found if boxes.iou(each["box"], label.box) > 0.6]
        assert match["category"] == label.category and match["keypoints"].keys() >= {p.name for p in label.keypoints}
        assert match["confidence"].keys() == match["keypoints"].keys()
    tally = [sum(label.category == name for label in truth) for name in ("cat", "cup")]
    assert result["counts"] == {"=scene.png": {"cat": tally[0], "cup": tally[1]}, "empty.jpg": {"cat": 0, "cup": 0}}
    assert rows(files["counts"]) == [
        ["image", "cat", "cup"],
        ["'=scene.png", *map(str, tally)],
        ["empty.jpg", "0", "0"],
    ]
    header, first, *_ = rows(files["csv"])
    assert list(map(float, first[2:6])) == found[0]["box"] and "nose x" in header
    (x, y, width, height), *_ = (each["bbox"] for each in json.loads(files["coco"].read_text()))
    assert [x, y, x + width, y + height] == pytest.approx(found[0]["box"])
    assert "exists" in gmmex("detect", trained_file.with_name("all.npz"), pictures, *options, fails=True)
    assert "input" in gmmex(
        "detect",
        trained_file.with_name("all.npz"),
        pictures,
        "--csv",
        pictures / "empty.jpg",
        "--overwrite",
        fails=True,
    )


def test_coco_results_take_the_ids_and_keypoint_order_of_a_label_file(gmmex, trained_file, pictures, tmp_path):
    document = coco(file="val\\=scene.png", keypoints=["tail", "nose"], id=74673216)
    document["categories"].append({"id": 0, "name": "cup"})
    command = (
        "detect",
        trained_file.with_name("all.npz"),
        "--coco",
        tmp_path / "r.json",
        "--coco-ids",
        write(tmp_path / "l.json", document),
    )
    assert "no image called empty.jpg" in gmmex(*command, pictures, fails=True)
    found = gmmex(*command, pictures / "=scene.png")["detections"]
    for result, each in zip(json.loads((tmp_path / "r.json").read_text()), found, strict=True):
        assert (result["image_id"], result["category_id"]) == (74673216, int(each["category"] == "cat"))
        assert each["category"] == "cup" or result["keypoints"] == [0, 0, 0, *each["keypoints"]["nose"], 1]


def test_a_precision_or_a_score_sets_the_threshold(gmmex, trained_file, pictures):
    def count(*options):
        return len(gmmex("detect", trained_file.with_name("all.npz"), pictures, *options)["detections"])

    assert 0 < count("--precision", 1) <= count() < count("--precision", 0.05) <= count("--min-score", 0)


def test_a_detector_is_added_to_a_model_and_kept_when_parts_are_added(gmmex, sample):
    gmmex("train", sample, "--model", "m")
    assert "no object detector" in gmmex("evaluate", sample, "--task", "detection", fails=True)
    with Project(sample) as project, project.writing() as db:
        parts.set_enabled(db, models.find_model(db, "m").id, [1], False)
    result = gmmex("train", sample, "--model", "m", "--add", "--detector")
    assert result["parts"] == [] and result["detectors"][0]["category"] == "cat"
    with Project(sample) as project, project.reading() as db:
        assert parts.get_arrays(db, models.find_model(db, "m").id)["detector_evidence_number"].tolist() == [0, 2]
    before = gmmex("evaluate", sample, "--task", "detection")["table"]
    assert "does not use the new parts" in gmmex("train", sample, "--model", "m", "--add", "--parts", 2)["notes"][-1]
    assert gmmex("evaluate", sample, "--task", "detection")["table"] == before and before[0]["AP"] > 80


def test_a_set_and_a_model_of_one_name_replace_each_other_and_a_member_stays_in_its_set(gmmex, trained):
    gmmex("train", trained, "--model", "all/cup", "--category", "cup", "--parts", 1, "--detector-method", "cluster-lda")
    gmmex("train", trained, "--model", "all", "--category", "cat", "--parts", 1, "--detector-method", "elda")
    with Project(trained) as project, project.reading() as db:
        assert [(each.name, each.detector) for each in models.find_models(db, "all")] == [
            ("all/cup", "cluster-lda"),
            ("all/cat", "elda"),
        ]
    notes = gmmex("train", trained, "--model", "all", "--features", "hog")["notes"]
    assert notes == ["It replaces the set of that name: all/cup, all/cat."]
    with Project(trained) as project, project.reading() as db:
        assert [(each.name, each.detector) for each in models.list_models(db)] == [("all", None)]


def test_a_category_with_too_few_boxes_is_named(gmmex, sample):
    with Project(sample) as project, project.writing() as db:
        labels.remove_shapes(db, labels.list_objects(db, category_id=2)[3:])
    assert "have 3 of 'cup'. Draw 2 more" in gmmex(
        "train", sample, "--model", "m", "--detector-method", "who", "--category", "cup", fails=True
    )
    result = gmmex(
        "train", sample, "--model", "m", "--detector-method", "cluster-lda", "--parts", 1, "--features", "hog"
    )
    assert (result["model"], result["notes"]) == ("m", ["Left out, with too few boxes: cup."])


def test_unlabelled_images_are_not_scored_and_finished_ones_are(gmmex, trained):
    with Project(trained) as project, project.writing() as db:
        *_, forgotten, emptied = images.list_images(db)
        for image in (forgotten, emptied):
            labels.remove_shapes(db, labels.list_objects(db, image_id=image.id))
        images.update_image(db, forgotten.id, finished=False)
    result = gmmex("evaluate", trained, "--task", "detection", "--model", "all/cat")
    assert forgotten.name not in result["images"] and emptied.name in result["images"]
    assert result["table"][0]["precision"] < 100


def test_a_stop_during_the_detector_keeps_the_parts_and_the_old_model(trained):
    progress = Progress(lambda stage, share: stage.startswith("Scanning") and progress.stop.set())
    with Project(trained) as project:
        result = train(project, TrainRequest("all", parts=3, detector="parts", features="hog"), progress)
        with project.reading() as db:
            assert models.names_of(models.list_models(db)) == ["all", "all (stopped)"]
    assert (len(result.parts), result.model.detector) == (3, None) and "before the detector" in result.notes[0]


def test_proposals_are_stored_apart_from_labels(gmmex, trained, tmp_path):
    assert "finished" in gmmex("propose", trained, fails=True)
    with Project(trained) as project, project.writing() as db:
        gone = labels.list_objects(db, image_id=60)
        labels.remove_shapes(db, gone)
        images.set_field(db, "finished", {59: False, 60: False})
    before = gmmex("info", trained)["objects"]
    for _ in range(2):
        assert gmmex("propose", trained) == {"proposals": len(gone), "images": 2}
    with Project(trained) as project, project.reading() as db:
        assert len(labels.list_proposals(db)) == len(gone)
    assert gmmex("export-labels", trained, tmp_path / "out", "--format", "coco")["objects"] == before


def test_blood_cells_are_found(gmmex, data, tmp_path):
    gmmex("import", project := tmp_path / "blood.gmmex", data / "blood-cells")
    gmmex("train", project, "--model", "m", "--detector", "--category", "WBC", "--split", "val", "--parts", 50)
    assert gmmex("evaluate", project, "--task", "detection", "--split", "train")["score"] > 70
