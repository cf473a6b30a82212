"""In an image that is not finished, what has no box is unknown."""

import pytest

import gmmex_core as gm
from gmmex.records import Decision, ExemplarBox
from gmmex.store import categories, images, labels
from gmmex.store.project import Project
from gmmex.workflows.find.match_labels import as_objects
from tests.support import encoded, field, write


def labelled_fields(folder, step):
    """Six images of 30 rings as a COCO set, in which every `step`th ring has a box."""
    listed, annotations = [], []
    for number in range(6):
        picture, found = field(30, 28, number)
        write(folder / f"{number}.png", encoded(picture))
        listed.append({"id": number, "file_name": f"{number}.png"})
        for index, (x0, y0, x1, y1) in enumerate(found[::step]):
            box = [x0, y0, x1 - x0 + index % 2, y1 - y0]
            annotations.append({"id": len(annotations), "image_id": number, "category_id": 1, "bbox": box})
    write(folder / "a.json", {"images": listed, "annotations": annotations, "categories": [{"id": 1, "name": "ring"}]})
    return folder


def test_one_box_in_five_gives_right_counts_and_no_forecast(gmmex, tmp_path):
    project, model = tmp_path / "p.gmmex", tmp_path / "m.npz"
    gmmex("import", project, labelled_fields(tmp_path / "in", 5), "--partial", "--split", "train")
    (detector,) = gmmex("train", project, "--model", "m", "--detector", "--parts", 20)["detectors"]
    assert (detector["cross_validated"], detector["unfinished_images"]) == (None, 6)
    gmmex("export", project, model)
    file = write(tmp_path / "new.png", encoded(field(45, 28, 99)[0]))
    assert gmmex("detect", model, file)["counts"]["new.png"]["ring"] == pytest.approx(45, abs=4)
    assert "cannot be forecast" in gmmex("detect", model, file, "--precision", 0.9, fails=True)
    assert "finished" in gmmex("evaluate", project, "--task", "detection", "--split", "train", fails=True)


def test_the_best_matches_of_a_search_and_some_rejections_teach_a_detector_that_finds_the_rest(gmmex, tmp_path):
    fields = [field(30, 28, number) for number in range(6)]
    files = [write(tmp_path / f"{number}.png", encoded(picture)) for number, (picture, _) in enumerate(fields)]
    gmmex("import", path := tmp_path / "p.gmmex", *files)
    matches = gm.find([picture for picture, _ in fields], (0, fields[0][1][0]), 186)
    with Project(path) as project, project.writing() as db:
        ring = categories.ensure_category(db, "ring")
        (exemplar,) = labels.add_shapes(db, [ExemplarBox(None, 1, ring.id, fields[0][1][0])])
        decisions = [Decision(None, match.image + 1, exemplar.id, match.box, True) for match in matches[:25]]
        decisions += [Decision(None, match.image + 1, exemplar.id, match.box, False) for match in matches[180:]]
        labels.add_shapes(db, decisions)
        as_objects(project, exemplar, decisions, {image.id: image for image in images.list_images(db)}).apply(db)
    gmmex("train", path, "--model", "m", "--detector", "--parts", 20)
    gmmex("export", path, tmp_path / "m.npz")
    assert len(gm.load_model(tmp_path / "m.npz").detect(field(45, 28, 99)[0])) == pytest.approx(45, abs=4)


def test_finished_images_among_unfinished_ones_give_the_forecast():
    fields = [field(30, 28, number) for number in range(6)]
    objects = [(image, box) for image, (_, found) in enumerate(fields) for box in found[:: 1 if image < 2 else 6]]
    model = gm.train(
        [picture for picture, _ in fields], objects=objects, parts=20, detector=True, unfinished=[2, 3, 4, 5]
    )
    assert min(model.detector.expected()) > 0.9
