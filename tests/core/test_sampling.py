from itertools import combinations

import numpy as np
import pytest

from gmmex_core import GmmexError
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.labels import Instance
from gmmex_core.parts.sampling import sample
from gmmex_core.runtime.progress import Progress


@pytest.fixture(scope="module")
def draw(cats):
    photos, instances = [Photo.of(image) for image in cats[0]], [Instance(*each) for each in cats[1]]
    return lambda parts=0, at_keypoints=0, seed=0, taken=(): sample(
        HOG, photos, instances, parts, at_keypoints, seed, Progress(), taken
    )


def test_patches_lie_in_their_objects_and_repeat_nothing(draw):
    first = draw(60)
    more = draw(40, taken=first)
    assert (len(first), len(more)) == (60, 40) and first == draw(60) != draw(60, seed=1)
    for each in first:
        assert boxes.contains(each.instance.box, *boxes.centre(each.box))
        assert 0.3 <= boxes.size(each.box) / boxes.size(each.instance.box) <= 0.5
    assert all(boxes.iou(a.box, b.box) <= 0.5 for a, b in combinations(first + more, 2) if a.image == b.image)


def test_every_keypoint_gets_its_number(draw):
    chosen = draw(at_keypoints=3)
    assert [each.keypoint for each in chosen] == sorted(["forehead", "left_eye", "nose", "right_eye"] * 3)
    assert all(boxes.centre(each.box) == pytest.approx(each.instance.keypoints[each.keypoint]) for each in chosen)
    centres = {(each.image, *np.round(boxes.centre(each.box))) for each in chosen + draw(at_keypoints=20, taken=chosen)}
    assert len(centres) == 4 * 23


def test_flat_patches_are_passed_over(cats):
    image = cats[0][0].copy()
    image[:, 280:] = 128
    chosen = sample(HOG, [Photo.of(image)], [Instance(0, (0, 0, 560, 420))], 4, 0, 0, Progress())
    assert all(each.box[0] < 280 for each in chosen)


def test_too_many_are_refused_with_the_number_that_there_is(draw, cats):
    with pytest.raises(GmmexError, match=f"Only {len(cats[1])} objects show 'forehead'"):
        draw(at_keypoints=99)
    with pytest.raises(GmmexError, match=r"only \d+ distinct patches with detail, not 300"):
        sample(HOG, [Photo.of(cats[0][0])], [Instance(*cats[1][0])], 300, 0, 0, Progress())


def test_a_faint_collection_still_has_patches(cats):
    photos = [Photo.of(image // 20) for image in cats[0]]
    assert len(sample(HOG, photos, [Instance(*each) for each in cats[1]], 30, 5, 0, Progress())) == 50
