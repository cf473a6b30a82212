"""VOC's rules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gmmex_core.geometry.iou import box_iou
from gmmex_core.geometry.nms import box_voting, nms
from gmmex_core.metrics.detection_matching import GroundTruth, MatchResult, Outcome


def truth(objects=(), difficult=(), crowds=()):
    return GroundTruth(*(np.array(each, float).reshape(-1, 4) for each in (objects, difficult, crowds)))


def verdicts(labels, *found):
    return [Outcome(each).name for each in labels.match(np.array(found, float))[0]]


@pytest.mark.parametrize(
    ("enough", "eleven_point", "all_point"),
    [(0.1, 0.368906, 0.3371980676), (0.3, 0.2683982683, 0.2456866804), (0.5, 0.0303030303, 0.0222222222)],
)
def test_the_worked_example_of_padilla_et_al(data, enough, eleven_point, all_point):
    """At IoU 0.1 their 11-point value is 0.3333, for it leaves out the step where recall is exactly 0.6."""

    def read(kind):
        for file in sorted((data / "formats" / "ap-case" / kind).iterdir()):
            rows = np.array([line.split()[1:] for line in file.read_text().splitlines() if line], float)
            yield np.hstack([rows[:, -4:-2], rows[:, -4:-2] + rows[:, -2:] + 1]), rows[:, 0]

    judged = MatchResult.of(list(read("dets")), [truth(boxes) for boxes, _ in read("gts")], enough)
    assert (judged.ap11, judged.ap) == pytest.approx((100 * eleven_point, 100 * all_point), abs=1e-4)


def test_a_detection_goes_to_the_box_it_overlaps_most_even_if_that_is_taken():
    labels = truth([(0, 0, 10, 10), (2, 0, 12, 10)])
    assert verdicts(labels, (0, 0, 10, 10), (0.5, 0, 10.5, 10), (2, 0, 12, 10)) == [
        "TRUE_POSITIVE",
        "DUPLICATE",
        "TRUE_POSITIVE",
    ]


def test_half_an_overlap_is_enough_and_less_is_misplaced():
    assert verdicts(truth([(0, 0, 10, 10)]), (0, 0, 10, 21), (0, 0, 10, 20), (50, 0, 60, 10)) == [
        "MISPLACED",
        "TRUE_POSITIVE",
        "BACKGROUND",
    ]


def test_difficult_objects_and_crowds_count_neither_way():
    labels = truth([(0, 0, 10, 10)], [(20, 0, 30, 10)], [(50, 0, 150, 100)])
    found = np.array([(20, 0, 30, 10), (21, 0, 30, 10), (60, 10, 70, 20), (0, 0, 10, 10)], float)
    assert verdicts(labels, *found) == ["IGNORED"] * 3 + ["TRUE_POSITIVE"]
    judged = MatchResult.of([(found, np.array([4, 3, 2, 1.0]))], [labels])
    assert (judged.ap, judged.ap11, judged.at(0.5), judged.at(2)) == (100, 100, (1, 1), (0, 0))


def test_no_detections_score_nothing():
    judged = MatchResult.of([(np.empty((0, 4)), np.empty(0))], [truth([(0, 0, 5, 5)])])
    assert (judged.ap, judged.ap11, judged.found_at[0].tolist()) == (0, 0, [-np.inf])


@given(st.integers(0, 999), st.floats(0.1, 0.9))
def test_survivors_are_apart_and_hide_all_the_rest(seed, overlap):
    random = np.random.default_rng(seed)
    corners, scores = random.uniform(0, 60, (40, 2)), random.random(40)
    boxes = np.hstack([corners, corners + random.uniform(5, 40, (40, 2))])
    kept = nms(boxes, scores, 40, overlap)
    hides = (box_iou(boxes[:, None], boxes[kept]) > overlap) & (scores[:, None] < scores[kept])
    assert np.flatnonzero(~hides.any(axis=1)).tolist() == sorted(kept)
    assert list(scores[kept]) == sorted(scores[kept], reverse=True)


def test_equal_votes_average_the_boxes_and_raise_the_score():
    boxes = np.array([(0, 0, 10, 10), (2, 0, 12, 10), (50, 0, 60, 10)], float)
    voted, scores = box_voting(boxes, np.ones(3), np.array([0, 2]))
    assert voted.tolist() == [[1, 0, 11, 10], [50, 0, 60, 10]] and scores[0] > scores[1] == 1
