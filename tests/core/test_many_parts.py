"""What a model of many parts can do: margins, keypoints, part AP and reconstruction."""

import math
from dataclasses import replace

import numpy as np
import pytest

from gmmex_core import GmmexError, Settings, load_model, save_model, train
from gmmex_core.features.photo import Photo
from gmmex_core.features.raster import Raster, grey
from gmmex_core.geometry import boxes
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.keypoints.pck import KeypointErrors
from gmmex_core.labels import Instance
from gmmex_core.parts.part import prediction_errors
from gmmex_core.parts.part_ap import score_parts, true_boxes
from gmmex_core.parts.reconstruction.correlation import maximum_correlation
from gmmex_core.parts.reconstruction.reconstructor import Reconstruction
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.anchor import Anchor
from gmmex_core.scan.region_search import surround
from tests.support import cat_scenes

FEW = Settings(n_positives=12)


@pytest.fixture(scope="module")
def model(cats):
    return train(cats[0], objects=cats[1], settings=FEW, at_keypoints=4, parts=48)


@pytest.fixture(scope="module")
def unseen():
    return cat_scenes(range(300, 312))


def test_predicted_margins_beat_the_mean(model):
    predicted, naive = prediction_errors(model.parts)
    assert predicted < naive / 2


def test_fast_mode_solves_once_near_the_searched_margin(model, cats):
    fast = train(cats[0], objects=cats[1], settings=replace(FEW, margin="predict"), at_keypoints=4).parts
    assert {len(part.search) for part in fast} == {1} and prediction_errors(fast) is None
    assert (
        np.median([abs(ours.margin / searched.margin - 1) for ours, searched in zip(fast, model.parts, strict=False)])
        < 0.05
    )


@pytest.mark.parametrize("mirrored", [False, True])
def test_keypoints_are_placed_with_left_and_right_swapped_in_a_mirror(model, unseen, mirrored):
    errors, swap = [], {"left_eye": "right_eye", "right_eye": "left_eye"}
    for image, box, points in unseen[1]:
        picture = unseen[0][image]
        if mirrored:
            picture, box = picture[:, ::-1], (560 - box[2], box[1], 560 - box[0], box[3])
            points = {swap.get(name, name): (560 - x, y) for name, (x, y) in points.items()}
        placed = model.keypoints(picture, box)
        errors += [
            math.dist(point, (placed[name].x, placed[name].y)) / boxes.size(box) for name, point in points.items()
        ]
    assert np.mean(np.array(errors) < 0.1) > 0.95


def test_confidence_falls_where_there_is_no_object(model, unseen):
    image, box, _ = unseen[1][0]
    sure, unsure = (model.keypoints(picture, box) for picture in (unseen[0][image], np.full((420, 560), 99, np.uint8)))
    assert all(0 < unsure[name].confidence < sure[name].confidence <= 1 + 1e-6 for name in sure)


def test_the_file_keeps_keypoints_and_reconstruction(model, unseen, tmp_path):
    save_model(model, tmp_path / "m.npz")
    loaded, (image, box, _) = load_model(tmp_path / "m.npz"), unseen[1][0]
    assert loaded.keypoints(unseen[0][image], box) == model.keypoints(unseen[0][image], box)
    np.testing.assert_array_equal(*(each.reconstruct(unseen[0][image], box).picture for each in (loaded, model)))


def test_a_model_without_keypoints_or_objects_says_so(cats):
    lone = train(cats[0][:1], [cats[1][0][:2]])
    with pytest.raises(GmmexError, match="places no keypoints"):
        lone.keypoints(cats[0][0], (0, 0, 99, 99))
    with pytest.raises(GmmexError, match="object boxes"):
        lone.reconstruct(cats[0][0], (0, 0, 99, 99))


def test_pck_counts_visible_keypoints_against_the_longer_side():
    truth = [
        Instance(0, (0, 0, 200, 50), {"a": (10, 10), "b": (50, 10)}),
        Instance(0, (0, 0, 10, 10), {"a": (5, 5), "c": (1, 1)}),
    ]
    placed = [
        {"a": PlacedKeypoint(29, 10, 1), "b": PlacedKeypoint(71, 10, 1)},
        {"a": PlacedKeypoint(5, 5, 1), "b": PlacedKeypoint(0, 0, 1)},
    ]
    errors = KeypointErrors.of(placed, truth)
    assert errors.pck() == 50 and errors.pck(axis=0).tolist() == [100, 0, 0] and errors.pck(0.2) == 75


def test_the_true_box_follows_the_keypoint_and_its_twin():
    instance = Instance(0, (0, 0, 400, 100), {"right_eye": (300, 50)})
    on_eye = true_boxes(Anchor(0.05, (0.5, 0.5), "left_eye", (1, 0)), (4, 2), [instance])[0]
    assert np.isnan(on_eye[0]).all() and on_eye[1].tolist() == [270, 40, 310, 60]
    by_place = true_boxes(Anchor(0.05, (0.25, 0.5), None, (0, 0)), (4, 2), [instance])[0]
    assert by_place.tolist() == [[80, 40, 120, 60], [280, 40, 320, 60]]


def test_part_ap_is_high_for_true_labels_and_nil_for_wrong_ones(model, unseen):
    photos, instances = [Photo.of(image) for image in unseen[0]], [Instance(*each) for each in unseen[1]]
    noses = [part for part in model.parts[:16] if part.anchor.keypoint == "nose"]
    moved = [replace(each, keypoints={"nose": each.keypoints["forehead"]}) for each in instances]
    assert score_parts(noses, photos, instances, Progress()).mean_of() > 85
    assert score_parts(noses, photos, moved, Progress()).mean_of() == 0


def test_reconstruction_resembles_the_object_and_names_a_part_for_each_place(model, unseen):
    scores = []
    for image, box, _ in unseen[1][:6]:
        made = model.reconstruct(unseen[0][image], box)
        scores.append([maximum_correlation(made, Raster(unseen[0][each])) for each in (image, image - 1)])
        part, hit = made.explain(*boxes.centre(box))
        assert 0 <= part < len(model.parts) and boxes.contains(hit["box"], *boxes.centre(box))
        assert made.explain(box[0] - 1, box[1]) is None
    own, other = np.mean(scores, axis=0)
    assert own > 0.35 and own > other + 0.2


def test_reconstruction_is_made_of_the_parts_pictures_alone(model, unseen):
    (image, box, _), picture = unseen[1][0], unseen[0][0]
    negated = replace(model, parts=tuple(replace(part, picture=-part.picture) for part in model.parts))
    assert image == 0
    np.testing.assert_allclose(
        negated.reconstruct(picture, box).picture, -model.reconstruct(picture, box).picture, atol=1e-5
    )


@pytest.mark.parametrize(("shift", "perfect"), [(0, True), (4, True), (12, False)])
def test_the_measure_forgives_shifts_of_five_percent(cats, shift, perfect):
    raster, box = Raster(cats[0][0]), (280.0, 240.0, 380.0, 340.0)
    shifted = np.add(surround(box), [shift, 0, shift, 0])
    made = Reconstruction(box, surround(box), grey(raster.resample(tuple(shifted), 160, 160)), np.empty(0), np.empty(0))
    assert (maximum_correlation(made, raster) > 0.999) == perfect


def test_the_exemplar_svm_separates_its_exemplar_and_needs_labelled_negatives(cats):
    (part,) = train(cats[0], [cats[1][0][:2]], cats[1], Settings("esvm", cells=25)).parts
    (lda,) = train(cats[0], [cats[1][0][:2]], cats[1], Settings("elda", cells=25)).parts
    assert part.positives[0].score > part.margin > 0 and part.status == "converged"
    assert 0.2 < np.corrcoef(part.weights.ravel(), lda.weights.ravel())[0, 1] < 0.95
    with pytest.raises(GmmexError, match="needs negatives"):
        train(cats[0], [cats[1][0][:2]], settings=Settings("esvm"))
