"""Files of the kinds that fuzzing the label and model readers turned up."""

import numpy as np
import pytest

import gmmex_core as gm
from tests.support import bring_in, coco, write, write_image


def test_a_split_is_never_taken_for_a_pattern_of_paths(project, tmp_path):
    write_image(tmp_path / "set/pictures/a.jpg")
    write(tmp_path / "set/labels.json", coco({"bbox": [1, 2, 30, 20]}, split="/"))
    assert bring_in(project, tmp_path / "set").objects == 1


def test_a_file_name_too_long_for_the_system_is_reported(project, tmp_path):
    ((file, reason),) = bring_in(project, write(tmp_path / "obj.data", f"names = {'x' * 3000}")).skipped
    assert file.name == "obj.data" and "too long" in reason


def test_a_name_that_xml_cannot_hold_still_gives_an_export_that_can_be_read(gmmex, project, tmp_path):
    write_image(tmp_path / "set/a.jpg")
    write(tmp_path / "set/a.json", coco({"bbox": [1, 2, 30, 20]}) | {"categories": [{"id": 1, "name": "c\uffff"}]})
    bring_in(project, tmp_path / "set")
    gmmex("export-labels", project.path, tmp_path / "out", "--format", "voc")
    report = bring_in(project, tmp_path / "out")
    assert report.already_there == 1 and not report.skipped


@pytest.fixture
def changed(trained_file, tmp_path):
    def load(name, change):
        with np.load(trained_file.with_name("all.npz")) as arrays:
            np.savez(tmp_path / "m.npz", **dict(arrays) | {f"0.{name}": change(arrays[f"0.{name}"])})
        return gm.load_model(tmp_path / "m.npz")

    return load


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("keypoint_names", lambda names: names.astype("S")),
        ("keypoint_poses", lambda poses: np.where(np.arange(2), np.inf, poses)),
        ("keypoint_poses", lambda poses: np.where(np.arange(2), np.nan, poses)),
        ("detector_size_prior", lambda prior: prior.astype(complex)),
        ("trained_on", lambda known: known.astype(float)),
    ],
)
def test_a_models_array_of_the_wrong_kind_is_refused(changed, name, change):
    with pytest.raises(gm.GmmexError, match="not a gmmex model"):
        changed(name, change)


@pytest.mark.parametrize(("name", "kind"), [("detector_evidence_cell", ">f8"), ("margin", "f2"), ("extent", "i1")])
def test_a_models_numbers_may_be_stored_in_any_type(changed, cats, name, kind):
    found, usual = (changed(name, change).detect(cats[0][0]) for change in (lambda a: a.astype(kind), np.array))
    assert [detection.box for detection in found] == [detection.box for detection in usual]
