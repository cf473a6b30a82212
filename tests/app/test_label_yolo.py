"""Reading YOLO's rows, and the descriptions that say what they mean."""

import pytest

from gmmex.records import Keypoint
from gmmex.workflows.export.label_export import export_labels
from gmmex_core.runtime.progress import Progress
from tests.label_files import ROW, reasons, state, write_set
from tests.support import boxes_in, bring_in, contents, write, write_image


@pytest.mark.parametrize("names", ["names: [cat, no]", "\ufeffnames:\r\n  0: cat\r\n  1: no\r\n"])
@pytest.mark.parametrize("what", ["", "data.yaml"])
def test_ultralytics_detection(project, tmp_path, names, what):
    root = tmp_path / "set"
    write(root / "data.yaml", f"{names}\ntrain: images/day\nval: images/night\n")
    for seed, name in enumerate(("day/a", "night/a", "night/empty", "night/unlabelled")):
        write_image(root / f"images/{name}.jpg", 100, 50, seed)
    write(
        root / "labels/day/a.txt",
        "\ufeff0 0.5 0.5 0.2 0.4\r\n\r\n1\t0.1 0.1 0.3 0.1 0.2 0.5 \r\n7 0.5 0.5 0.1 0.1\r\n0 50 25 10 10",
    )
    write(root / "labels/night/a.txt", "1.0 0.25 0.5 0.5 1 0.93")
    write(root / "labels/night/empty.txt", "\n")
    write(root / "README.txt", "Made in 2024 by 3 people")
    report = bring_in(project, root / what)
    assert state(project) == {
        "day/a.jpg": ("train", False, ["cat", "no"]),
        "night/a.jpg": ("val", False, ["no"]),
        "empty.jpg": ("val", True, []),
        "unlabelled.jpg": ("val", True, []),
    }
    assert boxes_in(project)["day/a.jpg"] == [(40, 15, 60, 35), (10, 5, 30, 25)]
    assert len(report.skipped) == 2 and "a.txt: line 4 is left out: class 7 has no name in data.yaml" in reasons(report)
    assert "line 5 is left out: its coordinates are not shares" in reasons(report)


@pytest.mark.parametrize(
    ("description", "row", "expected"),
    [
        (
            "kpt_shape: [3, 3]\nkpt_names: {0: [a, b, c]}",
            "0.1 0.2 2 0 0 0 0.5 0.5 1",
            [("a", 10, 10, True), ("c", 50, 25, False)],
        ),
        ("kpt_shape: [2, 2]", "0 0 0.1 0.2", [("2", 10, 10, True)]),
        ("", "0.1 0.2 2 0.3 0.3 0", [("1", 10, 10, True)]),
    ],
)
def test_yolo_pose(project, tmp_path, description, row, expected):
    write(tmp_path / "set/pose.yml", f"names: [cat]\n{description}")
    write_image(tmp_path / "set/a.png", 100, 50)
    write(tmp_path / "set/a.txt", f"0 0.5 0.5 1 1 {row}")
    bring_in(project, tmp_path / "set")
    assert contents(project)["a.png"][0].keypoints == tuple(Keypoint(*point) for point in expected)


def test_darknet_names_lists_and_their_absence(project, tmp_path):
    for name in ("named/obj/a", "named/obj/b", "bare/c"):
        write_image(tmp_path / f"{name}.jpg")
        write(tmp_path / f"{name}.txt", "1 0.5 0.5 0.5 0.5")
    write(tmp_path / "named/obj.names", "cat\r\ntraffic light \r\n\r\n")
    write(tmp_path / "named/valid.txt", "data\\obj\\b.jpg\n")
    report = bring_in(project, tmp_path / "named", tmp_path / "bare")
    assert state(project) == {
        "a.jpg": (None, True, ["traffic light"]),
        "b.jpg": ("val", True, ["traffic light"]),
        "c.jpg": (None, True, ["class 1"]),
    }
    assert not report.skipped and "no file names the classes" in str(report.repaired)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.yaml": "names: [cat]", "b.yaml": "names: [dog]"}, "a.yaml and b.yaml name different classes"),
        ({"data.yaml": "names: [cat"}, "data.yaml cannot be read"),
        ({"classes.txt": "caf\xe9".encode("latin-1")}, "in classes.txt, the text cannot be decoded"),
        ({"a.txt": "0 0.5 0.5 0.5 0.5".encode("utf-16")}, "cannot be decoded"),
        ({"a.txt": "0 0,5 0,5 0,5 0,5"}, "line 1 is left out: a value is '0,5'"),
        ({"a.txt": "0 0.5 0.5 0.5"}, "it has 4 numbers"),
    ],
)
def test_yolo_that_cannot_be_trusted_is_named_and_not_guessed(project, tmp_path, files, reason):
    write_image(tmp_path / "set/a.jpg")
    for name, content in ({"a.txt": "0 0.5 0.5 0.5 0.5"} | files).items():
        write(tmp_path / "set" / name, content)
    assert reason in reasons(bring_in(project, tmp_path / "set")) and state(project) == {"a.jpg": (None, False, [])}


@pytest.mark.parametrize(
    ("files", "train", "val", "what"),
    [
        ({"train/_darknet.labels": "cat", "valid/_darknet.labels": "cat"}, "train/a", "valid/b", ""),
        (
            {"d.yaml": "names: [cat]\ntrain: images/x\nval: images/y", "labels/y/classes.txt": "cat"},
            "images/x/a",
            "images/y/b",
            "",
        ),
        ({"d.yaml": "names: [cat]\ntrain: images/x/cam\nval: images/y/cam"}, "images/x/cam/a", "images/y/cam/b", ""),
        (
            {"d.yaml": "names: [cat]\ntrain: images/train\nval: v.txt", "v.txt": "./images/train/b.jpg"},
            "images/train/a",
            "images/train/b",
            "",
        ),
        (
            {
                "o.data": "names = data/o.names\ntrain=1.txt\nvalid = 2.txt",
                "o.names": "cat",
                "1.txt": "a.jpg",
                "2.txt": "x/b.jpg",
            },
            "x/a",
            "x/b",
            "o.data",
        ),
        ({"cfg/d.yaml": "path: ../ds\nnames: [cat]\ntrain: x\nval: y"}, "ds/x/a", "ds/y/b", "cfg/d.yaml"),
    ],
)
def test_yolo_splits_in_every_layout(project, tmp_path, files, train, val, what):
    for name, content in files.items():
        write(tmp_path / "set" / name, content)
    for seed, name in enumerate((train, val)):
        write_image(tmp_path / f"set/{name}.jpg", seed=seed)
        write(tmp_path / f"set/{name.replace('images', 'labels')}.txt", ROW)
    assert bring_in(project, tmp_path / "set" / what).skipped == []
    assert state(project) == {"a.jpg": ("train", True, ["cat"]), "b.jpg": ("val", True, ["cat"])}


def test_yolo_takes_neither_another_splits_image_nor_another_sets_names(project, tmp_path):
    write(tmp_path / "other.yaml", "names: [helmet]\ntrain: elsewhere")
    for seed, name in enumerate(("train/1", "val/2")):
        write_image(tmp_path / f"set/images/{name}.jpg", seed=seed)
    for name in ("train", "val"):
        write(tmp_path / f"set/labels/{name}/1.txt", ROW)
    assert "was not found" in reasons(bring_in(project, tmp_path / "set"))
    assert state(project) == {"1.jpg": ("train", True, ["class 0"]), "2.jpg": ("val", False, [])}


def yolo_set(folder, prefix, files=None):
    """Write a set with one labelled image in each of train and val."""
    rows = {f"labels/{split}/{prefix}-{split}.txt": ROW for split in ("train", "val")}
    return write_set(
        folder, [f"images/{split}/{prefix}-{split}.jpg" for split in ("train", "val")], rows | (files or {})
    )


PETS = {"pets-train.jpg": ("train", True, ["cat"]), "pets-val.jpg": ("val", True, ["cat"])}


def test_a_description_takes_nothing_from_a_neighbouring_set(project, tmp_path):
    yolo_set(tmp_path / "datasets/pets", "pets")
    yolo_set(tmp_path / "datasets/traffic", "traffic")
    description = "path: datasets\ntrain: pets/images/train\nval: pets/images/val\nnames: [cat]"
    bring_in(project, write(tmp_path / "pets.yaml", description))
    assert state(project) == PETS


@pytest.mark.parametrize("what", ["", "data.yaml"])
def test_what_a_training_run_wrote_is_not_imported(project, tmp_path, what):
    folder = yolo_set(tmp_path / "set", "pets", {"data.yaml": "train: images/train\nval: images/val\nnames: [cat]"})
    write_set(folder / "runs/detect", ["predict/pets-val.jpg", "train/batch.jpg"], {"predict/labels/pets-val.txt": ROW})
    bring_in(project, folder / what)
    assert state(project) == PETS


def test_a_listed_image_with_no_label_file_is_background_and_is_exported(project, tmp_path):
    pictures = ["images/train2017/a.jpg", "images/train2017/b.jpg", "images/val2017/c.jpg", "images/test2017/d.jpg"]
    description = "train: images/train2017\nval: images/val2017\ntest: images/test2017\nnames: [cat]"
    bring_in(project, write_set(tmp_path / "set", pictures, {"data.yaml": description, "labels/train2017/a.txt": ROW}))
    assert state(project) == {
        "a.jpg": ("train", True, ["cat"]),
        "b.jpg": ("train", True, []),
        "c.jpg": ("val", True, []),
        "d.jpg": ("test", False, []),  # a test split is often published without its labels
    }
    export_labels(project, tmp_path / "out", "yolo", Progress())
    assert (tmp_path / "out/images/val/c.jpg").exists() and (tmp_path / "out/labels/val/c.txt").read_text() == ""


@pytest.mark.parametrize(
    "files",
    [
        {"labels.txt": "cat\ndog"},
        {"obj.data": 'names = "cfg/my.list"', "cfg/my.list": "cat\ndog"},
        {"data.YAML": "names: [cat, dog]"},
        {"data.yaml": "nc: 2", "classes.txt": "cat\ndog"},
        {"obj.data": "classes = 2\nnames = /gone/other.names", "obj.names": "cat\ndog"},
    ],
)
def test_classes_are_named_by_any_customary_file(project, tmp_path, files):
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"a.txt": "1 0.5 0.5 0.5 0.5"} | files))
    assert state(project) == {"a.jpg": (None, True, ["dog"])}


def test_darknet_keeps_its_splits_when_its_list_of_names_is_lost(project, tmp_path):
    files = {"1.txt": "a.jpg", "2.txt": "b.jpg", "a.txt": ROW, "b.txt": ROW}
    files["obj.data"] = "classes = 1\ntrain = 1.txt\nvalid = 2.txt\nnames = gone.names"
    report = bring_in(project, write_set(tmp_path / "set", ["a.jpg", "b.jpg"], files))
    assert state(project) == {"a.jpg": ("train", True, ["class 0"]), "b.jpg": ("val", True, ["class 0"])}
    assert "gone.names" in " ".join(report.summary())


def test_a_description_that_only_counts_its_classes_still_gives_the_pose(project, tmp_path):
    files = {"data.yaml": "nc: 1\nkpt_shape: [2, 2]", "a.txt": f"{ROW} 0.5 0.5 0.25 0.25"}
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    (shape,) = contents(project)["a.jpg"]
    assert shape.box == (16, 12, 48, 36) and shape.keypoints == (Keypoint("1", 32, 24), Keypoint("2", 16, 12))


@pytest.mark.parametrize(
    ("description", "row", "points"),
    [
        ("", f"{ROW} 0.91", []),
        ("", "0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75 0.91", []),
        ("kpt_shape: [2, 3]", f"{ROW} 0 0 0.02 0.5 0.5 0.97", ["2"]),
        ("kpt_shape: [2, 3]", f"{ROW} 0.3 0.3 0.02 0.5 0.5 0.97 0.91", ["2"]),
        ("", f"{ROW} 0.3 0.4 0.98 0.6 0.7 0.95 0 0 0.02 0.6 0.4 0.9", ["1", "2", "4"]),
    ],
)
def test_predictions_are_read_without_doubtful_points_and_finish_nothing(project, tmp_path, description, row, points):
    files = {"data.yaml": f"names: [cat]\n{description}", "a.txt": row}
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], files))
    (shape,) = contents(project)["a.jpg"]
    assert shape.box == (16, 12, 48, 36) and [point.name for point in shape.keypoints] == points
    assert state(project) == {"a.jpg": (None, False, ["cat"])}
