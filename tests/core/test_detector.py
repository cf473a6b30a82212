"""Object detectors, through the public API."""

import numpy as np
import pytest
from PIL import Image

import gmmex_core as gm
from gmmex_core.detector import detector
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.metrics.detection_matching import GroundTruth, MatchResult
from gmmex_core.settings import DETECTORS
from tests.support import cat_scenes, field, noise


@pytest.fixture(scope="module")
def model(cats):
    return gm.train(cats[0], objects=cats[1], parts=30, detector=True, category="cat")


@pytest.fixture(scope="module")
def unseen():
    return cat_scenes(range(44, 52))


def judge(model, pictures, objects, **limits):
    found = [model.detect(picture, **limits) for picture in pictures]
    labels = [
        np.array([each[1] for each in objects if each[0] == image]).reshape(-1, 4) for image in range(len(pictures))
    ]
    pairs = [(np.array([d.box for d in each]).reshape(-1, 4), np.array([d.score for d in each])) for each in found]
    return MatchResult.of(pairs, [GroundTruth(each, each[:0], each[:0]) for each in labels])


def test_it_finds_new_objects_with_their_keypoints_at_its_own_threshold(model, unseen):
    precision, recall = judge(model, *unseen).at(0)
    assert min(precision, recall) >= 0.85
    image, box, points = unseen[1][0]
    found = max(model.detect(unseen[0][image]), key=lambda each: boxes.iou(each.box, box))
    assert (found.category, found.part) == ("cat", None) and 0.5 < found.score <= 1 and boxes.iou(found.box, box) > 0.75
    assert np.hypot(
        found.keypoints["nose"].x - points["nose"][0], found.keypoints["nose"].y - points["nose"][1]
    ) < 0.1 * boxes.size(box)


def test_a_mirrored_or_enlarged_image_gives_the_same_objects(model, unseen):
    picture = unseen[0][0]
    height, width, _ = picture.shape
    x0, y0, x1, y1 = model.detect(picture)[0].box
    for changed, box in (
        (picture[:, ::-1], (width - x1, y0, width - x0, y1)),
        (np.asarray(Image.fromarray(picture).resize((3 * width, 3 * height))), (3 * x0, 3 * y0, 3 * x1, 3 * y1)),
    ):
        assert max(boxes.iou(each.box, box) for each in model.detect(changed)) > 0.8


def test_images_with_nothing_in_them_give_nothing(model):
    for picture in (noise(300, 200), np.zeros((200, 200), np.uint8), noise(12, 12), noise(2000, 8), noise(1, 1)):
        assert model.detect(picture) == []


def test_limits_on_the_detections(model, unseen):
    picture = unseen[0][0]
    every = model.detect(picture, min_score=0)
    assert len(model.detect(picture)) < len(every) <= 100 and model.detect(picture, 3, 0) == every[:3]
    assert all(each.score >= model.detector.threshold_for(0.5) for each in model.detect(picture, precision=0.5))
    assert model.matches(picture)[0].part is not None
    for limits in ({"min_score": 4}, {"min_score": 0.5, "precision": 0.5}, {"top": 0}):
        with pytest.raises(gm.GmmexError):
            model.detect(picture, **limits)


def test_an_object_is_explained_by_parts_inside_it(model, unseen):
    best, *_, worst = model.detect(unseen[0][0], min_score=0)
    reasons = model.explain(unseen[0][0], best)
    assert reasons[0].share > 0 and [each.share for each in reasons] == sorted(
        (each.share for each in reasons), reverse=True
    )
    assert all(
        boxes.contains(boxes.grown(best.box, boxes.size(best.box) / 8), *boxes.centre(each.box)) for each in reasons
    )
    assert sum(each.share for each in reasons) > sum(each.share for each in model.explain(unseen[0][0], worst))


def test_leaving_parts_out_does_not_change_the_detector(model, unseen):
    fewer, (first, *_) = model.keeping([7, 2]), model.detect(unseen[0][0])
    again = fewer.detect(unseen[0][0])[0]
    assert (again.box, again.score) == (first.box, first.score)
    shares = {each.part: each.share for each in model.explain(unseen[0][0], first)}
    assert {each.part: each.share for each in fewer.explain(unseen[0][0], again)} == {0: shares[7], 1: shares[2]}


@pytest.mark.parametrize("method", [name for name in DETECTORS if name not in ("parts", "esvm", "elda")])
def test_every_alternative_detects_and_survives_its_file(method, cats, unseen, tmp_path):
    pictures, objects = cats[0][:8], [each[:2] for each in cats[1] if each[0] < 8]
    trained = gm.train(pictures, objects=objects, parts=1, detector=method)
    gm.save_model(trained, tmp_path / "m.npz")
    loaded = gm.load_model(tmp_path / "m.npz")
    assert loaded.detector.method == method
    assert loaded.detect(unseen[0][0], min_score=0) == trained.detect(unseen[0][0], min_score=0)
    assert judge(loaded, *unseen, min_score=0).ap > (5 if method == "cluster-centred" else 50)


def test_ten_boxes_in_one_image_find_hundreds_in_another():
    picture, found = field(10, 20, 0, (640, 560))
    model = gm.train([picture], objects=[(0, box) for box in found], detector=True)
    picture, found = field(300, 20, 1, (640, 560))
    assert min(judge(model, [picture], [(0, box) for box in found]).at(0)) > 0.95


def test_hundreds_of_small_objects_in_one_image_train_a_detector():
    (picture, found), (other, sought) = field(300, 12, 2), field(200, 12, 3)
    model = gm.train([picture], objects=[(0, box) for box in found], parts=20, detector=True)
    assert min(judge(model, [other], [(0, box) for box in sought]).at(0)) > 0.95


def test_too_few_boxes_are_refused_with_the_number_needed(cats):
    with pytest.raises(gm.GmmexError, match=r"at least 5 object boxes, .* have 3 of 'cat'. Draw 2 more"):
        gm.train(cats[0], objects=cats[1][:3], detector="who", category="cat")
    with pytest.raises(gm.GmmexError, match="of 8 pixels or more"):
        gm.train(cats[0], objects=[(0, (i, 0, i + 4, 4)) for i in range(9)], detector=True)


def test_crops_with_no_background_are_refused():
    crops = [
        np.asarray(Image.fromarray(picture).resize((60, 60), box=box))
        for picture, (box,) in (field(1, 40, seed) for seed in range(6))
    ]
    with pytest.raises(gm.GmmexError, match="fill their images"):
        gm.train(crops, objects=[(i, (0, 0, 60, 60)) for i in range(6)], detector="who", parts=1)


def test_images_that_nobody_labelled_are_not_background(cats, unseen):
    objects = [each[:2] for each in cats[1] if each[0] < 8]
    honest, misled = (
        gm.train(cats[0], objects=objects, parts=1, detector="cluster-lda", reviewed=empty)
        for empty in ((), range(8, 24))
    )
    sure, unsure = (
        np.median([each.detect(picture, 1, 0)[0].score for picture in unseen[0]]) for each in (honest, misled)
    )
    assert sure > 0.8 > 0.6 > unsure


def test_a_set_of_models_survives_its_file(model, unseen, tmp_path):
    both = gm.ModelSet((model, gm.Model(model.parts, "twin", detector=model.detector)))
    gm.save_model(both, tmp_path / "m.npz")
    found = gm.load_model(tmp_path / "m.npz").detect(unseen[0][0])
    assert found == both.detect(unseen[0][0]) and [each.category for each in found[:2]] == ["cat", "twin"]


def test_a_file_with_any_detector_array_spoilt_is_refused(model, tmp_path):
    gm.save_model(model, path := tmp_path / "m.npz")
    arrays = dict(np.load(path))
    for name in [name for name in arrays if name.startswith("detector_")]:
        for spoilt in ({name: np.full(arrays[name].shape, np.nan)}, {name: np.zeros((3, 3, 3))}, {}):
            if name.endswith(("curve_is_measured", "features")) and not spoilt:
                continue  # files from before 0.4.0 lack these
            np.savez(path, **{key: value for key, value in arrays.items() if key != name} | spoilt)
            with pytest.raises(gm.GmmexError, match=r"not a gmmex model|no features called"):
                gm.load_model(path)


def test_a_very_large_image_is_searched_in_tiles_and_gives_the_same_objects(model, unseen, monkeypatch):
    mosaic = np.vstack([np.hstack(unseen[0][:3]), np.hstack(unseen[0][3:6])])
    whole = model.detect(mosaic, min_score=0.5)
    monkeypatch.setattr(detector, "_MAX_CELLS", 0)
    monkeypatch.setattr(detector, "_TILE_CELLS", 32)
    assert len(model.detector.tiles(Photo.of(mosaic))) > 6
    tiled = model.detect(mosaic, min_score=0.5)
    assert len(tiled) == len(whole) >= 6
    assert all(max(boxes.iou(each.box, other.box) for other in tiled) > 0.7 for each in whole)
    assert model.explain(mosaic, tiled[-1])[0].share > 0


def test_a_detector_is_trained_in_tiles(cats, unseen, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(detector, "_MAX_CELLS", 0)
        patch.setattr(detector, "_TILE_CELLS", 24)
        model = gm.train(cats[0][:10], objects=[each for each in cats[1] if each[0] < 10], parts=12, detector=True)
        assert len(model.detector.tiles(Photo.of(cats[0][0]))) > 1
    assert judge(model, *unseen, min_score=0).ap > 85


def test_an_object_scores_no_less_in_a_far_larger_scene(model, unseen):
    alone = model.detect(unseen[0][0])[0]
    scene = np.pad(unseen[0][0], ((0, 2400), (0, 2400), (0, 0)), "edge")
    again = max(model.detect(scene, min_score=0.01), key=lambda each: boxes.iou(each.box, alone.box))
    assert again.candidate["prior"] == pytest.approx(alone.candidate["prior"], abs=0.4)
    assert again.score > 0.9 * alone.score
