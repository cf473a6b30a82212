"""One rule matches labels to their image in every format."""

import random

import pytest

from tests.label_files import cvat, cvat_image, labelme, reasons, write_set
from tests.support import boxes_in, bring_in, voc, voc_object, write

LEFT, RIGHT = (2, 3, 20, 30), (30, 3, 60, 30)


def voc_file(image_name, box):
    return voc(voc_object((box[0] + 1, box[1] + 1, *box[2:])), head=f"<filename>{image_name}</filename>")


def yolo_file(_image_name, box):
    x0, y0, x1, y1 = box
    return f"0 {(x0 + x1) / 128} {(y0 + y1) / 96} {(x1 - x0) / 64} {(y1 - y0) / 48}"


FILE_PER_IMAGE = {".json": labelme, ".xml": voc_file, ".txt": yolo_file}


@pytest.mark.parametrize("suffix", FILE_PER_IMAGE)
def test_a_files_own_name_comes_before_the_name_that_it_records(project, tmp_path, suffix):
    content = FILE_PER_IMAGE[suffix]
    files = {f"1{suffix}": content("2.png", LEFT), f"2{suffix}": content("2.png", RIGHT)}
    bring_in(project, write_set(tmp_path / "set", ["1.png", "2.png"], files))
    assert boxes_in(project) == {"1.png": [LEFT], "2.png": [RIGHT]}


@pytest.mark.parametrize("suffix", [".json", ".xml"])
def test_the_recorded_name_serves_a_file_that_has_no_image_of_its_own_name(project, tmp_path, suffix):
    files = {f"renamed{suffix}": FILE_PER_IMAGE[suffix]("a.png", LEFT)}
    bring_in(project, write_set(tmp_path / "set", ["a.png"], files))
    assert boxes_in(project) == {"a.png": [LEFT]}


def test_a_labelme_file_that_names_itself_means_the_image_beside_it(project, tmp_path):
    report = bring_in(project, write_set(tmp_path / "set", ["a.png"], {"a.json": labelme("a.json", LEFT)}))
    assert boxes_in(project) == {"a.png": [LEFT]} and not report.skipped


@pytest.mark.parametrize("suffix", FILE_PER_IMAGE)
def test_label_studios_prefix_is_seen_through(project, tmp_path, suffix):
    write(tmp_path / f"export/labels/cb0618f6-a{suffix}", FILE_PER_IMAGE[suffix]("cb0618f6-a.png", LEFT))
    bring_in(project, tmp_path / "export", folder=write_set(tmp_path / "photos", ["a.png"], {}))
    assert boxes_in(project) == {"a.png": [LEFT]}


def test_each_cvat_subset_has_its_own_frames(project, tmp_path):
    boxes = {"Train": LEFT, "Validation": RIGHT, "night": (1, 1, 9, 9)}
    document = cvat(*(cvat_image("frame.png", box, subset) for subset, box in boxes.items()))
    pictures = [f"images/{subset}/frame.png" for subset in boxes]
    bring_in(project, write_set(tmp_path / "set", pictures, {"annotations.xml": document}))
    assert boxes_in(project) == {f"{subset}/frame.png": [box] for subset, box in boxes.items()}


def test_two_subsets_never_share_the_one_frame_that_is_there(project, tmp_path):
    document = cvat(cvat_image("frame.png", LEFT, "Train"), cvat_image("frame.png", RIGHT, "Test"))
    report = bring_in(project, write_set(tmp_path / "set", ["images/Test/frame.png"], {"annotations.xml": document}))
    assert boxes_in(project) == {"frame.png": [RIGHT]} and "was not found" in reasons(report)


@pytest.mark.parametrize("suffix", FILE_PER_IMAGE)
@pytest.mark.parametrize("seed", range(6))
def test_among_namesakes_a_box_is_on_its_own_image_or_is_reported(project, tmp_path, suffix, seed):
    generator = random.Random(seed)
    image_pattern, label_pattern = [("{}", "{}"), ("images/{}", "labels/{}"), ("{}/JPEGImages", "{}/Annotations")][
        seed % 3
    ]
    places = [(folder, stem) for folder in ("day", "night", "val") for stem in "12"]
    # Each folder keeps an image of its own, and lacks some of those that its labels are for.
    present = [(folder, folder) for folder in ("day", "night", "val")] + generator.sample(places, 4)
    boxes = {place: (number, 2, 40, 30) for number, place in enumerate(places, 1)}
    files = {
        f"{label_pattern.format(folder)}/{stem}{suffix}": FILE_PER_IMAGE[suffix](f"{stem}.jpg", box)
        for (folder, stem), box in boxes.items()
    }
    paths = {place: f"{image_pattern.format(place[0])}/{place[1]}.jpg" for place in present}
    report = bring_in(project, write_set(tmp_path / "set", paths.values(), files))
    found = boxes_in(project)
    for place, path in paths.items():
        (name,) = (name for name in found if path.endswith(name))
        assert found[name] == ([boxes[place]] if place in boxes else [])
    assert len(report.skipped) == 2
