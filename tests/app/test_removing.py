"""Removing images and categories, and putting them back."""

import pytest

from gmmex.store import images, models, schema
from gmmex.store.categories import ensure_category, list_categories
from gmmex.store.project import Project
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.edits import EditConflict
from gmmex.workflows.dataset.removing import RemoveCategory, RemoveImages
from gmmex_core import load_model
from tests.support import bring_in, contents, encoded, noise, voc, voc_object, write

QUICK = ("--method", "elda", "--cells", 16)


@pytest.fixture
def folder(project, tmp_path):
    """Two imported images, each with a cat and a dog. An export encodes them again."""
    for seed, name in enumerate("ab"):
        write(tmp_path / f"set/{name}.bmp", encoded(noise(400, 300, seed), "BMP"))
        write(tmp_path / f"set/{name}.xml", voc(voc_object((1, 1, 90, 90)), voc_object((100, 1, 190, 90), "dog")))
    bring_in(project, tmp_path / "set")
    return tmp_path / "set"


def test_removing_an_image_takes_its_labels_and_gives_its_space_back(gmmex, project, folder):
    size = project.path.stat().st_size
    result = gmmex("remove", project.path, "a.bmp")
    assert (result["images"], result["objects"]) == (1, 2) and list(contents(project)) == ["b.bmp"]
    assert project.path.stat().st_size < size - 0.9 * (folder / "a.bmp").stat().st_size


def test_one_unknown_name_removes_nothing(gmmex, project, folder):
    assert "no image called c.bmp" in gmmex("remove", project.path, "a.bmp", "c.bmp", fails=True)
    assert "no category 'cow'" in gmmex("remove", project.path, "a.bmp", "--category", "cow", fails=True)
    assert len(contents(project)) == 2


def test_a_copy_keeps_its_bytes_when_its_twin_is_removed(gmmex, project, tmp_path):
    for name in "ab":
        write(tmp_path / f"set/{name}.png", encoded(noise()))
    bring_in(project, tmp_path / "set")
    gmmex("remove", project.path, "a.png")
    with project.reading() as db:
        assert images.image_bytes(db, images.list_images(db)[0].digest) == encoded(noise())


def test_a_removed_image_comes_back_only_with_replace(gmmex, project, folder, tmp_path):
    gmmex("export-labels", project.path, tmp_path / "out", "--format", "voc")
    gmmex("remove", project.path, "a.bmp")
    for source in (folder, tmp_path / "out"):
        result = gmmex("import", project.path, source)
        assert (result["images"], result["removed_images"]) == (0, 1)
    result = gmmex("import", project.path, folder, "--replace")
    assert (result["images"], result["objects"]) == (1, 2)


def test_a_removed_category_stays_removed(gmmex, project, folder):
    assert gmmex("remove", project.path, "--category", "dog")["objects"] == 2
    assert gmmex("import", project.path, folder)["removed_categories"] == ["dog"]
    assert gmmex("info", project.path)["categories"] == {"cat": 2}


def test_a_category_that_has_a_model_goes_only_when_that_is_asked_for(gmmex, sample):
    gmmex("train", sample, "--model", "m", *QUICK)
    assert "--with-models" in gmmex("remove", sample, "--category", "cat", fails=True)
    assert gmmex("remove", sample, "--category", "cat", "--with-models")["models"] == ["m"]
    assert gmmex("info", sample)["models"] == []


@pytest.mark.parametrize("step", [RemoveImages(range(1, 50)), RemoveCategory(1)])
def test_undoing_a_removal_restores_every_row(gmmex, sample, step):
    def rows(db):
        return {name: set(db.exec_driver_sql(f"SELECT * FROM {name}")) for name in schema.metadata.tables}

    gmmex("train", sample, "--model", "m", *QUICK)
    with Project(sample) as project, project.writing() as db:
        before, undo = rows(db), step.apply(db)
        assert len(rows(db)["keypoints"]) < len(before["keypoints"])
        undo.apply(db)
        assert rows(db) == before


def test_a_category_whose_name_has_been_taken_is_not_put_back(project, folder):
    with project.writing() as db:
        undo = RemoveCategory(1).apply(db)
        ensure_category(db, "cat")
    with pytest.raises(EditConflict), project.writing() as db:
        undo.apply(db)
    with project.reading() as db:
        assert [category.name for category in list_categories(db)] == ["dog", "cat"]


def test_a_copy_of_a_removed_training_image_is_not_held_out(gmmex, project, tmp_path):
    for split in ("train", "test"):
        write(tmp_path / f"set/{split}/{split}.png", encoded(noise(200, 200)))
    bring_in(project, tmp_path / "set")
    gmmex("train", project.path, "--model", "m", "--exemplar", "train.png", 20, 20, 90, 90, *QUICK)
    gmmex("remove", project.path, "train.png")
    with project.reading() as db:
        (copy,), (model,) = images.list_images(db), models.list_models(db)
    assert selection.unseen_images([copy], model) == []
    gmmex("export", project.path, tmp_path / "m.npz")
    assert copy.digest[:16] in load_model(tmp_path / "m.npz").trained_on


def test_a_model_outlives_the_images_that_it_was_trained_on(gmmex, trained, tmp_path):
    with Project(trained) as project, project.reading() as db:
        names = [image.name for image in images.list_images(db) if image.split == "train"]
    score = gmmex("evaluate", trained, "--task", "detection")["score"]
    assert gmmex("remove", trained, *names)["images"] == 44
    assert gmmex("evaluate", trained, "--task", "detection")["score"] == score
    assert gmmex("report", trained, tmp_path / "report.html")["scores"]
