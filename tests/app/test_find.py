"""The commands `find` and `split`."""

import csv

import numpy as np
from PIL import Image

from gmmex.store import images
from gmmex.store.project import Project
from gmmex_core.geometry import boxes
from tests.support import contents, write_image


def cats_of(sample):
    with Project(sample) as project:
        return {
            name: [each.box for each in objects if each.category_id == 1] for name, objects in contents(project).items()
        }


def test_find_ranks_the_other_cats_first_and_writes_them_out(gmmex, sample, tmp_path):
    cats, files = cats_of(sample), {name: tmp_path / name for name in ("csv", "counts", "crops")}
    query = "find", sample, "--image", "composite-01.jpg", "--box", *cats["composite-01.jpg"][0]
    result = gmmex(
        *query, "--top", 40, "--min-score", 4, *(each for name, path in files.items() for each in (f"--{name}", path))
    )
    matches = result["matches"]
    assert len(matches) == 40 and result["seconds"]["search"] > 0
    assert all(max(boxes.iou(each["box"], box) for box in cats[each["image"]]) > 0.5 for each in matches)
    table, counts = (
        list(csv.DictReader(files[name].read_text("utf-8-sig").splitlines())) for name in ("csv", "counts")
    )
    assert [float(row["x0"]) for row in table] == [each["box"][0] for each in matches]
    assert len(counts) == 60 and result["cut"]
    assert sum(int(row["matches"]) for row in counts) == len(gmmex(*query, "--min-score", 4)["matches"]) > 40
    first = min(files["crops"].iterdir())
    assert (
        np.allclose(Image.open(first).size, boxes.extent(matches[0]["box"]), atol=1)
        and len(list(files["crops"].iterdir())) == 40
    )
    assert gmmex(*query, "--min-score", matches[9]["score"] - 1e-3)["matches"] == matches[:10]
    assert {each["image"][10:12] for each in gmmex(*query, "--split", "test")["matches"]} <= set(
        map(str, range(45, 61))
    )


def test_a_found_filter_is_kept_as_a_model_that_detects(gmmex, sample, tmp_path):
    cats = cats_of(sample)
    accepted = "--accept", "composite-02.jpg", *cats["composite-02.jpg"][0]
    gmmex(
        "find",
        sample,
        "--image",
        "composite-01.jpg",
        "--box",
        *cats["composite-01.jpg"][0],
        *accepted,
        "--category",
        "cat",
        "--model",
        "m",
    )
    gmmex("export", sample, tmp_path / "m.npz")
    with Project(sample) as project, project.reading() as db:
        image = images.list_images(db)[50]
        (tmp_path / "a.jpg").write_bytes(images.image_bytes(db, image.digest))
    best = gmmex("detect", tmp_path / "m.npz", tmp_path / "a.jpg")["detections"][0]
    assert best["category"] == "cat" and max(boxes.iou(best["box"], box) for box in cats[image.name]) > 0.5


def test_mistakes_get_one_line(gmmex, sample):
    assert "no image called" in gmmex("find", sample, "--image", "x.jpg", "--box", 0, 0, 50, 50, fails=True)
    assert "cannot be searched for" in gmmex(
        "find", sample, "--image", "composite-01.jpg", "--box", 0, 0, 2, 50, fails=True
    )


def test_split_divides_only_unsplit_images_and_keeps_copies_together(gmmex, tmp_path):
    for number in range(20):
        write_image(tmp_path / f"new/{number}.jpg", seed=number // 2)
    gmmex("import", path := tmp_path / "p.gmmex", write_image(tmp_path / "old.jpg", seed=99), "--split", "mine")
    gmmex("import", path, tmp_path / "new")
    assert "more than 100" in gmmex("split", path, "--val", 90, fails=True)
    assert gmmex("split", path, "--val", 10)["splits"] == {"mine": 1, "train": 14, "val": 2, "test": 4}
    with Project(path) as project, project.reading() as db:
        assert len({(image.digest, image.split) for image in images.list_images(db)}) == 11
