"""Choosing the images to label next."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

from gmmex.store import images, labels, models
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.detect.image_similarity import Appearance, appearances, similarities
from gmmex.workflows.detect.label_next import choose_images
from gmmex.workflows.models.loading import load_stored_model
from gmmex_core.features.pretrained.patch_maps import whole_map
from gmmex_core.runtime.progress import Progress

PHOTOGRAPHS = {"cat": data.chelsea, "cup": data.coffee, "bricks": data.brick, "sky": data.hubble_deep_field}


def names(result):
    return [record["image"] for record in result["images"]]


def kinds(result):
    return sorted(name.split("-")[0] for name in names(result))


@pytest.fixture
def crops(gmmex, tmp_path):
    """A project of five crops of each of four photographs."""
    (folder := tmp_path / "crops").mkdir()
    for kind, load in PHOTOGRAPHS.items():
        picture = Image.fromarray(load())
        for number in range(5):
            picture.crop((100 + 15 * number, 40, 300 + 15 * number, 240)).save(folder / f"{kind}-{number}.jpg")
    gmmex("import", tmp_path / "p.gmmex", folder)
    return tmp_path / "p.gmmex"


def finish(path, wanted):
    with Project(path) as project, project.writing() as db:
        images.set_field(db, "finished", {image.id: wanted(image) for image in images.list_images(db)})


def test_with_no_detector_each_kind_of_image_is_offered_once_unless_it_is_labelled(gmmex, crops):
    result = gmmex("label-next", crops, "--count", 4)
    assert kinds(result) == sorted(PHOTOGRAPHS) and result == gmmex("label-next", crops, "--count", 4)
    assert (result["model"], result["unfinished"], result["images"][0]["uncertainty"]) == (None, 20, None)
    finish(crops, lambda image: image.name in ("cat-2.jpg", "sky-2.jpg"))
    assert kinds(gmmex("label-next", crops, "--count", 2)) == ["bricks", "cup"]
    assert gmmex("label-next", crops, "--count", 2, "--sample", 7)["examined"] == 7
    finish(crops, lambda image: True)
    assert "marked as finished" in gmmex("label-next", crops, fails=True)


def test_near_copies_are_offered_once_and_not_at_all_once_one_is_finished(gmmex, tmp_path):
    for kind in ("cat", "cup"):
        for quality in (70, 80, 90):
            Image.fromarray(PHOTOGRAPHS[kind]()).save(tmp_path / f"{kind}-{quality}.jpg", quality=quality)
    gmmex("import", project := tmp_path / "p.gmmex", *tmp_path.glob("*.jpg"))
    assert kinds(gmmex("label-next", project)) == ["cat", "cup"]
    finish(project, lambda image: image.name == "cat-80.jpg")
    assert kinds(gmmex("label-next", project)) == ["cup"]
    finish(project, lambda image: "80" in image.name)
    assert "near-copies of finished ones" in gmmex("label-next", project, fails=True)


def test_indexed_images_are_described_by_the_network(weights, crops):
    with Project(crops) as project:
        with project.reading() as db:
            listed = images.list_images(db)[:2]
        whole_map(photos_of(project, listed)[0])
        indexed, other = appearances(project, listed, Progress())
    assert indexed.patches.ndim == 1 and other.patches is None


def test_the_network_compares_two_images_only_if_both_are_indexed():
    random = np.random.default_rng(0)
    plain = [Appearance(None, *random.random((2, 30)), None) for _ in range(14)]
    partly = [image._replace(patches=np.eye(2)[place % 2]) for place, image in enumerate(plain[:12])] + plain[12:]
    matrix = similarities(partly)
    np.testing.assert_allclose(matrix[:12, :12], np.tile(np.eye(2), (6, 6)), atol=1e-5)
    np.testing.assert_array_equal(matrix[12:], similarities(plain)[12:])


@pytest.fixture
def unlabelled(trained):
    """The trained sample, in which images 37 to 48 have lost their labels. Those after 44 are held out."""
    with Project(trained) as project, project.writing() as db:
        labels.remove_shapes(db, [shape for shape in labels.list_objects(db) if 37 <= shape.image_id <= 48])
    finish(trained, lambda image: not 37 <= image.id <= 48)
    return trained


def test_a_detector_offers_the_images_that_it_is_least_sure_of(gmmex, unlabelled, trained_file, tmp_path):
    every = gmmex("label-next", unlabelled)
    assert (every["model"], every["unfinished"], len(every["images"])) == ("all", 8, 8)
    with Project(unlabelled) as project, project.reading() as db:
        listed = [image for image in images.list_images(db) if image.name in names(every)]
        assert {image.split for image in listed} == {"train"}
        for image in listed:
            (tmp_path / image.name).write_bytes(images.image_bytes(db, image.digest))
    found = gmmex("detect", trained_file.with_name("all.npz"), *tmp_path.glob("*.jpg"), "--min-score", 0.01)
    expected = [
        sum(min(hit["score"], 1 - hit["score"]) for hit in found["detections"] if hit["image"] == name)
        for name in names(every)
    ]
    assert [record["uncertainty"] for record in every["images"]] == pytest.approx(sorted(expected)[::-1], abs=1e-3)
    assert names(gmmex("label-next", unlabelled, "--count", 1))[0] in names(every)[:3]
    assert gmmex("label-next", unlabelled, "--split", "test")["unfinished"] == 4
    assert "no model 'other'" in gmmex("label-next", unlabelled, "--model", "other", fails=True)


def test_a_stop_chooses_among_the_images_that_are_done(unlabelled):
    progress = Progress(lambda stage, share: share > 0.3 and progress.stop.set())
    with Project(unlabelled) as project:
        with project.reading() as db:
            model, _ = load_stored_model(db, models.find_model(db, "all/cup"))
        chosen = choose_images(project, [model], progress, count=2)
    assert len(chosen.images) == 2 < chosen.examined < chosen.unfinished
