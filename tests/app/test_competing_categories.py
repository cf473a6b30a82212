"""Categories that are trained together compete, so that one object gets one name."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

import gmmex_core as gm
from gmmex.records import ObjectBox
from gmmex.store import categories, images, labels
from gmmex.store.project import Project
from gmmex_core.detector.competition import SAME_OBJECT_IOU, Competitor, Rivalry, winners
from gmmex_core.geometry import boxes
from tests.support import encoded, field, write


def trained_set(gmmex, tmp_path, names_of):
    """Train on rings that have the names that a function gives their index, rename the categories, and export."""
    picture, rings = field(24, 30, 0)
    gmmex("import", path := tmp_path / "p.gmmex", write(tmp_path / "rings.png", encoded(picture)))
    with Project(path) as project, project.writing() as db:
        named = [
            (categories.ensure_category(db, name), box) for index, box in enumerate(rings) for name in names_of(index)
        ]
        labels.add_shapes(db, [ObjectBox(None, 1, category.id, box) for category, box in named])
        images.update_image(db, 1, finished=True)
    gmmex("train", path, "--model", "m", "--detector", "--parts", 4, "--features", "hog")
    with Project(path) as project, project.writing() as db:
        for category in categories.list_categories(db):
            categories.put_category(db, replace(category, name=category.name.upper()))
    gmmex("export", path, tmp_path / "m.npz")
    return gm.load_model(tmp_path / "m.npz")


def test_look_alikes_share_the_objects_out_even_after_a_renaming(gmmex, tmp_path):
    models = trained_set(gmmex, tmp_path, lambda index: ["ab"[index % 2]])
    picture, rings = field(10, 30, 1)

    def names_on_each_ring(found):
        return [sum(boxes.iou(one.box, ring) > 0.5 for one in found) for ring in rings]

    assert 2 in names_on_each_ring([one for model in models.models for one in model.detect(picture, min_score=0.15)])
    assert names_on_each_ring(found := models.detect(picture, min_score=0.15)) == [1] * 10
    assert sum(models.detect_and_count(picture, 1, 0.15).counts.values()) == len(found)


def test_a_renamed_member_that_is_trained_again_takes_its_own_place_and_still_competes(gmmex, tmp_path):
    trained_set(gmmex, tmp_path, lambda index: ["ab"[index % 2]])
    gmmex("train", path := tmp_path / "p.gmmex", "--model", "m", "--category", "A", "--detector", "--parts", 4)
    gmmex("export", path, tmp_path / "again.npz")
    first, second = gm.load_model(tmp_path / "again.npz").models
    assert {first.category, second.category} == {"A", "B"}
    assert first.detector.rivalry.competes_with(second.detector.rivalry)


def test_categories_whose_labels_lie_on_the_same_objects_do_not_compete_unless_told_to(gmmex, tmp_path):
    models = trained_set(gmmex, tmp_path, lambda index: ["ring", "marker"])
    picture, _ = field(10, 30, 1)
    assert models.detect_and_count(picture).counts == {"RING": 10, "MARKER": 10}
    assert len(models.competing().detect(picture)) == 10
    with pytest.raises(gm.GmmexError, match="at least 1"):
        models.competing().detect(picture, 0)


@given(st.integers(0, 1000))
def test_a_detection_loses_exactly_when_a_better_rival_lies_on_it(seed):
    random = np.random.default_rng(seed)
    chosen = random.permutation(24)[:20]  # each category has one detection at most on each of eight objects
    corners = 40 * (chosen // 3)[:, None] + random.uniform(0, 7, (20, 2))
    found, names = np.hstack([corners, corners + 20]), np.array(list("abc"))[chosen % 3]
    scores, thresholds = random.random(20), {"a": 0.3, "b": 0.6, "c": 0.5}
    margins = logit(scores) - logit([thresholds[name] for name in names])
    rivalries = {"a": Rivalry("a", ("b",)), "b": Rivalry("b"), "c": Rivalry("c")}
    kept = winners([Competitor(rivalries[n], thresholds[n], found[names == n], scores[names == n]) for n in "abc"])
    for name, own in zip("abc", kept, strict=True):
        for row, is_kept in zip(np.flatnonzero(names == name), own, strict=True):
            assert is_kept != any(
                {name, names[better]} == {"a", "b"} and boxes.iou(found[row], found[better]) >= SAME_OBJECT_IOU
                for better in np.flatnonzero(margins > margins[row])
            )
