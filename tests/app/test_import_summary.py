"""What an import says that it did, and the options that change it."""

import numpy as np
import pytest
import tifffile

from gmmex.cli.main import main
from tests.support import boxes_in, coco, contents, encoded, noise, voc, voc_object, write, write_image


@pytest.fixture
def mixed(tmp_path):
    """An image with an object and a crowd, an empty one, an unlabelled one, and files that are no labels."""
    for seed, name in enumerate("abc"):
        write_image(tmp_path / f"set/{name}.jpg", seed=seed)
    document = coco({"bbox": [1, 1, 9, 9]}, {"bbox": [20, 1, 30, 30], "iscrowd": 1})
    document["images"].append({"id": 2, "file_name": "b.jpg"})
    write(tmp_path / "set/labels.json", document)
    write(tmp_path / "set/clip.mp4", b"video")
    write(tmp_path / "set/notes.docx", b"text")
    return tmp_path / "set"


def test_crowds_empty_images_and_unused_files_are_counted_apart(gmmex, project, mixed):
    result = gmmex("import", project.path, mixed)
    assert [result[key] for key in ("images", "objects", "crowds", "finished", "empty")] == [3, 1, 1, 2, 1]
    assert sorted(result["passed_over"].values()) == [[str(mixed / "clip.mp4")], [str(mixed / "notes.docx")]]
    info = gmmex("info", project.path)
    assert [info[key] for key in ("objects", "crowds", "finished", "categories")] == [1, 1, 2, {"cat": 1}]


def test_the_command_prints_the_same_account(project, mixed, capsys):
    main(["import", str(project.path), str(mixed)])
    printed = capsys.readouterr().out
    expected = (
        "3 images, 1 object, 1 crowd.",
        "2 images as finished, 1 of them as empty",
        "Passed over 2 files",
        "clip.mp4",
    )
    assert all(text in printed for text in expected)


def test_a_partial_import_finishes_nothing_and_can_follow_a_whole_one(gmmex, project, mixed):
    gmmex("import", project.path, mixed, "--partial")
    assert gmmex("info", project.path)["finished"] == 0
    other = project.path.with_name("other.gmmex")
    gmmex("import", other, mixed)
    gmmex("import", other, mixed, "--partial")
    assert gmmex("info", other)["finished"] == 0


def test_labels_for_another_size_are_taken_only_with_the_option_that_the_message_names(gmmex, project, tmp_path):
    write_image(tmp_path / "set/a.jpg")
    size = "<size><width>640</width><height>480</height></size>"
    write(tmp_path / "set/a.xml", voc(voc_object((1, 1, 10, 10)), head=size))
    assert "--ignore-size" in gmmex("import", project.path, tmp_path / "set")["advice"][0]
    assert boxes_in(project) == {"a.jpg": []}
    assert gmmex("import", project.path, tmp_path / "set", "--ignore-size")["skipped"] == []
    assert boxes_in(project) == {"a.jpg": [(0, 0, 10, 10)]}


def test_each_time_point_of_a_stack_is_an_image_and_channels_are_one(gmmex, project, tmp_path):
    (folder := tmp_path / "set").mkdir()
    pages = np.stack([noise(seed=seed)[..., 0] for seed in range(3)])
    for name, axes in (("time", "TYX"), ("channels", "CYX")):
        tifffile.imwrite(folder / f"{name}.tif", pages, imagej=True, metadata={"axes": axes})
    assert gmmex("import", project.path, folder)["images"] == 4
    assert sorted(contents(project)) == ["channels.tif", "time_t000.tif", "time_t001.tif", "time_t002.tif"]
    assert gmmex("import", project.path, folder)["already_there"] == 4


def test_a_folder_brings_its_avif_and_jpeg_2000_images(gmmex, project, tmp_path):
    for name, kind in (("a.avif", "AVIF"), ("b.jp2", "JPEG2000"), ("c.JPG", "JPEG")):
        write(tmp_path / "set" / name, encoded(noise(), kind))
    assert gmmex("import", project.path, tmp_path / "set")["images"] == 3
