import math

import numpy as np
import pytest
from PIL import Image
from skimage import data

from gmmex_core import GmmexError, Settings, train
from gmmex_core.errors import Cancelled
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.parts.training import PartTrainer, TrainingCallbacks
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import METHODS
from tests.support import box_on, cat_scenes

FACE = (170, 70, 280, 180)
SMALL = Settings(cells=16, n_positives=8)


@pytest.fixture(scope="module")
def face():
    return train([data.astronaut()], [(0, FACE)])


@pytest.mark.parametrize("zoom", [0.4, 1, 1.7])
@pytest.mark.parametrize("mirrored", [False, True])
def test_one_image_and_one_box_find_the_part_at_other_sizes_and_mirrored(face, zoom, mirrored):
    side = round(512 * zoom)
    image = np.asarray(Image.fromarray(data.astronaut()).resize((side, side)))
    x0, y0, x1, y1 = (value * zoom for value in FACE)
    best, second = face.detect(image[:, ::-1] if mirrored else image, top=2)
    assert boxes.iou(best.box, (side - x1, y0, side - x0, y1) if mirrored else (x0, y0, x1, y1)) > 0.8
    assert best.mirrored == mirrored and best.score > 1.5 * second.score


def test_clutter_is_not_mined_but_repeats_are(face):
    assert len(face.parts[0].positives) == 1
    sheet = np.tile(data.astronaut()[30:230, 130:330], (2, 3, 1))
    (part,) = train([sheet, data.coffee()], [(0, (40, 40, 150, 150))]).parts
    assert [match.image for match in part.positives] == [0] * 6


@pytest.mark.parametrize("size", [(12, 12), (4000, 8), (1, 1)])
def test_an_image_too_small_for_the_template_is_passed_over(face, size):
    assert face.detect(np.zeros(size[::-1], np.uint8)) == []


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_noses_in_unseen_scenes(cats, method):
    model = train(cats[0], [box_on(cats[1][0], "nose")], cats[1], Settings(method, cells=25))
    (part,) = model.parts
    assert len(part.positives) == min(METHODS[method].positives, len(cats[1]))
    assert bool(part.search) == (METHODS[method].trainer == "cone") and part.status == "converged"
    images, unseen = cat_scenes(range(100, 110))
    best = [model.detect(image, top=1)[0].box for image in images]
    assert sum(boxes.contains(best[image], *points["nose"]) for image, _, points in unseen) >= 8


def test_positives_are_one_an_object_and_checked_against_the_keypoint(cats):
    (part,) = train(cats[0], [box_on(cats[1][0], "right_eye")], cats[1], Settings(n_positives=20, cells=25)).parts
    homes = set()
    for match in part.positives:
        name = "left_eye" if match.mirrored else "right_eye"
        distances = [math.dist(p[name], boxes.centre(match.box)) if i == match.image else 1e9 for i, _, p in cats[1]]
        assert min(distances) < 0.3 * boxes.size(match.box)
        homes.add(np.argmin(distances))
    assert len(homes) == 20 and {match.mirrored for match in part.positives} == {False, True}


def test_a_part_does_not_depend_on_the_others_and_keeps_its_place(cats):
    exemplars = [
        box_on(cats[1][0], "nose", 0.6, 0.25),
        box_on(cats[1][1], "nose"),
        box_on(cats[1][2], "left_eye", 0.2, 0.2),
    ]
    together = train(cats[0], exemplars, cats[1], SMALL).parts
    assert [(part.positives[0].image, part.positives[0].box) for part in together] == exemplars
    (alone,) = train(cats[0], exemplars[1:2], cats[1], SMALL).parts
    assert [match.box for match in alone.positives] == [match.box for match in together[1].positives]
    np.testing.assert_allclose(alone.weights, together[1].weights, atol=5e-3)


def test_the_reconstruction_term_keeps_the_picture_true_to_the_exemplar(cats):
    image, box = exemplar = box_on(cats[1][3], "left_eye")
    patch = np.asarray(Image.fromarray(cats[0][image]).convert("L").resize((32, 32), box=box), float).ravel()
    pictures = (train(cats[0], [exemplar], cats[1], Settings(cells=16, beta=beta)).parts[0].picture for beta in (0, 5))
    loose, held = (np.corrcoef(picture.ravel(), patch)[0, 1] for picture in pictures)
    assert held > loose + 0.1


@pytest.mark.parametrize(
    "box", [(0, 0, 512, 512), (0, 400, 80, 512), (-20, 90, 60, 170), (200, 96, 208, 104), (0, 90, 400, 140)]
)
def test_awkward_exemplars_train(box):
    (part,) = train([data.astronaut()], [(0, box)], settings=SMALL).parts
    assert np.isfinite(part.weights).all() and part.weights.any() and part.status == "converged"


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        ((300, 300, 380, 380), "flat"),
        ((50, 50, 53, 90), "each side needs 8"),
        ((0, 50, 400, 70), "20.0 times"),
        ((600, 600, 700, 700), "outside"),
        ((5, 5, 5, 50), "no area"),
        ((0, 0, math.nan, 9), "four numbers"),
    ],
)
def test_impossible_exemplars_say_why(box, reason):
    image = data.astronaut()
    image[280:400, 280:400] = 90
    with pytest.raises(GmmexError, match=reason):
        train([image], [(0, box)])


@pytest.mark.parametrize(
    "bad", [{"nu": 0.95}, {"method": "svm"}, {"cells": 25.5}, {"margin": "wide"}, {"sparsity": None}]
)
def test_settings_are_checked(bad):
    with pytest.raises(GmmexError, match=f"{next(iter(bad))} must be"):
        Settings(**bad)


def test_stop_keeps_finished_parts_and_cancel_keeps_none(cats):
    photos, instances = [Photo.of(image) for image in cats[0]], [Instance(*each) for each in cats[1]]
    exemplars = [Exemplar(*box_on(cat, "nose")) for cat in cats[1]] * 2

    def run(flag):
        progress = Progress()
        watcher = TrainingCallbacks(on_step=lambda *_: getattr(progress, flag).set())
        return PartTrainer(HOG, photos, instances, SMALL, callbacks=watcher).run(exemplars, progress)

    assert 0 < len(run("stop").parts) < len(exemplars)
    with pytest.raises(Cancelled):
        run("cancel")
