"""Exports bring their images, and import again as they are."""

import hashlib
import io
import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from gmmex.formats.images import inspect
from gmmex.records import Keypoint, ObjectBox
from gmmex.store import images, labels
from gmmex.store.categories import ensure_category, list_categories
from gmmex.store.project import Project
from gmmex.wording import LABEL_FORMATS
from gmmex.workflows.dataset.pixels import pixels
from gmmex.workflows.export.label_export import export_labels
from gmmex_core.errors import Cancelled
from gmmex_core.runtime.progress import Progress
from tests.support import bring_in, encoded, noise, write

NUMBERS = itertools.count()


def fill(project, pictures):
    """From (path, bytes, split, finished, [(category, box, keypoints, difficult, crowd)])."""
    with project.writing() as db:
        for path, data, split, finished, objects in pictures:
            file = inspect(data)
            image = images.add_image(db, path, file.digest, data, file.thumbnail, file.size)
            images.update_image(db, image, split=split, finished=finished)
            for name, box, points, *flags in objects:
                category = ensure_category(db, name, [point.name for point in points])
                labels.add_shapes(db, [ObjectBox(None, image, category.id, box, tuple(points), *flags)])


class Held(NamedTuple):
    category: str
    box: tuple
    keypoints: frozenset
    difficult: bool
    crowd: bool


def held(project):
    """By a digest of its pixels: each image's split, whether it is known to be empty, and its objects."""
    with project.reading() as db:
        names, found = {category.id: category.name for category in list_categories(db)}, {}
        for image in images.list_images(db):
            objects = [
                Held(names[shape.category_id], shape.box, frozenset(shape.keypoints), shape.difficult, shape.crowd)
                for shape in labels.list_objects(db, image_id=image.id)
            ]
            digest = hashlib.sha256(pixels(project, image).tobytes()).hexdigest()
            found[digest] = image.split, image.finished and not objects, objects
        return found


def as_format_holds(objects, kind):
    """The objects without what a format cannot hold."""
    if kind in ("voc", "darknet"):
        objects = [shape._replace(keypoints=frozenset()) for shape in objects]
    if kind == "voc":
        objects = [shape._replace(difficult=shape.difficult or shape.crowd, crowd=False) for shape in objects]
    if kind in ("yolo", "darknet"):
        objects = [shape._replace(difficult=False) for shape in objects if not shape.crowd]
    return objects


def round_trip(project, kind, tmp_path):
    folder = tmp_path / f"export {next(NUMBERS)}"
    done = export_labels(project, folder, kind, Progress())
    again = Project(tmp_path / f"{next(NUMBERS)}.gmmex", create=True)
    assert bring_in(again, folder).skipped == []
    return again, done, folder


@pytest.mark.parametrize("kind", LABEL_FORMATS)
def test_awkward_names_states_and_flags(project, kind, tmp_path):
    points = [Keypoint("left <ear>", 3, 4), Keypoint("no", 0, 0, False)]
    fill(
        project,
        [
            (
                "/a/1.jpg",
                encoded(noise(seed=1), "JPEG"),
                "train",
                False,
                [("<b>x</b>", (0, 0, 10, 10), points, False, False)],
            ),
            ("/b/1.jpg", encoded(noise(seed=2), "JPEG"), "val", False, [("=1+1", (-2, 5, 50, 20), [], True, False)]),
            (
                "/b/1.PNG",
                encoded(noise(seed=3)),
                "test",
                False,
                [("../x", (1, 2, 30, 40), [], False, True), ("no", (5, 5, 9, 9), [], False, False)],
            ),
            ("/药品/é #1 100%.jpg", encoded(noise(seed=4)), "train", True, []),
            ("/classes.bmp", encoded(noise(seed=5), "BMP"), "train", False, [("no", (1, 1, 9, 9), [], False, False)]),
            ("/scan", encoded(noise(seed=6)), "test", False, []),
        ],
    )
    expected = {
        digest: (split, is_empty, as_format_holds(objects, kind))
        for digest, (split, is_empty, objects) in held(project).items()
    }
    again, done, folder = round_trip(project, kind, tmp_path)
    with again:
        assert held(again) == expected
    assert bool(done.lost) == (kind in ("voc", "yolo", "darknet")) and done.images == 6
    assert all(folder in path.resolve().parents for path in folder.rglob("*")) and not (tmp_path / "x").exists()


coordinates = st.integers(0, 400).map(lambda eighths: eighths / 8)
names = st.text(st.characters(min_codepoint=33, max_codepoint=126) | st.sampled_from("é药"), min_size=1, max_size=6)
keypoint_lists = st.lists(
    st.builds(Keypoint, names, coordinates, coordinates, st.booleans()), max_size=3, unique_by=lambda p: p.name
)


@settings(max_examples=12, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(names, coordinates, coordinates, keypoint_lists), min_size=1, max_size=4), st.none() | names)
@pytest.mark.parametrize("kind", ["coco", "yolo", "labelme"])
def test_any_labels_survive_two_round_trips(kind, tmp_path, objects, split):
    with Project(tmp_path / f"{next(NUMBERS)}.gmmex", create=True) as project:
        shapes = [(name, (x, y, x + 7.5, y + 3), points, False, False) for name, x, y, points in objects]
        fill(project, [("/a.png", encoded(noise(64, 64)), split, False, shapes)])
        with round_trip(project, kind, tmp_path)[0] as once, round_trip(once, kind, tmp_path)[0] as twice:
            assert held(twice) == held(project)


def test_an_image_that_exif_turns_is_written_upright(project, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    ramp = np.broadcast_to(np.arange(0, 256, 4, dtype=np.uint8)[None, :, None], (48, 64, 3))
    fill(
        project,
        [
            (
                "/a.jpg",
                encoded(np.array(ramp), "JPEG", exif=exif),
                None,
                False,
                [("cat", (0, 0, 48, 10), [], False, False)],
            )
        ],
    )
    export_labels(project, tmp_path / "out", "yolo", Progress())
    written = Image.open(io.BytesIO((tmp_path / "out/images/unsplit/a.jpg").read_bytes()))
    with project.reading() as db:
        np.testing.assert_allclose(np.asarray(written, int), pixels(project, images.list_images(db)[0]), atol=3)
    assert not written.getexif()


def test_a_folder_with_files_loses_none_and_a_cancelled_export_leaves_nothing(gmmex, sample, tmp_path):
    mine = write(tmp_path / "out/images/mine.txt", "mine")
    assert gmmex("export-labels", sample, tmp_path / "out", "--format", "coco", "--split", "test")["images"] == 16
    before = (tmp_path / "out/annotations.json").read_text()
    assert "exists" in gmmex("export-labels", sample, tmp_path / "out", "--format", "coco", fails=True)
    progress = Progress(lambda stage, share: share > 0.5 and progress.cancel.set())
    with Project(sample) as project, pytest.raises(Cancelled):
        export_labels(project, tmp_path / "out", "coco", progress, overwrite=True)
    assert (tmp_path / "out/annotations.json").read_text() == before and len(list((tmp_path / "out").rglob("*"))) == 19
    gmmex("export-labels", sample, tmp_path / "out", "--format", "coco", "--overwrite")
    assert mine.read_text() == "mine" and len(COCO(tmp_path / "out/annotations.json").getImgIds()) == 60


def test_an_image_never_ends_in_two_splits_of_a_folder(gmmex, sample, tmp_path):
    gmmex("export-labels", sample, tmp_path / "out", "--format", "yolo")
    with Project(sample) as project, project.writing() as db:
        images.update_image(db, 1, split="test")
    assert "would be in both" in gmmex(
        "export-labels", sample, tmp_path / "out", "--format", "yolo", "--overwrite", fails=True
    )


def test_birds_survive_coco_and_yolo_pose(data, project, tmp_path):
    bring_in(project, data / "birds")
    expected = held(project)
    for kind in ("coco", "yolo"):
        again, done, folder = round_trip(project, kind, tmp_path)
        with again:
            assert held(again) == expected and not done.lost
        if kind == "coco":
            loaded = COCO(folder / "annotations.json")
            assert sum(entry["num_keypoints"] for entry in loaded.anns.values()) == 7314 + 7086
