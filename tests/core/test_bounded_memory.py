"""Large images and long collections give the same results, without being held whole."""

import tracemalloc
import weakref
from collections.abc import Sequence
from itertools import count, islice

import numpy as np
from skimage import data

import gmmex_core as gm
from gmmex_core.features import photo, pyramid
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from tests.support import noise


def test_a_level_made_in_bands_is_the_level_made_whole(monkeypatch):
    sampler, levels = HOG.sampler(Photo.of(data.astronaut())), pyramid.plan_levels((0, 0, 512, 512), -5)
    whole = pyramid.Pyramid.build(HOG, sampler, levels).cells
    monkeypatch.setattr(pyramid, "_BAND", 1)
    monkeypatch.setattr(pyramid, "_PARALLEL_CELLS", 1)
    np.testing.assert_array_equal(pyramid.Pyramid.build(HOG, sampler, levels).cells, whole)


def test_a_sequence_that_reads_on_demand_is_never_held_whole():
    alive, most = weakref.WeakValueDictionary(), 0

    class OnDemand(Sequence):
        def __len__(self):
            return 60

        def __getitem__(self, index):
            nonlocal most
            image = noise(96, 96, index)
            alive[id(image)], most = image, max(most, len(alive))
            return image

    assert gm.find(OnDemand(), (41, (16, 16, 80, 80)), 1)[0].image == 41
    assert most < 30


def test_an_endless_stream_is_detected_in_order():
    model = gm.train([noise(96, 96, 3)], [(0, (16, 16, 80, 80))], settings=gm.Settings("elda"))
    found = list(islice(gm.detect_each(model, (noise(96, 96, seed) for seed in count()), top=2), 5))
    assert found == [model.detect(noise(96, 96, seed), 2) for seed in range(5)]


def test_features_in_memory_keep_to_their_room(monkeypatch):
    room = photo._Room(300_000)
    monkeypatch.setattr(photo, "_Room", lambda: room)
    photos = photo.Photo.of_each([noise(160, 160)] * 50)
    (first,) = photos[0].pyramids(HOG, [(photos[0].box, 0)])
    tracemalloc.start()
    for each in photos:
        np.testing.assert_array_equal(next(each.pyramids(HOG, [(each.box, 0)])).cells, first.cells)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 600_000 < 50 * first.cells.nbytes / 4
