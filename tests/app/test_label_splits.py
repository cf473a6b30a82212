"""Splits are recognised in any case and spelling, so that held-out images are never trained on."""

import pytest

from tests.label_files import ROW, cvat, cvat_image, state, write_set
from tests.support import bring_in, coco


def splits(project):
    return {name: split for name, (split, _, _) in state(project).items()}


EXPECTED = {"a.jpg": "train", "b.jpg": "val", "c.jpg": "test"}
SPELLINGS = [("Train", "Validation", "Test"), ("TRAINING", "valid", "testing"), ("train2017", "Val2017", "test2017")]


def folders(names):
    return [f"{name}/{image}" for name, image in zip(names, EXPECTED, strict=True)], {}


def darknet_lists(names):
    files = {f"{name}.txt": f"data/obj/{image}" for name, image in zip(names, EXPECTED, strict=True)}
    files |= {f"obj/{stem}.txt": ROW for stem in "abc"}
    files |= {"obj.data": "classes = 1\nnames = data/obj.names", "obj.names": "cat"}
    return [f"obj/{image}" for image in EXPECTED], files


def yaml_keys(names):
    keys = "".join(f"{name}: images/{stem}\n" for name, stem in zip(names, "abc", strict=True))
    files = {f"labels/{stem}/{stem}.txt": ROW for stem in "abc"} | {"data.yaml": f"{keys}names: [cat]"}
    return [f"images/{stem}/{stem}.jpg" for stem in "abc"], files


def coco_file_names(names):
    pairs = zip(names, EXPECTED, strict=True)
    return list(EXPECTED), {f"instances_{name}.json": coco(file=image) for name, image in pairs}


def cvat_subsets(names):
    elements = (cvat_image(image, (1, 1, 9, 9), name) for name, image in zip(names, EXPECTED, strict=True))
    return list(EXPECTED), {"annotations.xml": cvat(*elements)}


def voc_image_sets(names):
    files = {f"ImageSets/Main/{name}.txt": stem for name, stem in zip(names, "abc", strict=True)}
    return [f"JPEGImages/{image}" for image in EXPECTED], files


@pytest.mark.parametrize("names", SPELLINGS)
@pytest.mark.parametrize("layout", [folders, darknet_lists, yaml_keys, coco_file_names, cvat_subsets, voc_image_sets])
def test_every_layout_gives_its_splits(project, tmp_path, layout, names):
    report = bring_in(project, write_set(tmp_path / "set", *layout(names)))
    assert splits(project) == EXPECTED and not report.skipped and not report.passed_over


def test_a_name_that_merely_contains_a_split_gives_none(project, tmp_path):
    bring_in(project, write_set(tmp_path / "set", ["contest/a.jpg", "train_wrecks/b.jpg"], {}))
    assert splits(project) == {"a.jpg": None, "b.jpg": None}


def test_an_image_that_files_disagree_about_is_held_out(project, tmp_path):
    bring_in(project, write_set(tmp_path / "set", ["a.jpg"], {"train.json": coco(), "val.json": coco()}))
    assert splits(project) == {"a.jpg": "val"}
