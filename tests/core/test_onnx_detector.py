"""The whole detector's graph, under onnxruntime, against the engine."""

import io
import json
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import gmmex_core as gm
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.finding import combined_scanner
from gmmex_core.finding.network_examples import ZoomRule
from gmmex_core.geometry.iou import best_ious
from gmmex_core.io.onnx_detector.patch_maps import GraphNetwork, GraphTiles, all_tiles, tile_keys
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.keypoints import placing
from tests.core.onnx_support import exported, traced
from tests.core.test_models_with_network import scene, trained
from tests.released.write_files import UNSEEN
from tests.support import field, noise


def ring_model(count, **options):
    pictures, rings = zip(*(field(count, 40, seed, (320, 240)) for seed in range(3 if count > 1 else 1)), strict=True)
    objects = [(image, box) for image, own in enumerate(rings) for box in own]
    return gm.train(pictures, objects=objects, **{"detector": True, "parts": 20, "features": "hog"} | options)


@pytest.fixture(scope="module")
def rings():
    return ring_model(6, category="ring é")


@pytest.fixture(scope="module")
def ring_graph(rings, tmp_path_factory):
    return exported(rings, tmp_path_factory.mktemp("onnx"))


@pytest.fixture(scope="module")
def faces(weights_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GMMEX_WEIGHTS_DIR", weights_folder)
        yield trained("auto")


def assert_agrees(found, outputs, *, share=0.9, least_iou=0.97, log_ratio=0.05):
    """Most of the engine's detections are the graph's. Rounding can tip a close contest between two poor windows."""
    boxes, scores, *_ = outputs
    assert len(found) and abs(len(boxes) - len(found)) <= np.ceil((1 - share) * len(found))
    assert (np.diff(scores) <= 0).all()
    nearest, ious = best_ious(np.array([one.box for one in found]), boxes)
    ratios = np.log(scores[nearest] / [one.score for one in found])
    assert np.mean((ious > least_iou) & (np.abs(ratios) < log_ratio)) >= share
    return nearest


def keypoints_of(found):
    return np.array([[(point.x, point.y, point.confidence) for point in one.keypoints.values()] for one in found])


@pytest.mark.parametrize("size", [(320, 240), (200, 330), (640, 400)])
def test_a_detector_on_hog_gives_the_engines_detections(rings, ring_graph, size):
    picture, _ = field(7, 38, 9, size)
    assert_agrees(rings.detect(picture, min_score=0), ring_graph(picture, 0))
    assert_agrees(rings.detect(picture), ring_graph(picture), share=1)
    expected = [{"name": "ring é", "threshold": rings.detector.threshold, "keypoints": []}]
    assert json.loads(ring_graph.metadata["categories"]) == expected


def test_a_crowded_image_is_scanned_again(rings, tmp_path):
    generator = replace(rings.detector.candidate_generator, count=5)
    model = replace(rings, detector=replace(rings.detector, candidate_generator=generator))
    picture, _ = field(15, 40, 9, (320, 240))
    found = model.detect(picture)
    assert len(found) > 10
    assert_agrees(found, exported(model, tmp_path)(picture))


@pytest.mark.parametrize(("count", "method"), [(1, True), (4, "elda")])
def test_templates_alone_give_the_engines_detections(tmp_path, count, method):
    model, (picture, _) = ring_model(count, detector=method, parts=1), field(7, 38, 9, (320, 240))
    assert model.detector.rescorer is None
    assert_agrees(model.detect(picture, min_score=0), exported(model, tmp_path)(picture, 0))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.sampled_from([1, 2, 7, 30, 61, 300]), st.sampled_from([1, 3, 17, 45, 90]), st.booleans())
def test_an_image_may_be_of_any_size(rings, ring_graph, width, height, is_blank):
    picture = noise(width, height) * np.uint8(not is_blank)
    boxes, scores, categories, keypoints = ring_graph(picture, 0)
    assert boxes.shape == (len(scores), 4) and keypoints.shape == (len(categories), 0, 3)
    assert ((boxes >= 0) & (boxes <= np.array([width, height] * 2) + 1e-3)).all()
    best = max((one.score for one in rings.detect(picture, min_score=0)), default=0)
    assert scores.max(initial=0) == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("compete", [False, True])
def test_a_sets_categories_compete_as_in_the_engine(rings, tmp_path, compete):
    def named(name, threshold):
        calibration = replace(rings.detector.calibration, chosen_threshold=threshold)
        return replace(rings, category=name, detector=replace(rings.detector, calibration=calibration))

    # The lower threshold wins, and of two that are equal, the earlier.
    hoops = ring_model(1, parts=1, category="hoop")
    models = gm.ModelSet((hoops, named("strict", 0.5), named("lax", 0.3), named("twin", 0.3)))
    models, (picture, _) = models.competing() if compete else models, field(7, 38, 9, (320, 240))
    found, (_, _, categories, _) = models.detect(picture), exported(models, tmp_path)(picture)
    names = [models.models[index].category for index in categories]
    assert sorted(names) == sorted(one.category for one in found)
    assert "lax" in names and ("strict" in names, "twin" in names) == (not compete, not compete)


def test_what_the_graph_cannot_hold_is_refused(rings, tmp_path):
    generator = rings.detector.candidate_generator
    generator = replace(generator, templates=replace(generator.templates, feature_map=PRETRAINED_MAP))
    refused = {
        "no object detector": replace(rings, detector=None),
        "second stage of the method 'who'": ring_model(4, detector="who", parts=1),
        "holds only those on HOG": replace(rings, detector=replace(rings.detector, candidate_generator=generator)),
    }
    for message, model in refused.items():
        with pytest.raises(gm.GmmexError, match=message):
            gm.save_onnx_detector(gm.ModelSet((rings, model)), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def graph_maps(faces):
    """Gives a tile's features and region, and the whole image's features, as the graph computes them."""

    def graph(image, place):
        key = tile_keys(place[0], place[1], place[2])
        tiles = GraphTiles(GraphNetwork(), GraphPhoto(image), [key[None], all_tiles(place[3])])
        return tiles.tile(key), tiles.region(key), tiles.whole(place[3])

    return traced(graph, noise(), np.zeros(4, int))


def test_the_networks_features_are_the_engines(graph_maps):
    photo = Photo.of(picture := scene(99)[0])
    tile, region, whole = graph_maps(picture, [2, 0, 2, 0])
    (expected,) = patch_maps.tile_maps(photo, 2, [(0, 2)])
    np.testing.assert_allclose(region, expected.region, atol=1e-3)
    for stored, wanted in ((tile, expected), (whole, patch_maps.whole_map(photo))):
        assert (patch_maps.PatchMap(stored, photo.box).vectors * wanted.vectors).mean() > 0.95


@pytest.fixture
def same_features(graph_maps, monkeypatch):
    """Give the engine the graph's features. The network magnifies rounding, which would hide a small mistake."""

    def whole_map(photo, zoom=0):
        return patch_maps.PatchMap(graph_maps(photo.load(), [zoom, 0, 0, zoom])[2], photo.box)

    def tile_maps(photo, zoom, tiles):
        results = (graph_maps(photo.load(), [zoom, *tile, 0]) for tile in tiles)
        return [patch_maps.PatchMap(stored, tuple(region.tolist())) for stored, region, _ in results]

    monkeypatch.setattr(combined_scanner, "whole_map", whole_map)
    monkeypatch.setattr(combined_scanner, "tile_maps", tile_maps)
    monkeypatch.setattr(placing, "whole_map", whole_map)


@pytest.mark.parametrize("zoom", [0, 1, 2])
def test_the_network_stage_gives_the_engines_detections(faces, same_features, tmp_path, zoom):
    stage = faces.detector.network_stage
    correction = np.random.default_rng(0).normal(0, 0.2, stage.weights.shape).astype(np.float32)
    stage = replace(stage, scanner=replace(stage.scanner, zoom=ZoomRule(10, zoom)), weights=correction)
    model = replace(faces, locator=None, detector=replace(faces.detector, network_stage=stage))
    picture = np.hstack([scene(98)[0], scene(99)[0]])
    picture = np.vstack([picture, picture[:, ::-1]])
    assert stage.scanner.zoom(Photo.of(picture)) == zoom
    assert_agrees(model.detect(picture, min_score=0), exported(model, tmp_path)(picture, 0))


def assert_same_keypoints(model, graph, picture):
    """Those of a likely detection come from new passes of the network, and so agree less closely than the rest."""
    found, outputs = model.detect(picture, min_score=0), graph(picture, 0)
    nearest = assert_agrees(found, outputs, share=0.85)
    differences = np.abs(outputs[3][nearest] - keypoints_of(found))
    assert found[0].score > 0.1 > found[2].score
    assert np.median(differences[0, :, :2]) < 1 and np.median(differences[0, :, 2]) < 0.05
    assert np.median(differences[1:, :, :2]) < 0.2 and np.median(differences[1:, :, 2]) < 0.005


@pytest.mark.parametrize("angle", [0, 25])
def test_keypoints_are_the_engines(faces, same_features, tmp_path, angle):
    picture = np.asarray(Image.fromarray(scene(99)[0]).rotate(angle, Image.Resampling.BICUBIC))
    assert_same_keypoints(faces, exported(faces, tmp_path), picture)


@pytest.mark.parametrize("any_angle", [False, True])
def test_the_keypoints_of_model_format_3_are_the_engines(same_features, tmp_path, any_angle):
    with tarfile.open(Path(__file__).parents[1] / "released/318c8dd.tar.xz") as archive:
        (tmp_path / "old.npz").write_bytes(archive.extractfile("network.npz").read())
        picture = np.asarray(Image.open(io.BytesIO(archive.extractfile(UNSEEN).read())))
    model = next(member for member in gm.load_model(tmp_path / "old.npz").models if member.locator)
    heat_maps = replace(model.locator.heat_maps, any_angle=any_angle)
    model = replace(model, locator=replace(model.locator, heat_maps=heat_maps))
    assert_same_keypoints(model, exported(model, tmp_path), picture)


def test_a_set_holds_the_network_once_and_takes_any_image(faces, rings, tmp_path):
    graph = exported(gm.ModelSet((rings, faces, replace(faces, category="twin"))), tmp_path)
    assert next(tmp_path.iterdir()).stat().st_size < 30e6
    _, _, categories, keypoints = graph(np.hstack([scene(99)[0], field(2, 40, 9, (320, 240))[0]]))
    assert set(categories) == {0, 1, 2} and keypoints.shape[1:] == (3, 3)
    assert not keypoints[categories == 0].any() and keypoints[categories == 1].all()
    assert json.loads(graph.metadata["categories"])[1]["keypoints"] == list(faces.locator.names)
    assert len(graph(np.zeros((90, 120, 3), np.uint8))[0]) == 0
    for width, height in [(1, 1), (700, 2)]:
        assert all(np.isfinite(output).all() for output in graph(noise(width, height), 0))
