"""Find on HOG, colour and the pretrained network together, with the real weights."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import gmmex_core as gm
from gmmex.records import Keypoint, ObjectBox
from gmmex.store import categories, images, labels
from gmmex.store.project import Project
from gmmex.workflows.find.indexing import index_images
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.patch_maps import whole_map
from gmmex_core.finding.examples import Example
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.runtime.progress import Progress
from tests.support import box_on, cat_scenes, encoded, field, write

pytestmark = pytest.mark.usefixtures("weights")


def best_ious(matches, objects):
    return [max(boxes.iou(match.box, box) for image, box, *_ in objects if image == match.image) for match in matches]


def test_boxes_fit_objects_of_other_proportions_and_come_with_probabilities():
    pictures, cats = cat_scenes(range(6))
    pictures[1:] = [np.asarray(Image.fromarray(picture).resize((760, 330))) for picture in pictures[1:]]
    cats = [(image, tuple(np.multiply(box, [760 / 560, 330 / 420] * 2)) if image else box) for image, box, _ in cats]
    found = gm.find(pictures, cats[0])
    likely = [match for match in found if match.probability >= 0.5]
    assert found[0].box == pytest.approx(cats[0][1]) and len(likely) == pytest.approx(len(cats), abs=1)
    assert min(best_ious(likely, cats)) > 0.6 and [match.score for match in found] == sorted(
        (m.score for m in found), reverse=True
    )


def test_a_part_stays_a_part():
    pictures, cats = cat_scenes(range(6))
    noses = [box_on(cat, "nose") for cat in cats]
    assert np.median(best_ious(gm.find(pictures, noses[0], len(noses)), noses)) > 0.6


def test_small_things_in_a_large_picture_are_looked_at_closely():
    picture, rings = field(12, 26, 0, (300, 300))
    large = np.full((1500, 2000, 3), 125, np.uint8)
    large[600:900, 900:1200] = picture
    rings = [(0, boxes.shifted(box, 900, 600)) for box in rings]
    assert sum(iou > 0.5 for iou in best_ious(gm.find([large], rings[0], 12), rings)) >= 11


def test_the_templates_matches_show_before_any_image_is_indexed(monkeypatch):
    pictures, cats = cat_scenes(range(4))
    photos, loads = dict(enumerate(Photo.of_each(pictures))), []
    monkeypatch.setattr(
        "gmmex_core.finding.network_examples.whole_map", lambda *given: loads.append(given) or whole_map(*given)
    )
    search = ExemplarSearch("auto", photos, Example(*cats[0][:2]), SearchRange())
    stream = search.stream(range(4), SearchRequest(preview=True), Progress())
    assert len(next(stream)) > 3 and not loads
    np.testing.assert_array_equal([*stream][-1]["box"], search.best(range(4), SearchRequest(), Progress())["box"])


def discs(seed):
    """A picture of four pale and four dark discs, and the boxes of each kind."""
    picture = Image.new("RGB", (480, 360), (90, 140, 100))
    places = np.random.default_rng(seed).permutation([(x, y) for x in range(20, 420, 90) for y in range(20, 300, 85)])[
        :8
    ]
    found = [(x, y, x + 56, y + 56) for x, y in places.tolist()]
    for index, box in enumerate(found):
        ImageDraw.Draw(picture).ellipse(
            box, fill=(200, 190, 170) if index < 4 else (195, 172, 150), outline="black", width=3
        )
    return picture, found[:4], found[4:]


def test_a_categorys_labels_teach_its_search_and_other_categories_count_against_it(gmmex, tmp_path):
    scenes = [discs(seed) for seed in range(4)]
    files = [write(tmp_path / f"{number}.png", encoded(scene[0])) for number, scene in enumerate(scenes)]
    gmmex("import", path := tmp_path / "p.gmmex", *files)
    with Project(path) as project, project.writing() as db:
        for name, found in zip(("pale", "dark"), scenes[0][1:], strict=True):
            category = categories.ensure_category(db, name)
            labels.add_shapes(db, [ObjectBox(None, 1, category.id, box) for box in found])
    query = "find", path, "--image", "0.png", "--box", *scenes[0][1][0]

    def mean_probabilities(result):
        unseen = [match for match in result["matches"] if match["image"] != "0.png"]
        return [
            sum(
                m["probability"]
                for m in unseen
                if any(boxes.iou(m["box"], box) > 0.5 for box in scenes[int(m["image"][0])][kind])
            )
            / 12
            for kind in (1, 2)
        ]

    (_, dark_before), (pale, dark) = (mean_probabilities(gmmex(*query, *more)) for more in ([], ["--category", "pale"]))
    assert pale > 0.6 and dark < min(0.5, dark_before / 2)
    assert gmmex(*query, "--category", "pale", "--counts", tmp_path / "c.csv")["features"] == "auto"
    assert (tmp_path / "c.csv").read_text("utf-8-sig").split()[2:] == ["1.png,4", "2.png,4", "3.png,4"]


def test_indexing_starts_at_the_image_in_view_and_resumes(gmmex, tmp_path, monkeypatch):
    monkeypatch.setenv("GMMEX_CACHE_DIR", str(tmp_path))
    gmmex(
        "import", path := tmp_path / "p.gmmex", *(write(tmp_path / f"{n}.png", encoded(discs(n)[0])) for n in range(3))
    )
    order = []
    monkeypatch.setattr("gmmex.workflows.find.indexing.CORES", 2)
    monkeypatch.setattr(
        "gmmex.workflows.find.indexing.whole_map", lambda photo: order.append(photo.name) or whole_map(photo)
    )

    def interrupted(left):
        if left == 1:
            raise KeyboardInterrupt
        return 3

    with Project(path) as project:
        with project.reading() as db:
            listed = images.list_images(db)
        with pytest.raises(KeyboardInterrupt):
            index_images(project, listed, interrupted)
        index_images(project, listed, lambda left: 3)
    assert order == ["2.png", "0.png", "1.png"]


def test_parts_added_on_hog_leave_the_keypoints_that_one_object_taught(gmmex, tmp_path):
    (picture,), ((_, box, points), *_) = cat_scenes([0])
    gmmex("import", path := tmp_path / "p.gmmex", write(tmp_path / "0.png", encoded(picture)))
    with Project(path) as project, project.writing() as db:
        cat = categories.ensure_category(db, "cat", points)
        labels.add_shapes(db, [ObjectBox(None, 1, cat.id, box, tuple(Keypoint(n, *xy) for n, xy in points.items()))])
    assert "too few" in gmmex("train", path, "--model", "m", "--detector", "--parts", 2)["notes"][-2]
    gmmex("train", path, "--model", "m", "--add", "--parts", 2, "--features", "hog")
    gmmex("export", path, tmp_path / "m.npz")
    nose = gm.load_model(tmp_path / "m.npz").keypoints(picture, box)["nose"]
    assert (nose.x, nose.y) == pytest.approx(points["nose"], abs=8)
