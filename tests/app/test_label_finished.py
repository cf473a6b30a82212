"""Which images a label file finishes, and what an export keeps and says of that and of `val`."""

import pytest
import yaml

from gmmex.store.project import Project
from gmmex.wording import LABEL_FORMATS
from gmmex.workflows.export.label_export import export_labels
from gmmex_core.runtime.progress import Progress
from tests.label_files import ROW, state, write_set
from tests.support import bring_in, coco


@pytest.mark.parametrize(("annotations", "finished"), [({}, False), ({"annotations": []}, True)])
def test_a_coco_file_that_only_lists_images_finishes_none(project, tmp_path, annotations, finished):
    document = {"images": [{"id": 1, "file_name": "a.jpg"}]} | annotations
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"info.json": document}))
    assert state(project) == {"a.jpg": (None, finished, [])}


@pytest.mark.parametrize("kind", LABEL_FORMATS)
def test_unfinished_images_stay_so_in_a_round_trip_or_the_export_says_that_they_cannot(project, tmp_path, kind):
    box = {"bbox": [1, 1, 9, 9]}
    files = {"a.json": coco(box), "b.json": coco(box, file="b.jpg", partial=True), "c.json": coco(file="c.jpg")}
    bring_in(project, write_set(tmp_path / "set", ["a.jpg", "b.jpg", "c.jpg", "d.jpg"], files))
    done = export_labels(project, tmp_path / "out", kind, Progress())
    summary = " ".join(done.summary(tmp_path / "out"))
    can_say = kind not in ("yolo", "darknet")
    assert "1 labelled image is unfinished" in summary and ("cannot mark" in summary) != can_say
    with Project(tmp_path / "again.gmmex", create=True) as again:
        bring_in(again, tmp_path / "out")
        finished = {name: is_finished for name, (_, is_finished, _) in state(again).items()}
    assert finished == {"a.jpg": True, "b.jpg": not can_say, "c.jpg": True, "d.jpg": False}


@pytest.mark.parametrize("kind", ["yolo", "darknet", "coco"])
@pytest.mark.parametrize(
    ("other_split", "is_labelled"), [("train", True), ("val", True), ("test", True), ("val", False)]
)
def test_an_export_says_when_val_is_the_training_images(project, tmp_path, kind, other_split, is_labelled):
    files = {"train/a.txt": ROW} | ({f"{other_split}/b.txt": ROW} if is_labelled else {})
    bring_in(project, write_set(tmp_path / "set", ["train/a.jpg", f"{other_split}/b.jpg"], files))
    summary = " ".join(export_labels(project, tmp_path / "out", kind, Progress()).summary(tmp_path / "out"))
    holds_out = is_labelled and other_split != "train"
    assert ("`val` names the training images" in summary) == (kind != "coco" and not holds_out)
    if kind == "yolo":
        description = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
        assert (description["val"] != description["train"]) == holds_out
