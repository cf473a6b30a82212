"""COCO's AP against pycocotools, the count error, and the confusion matrix."""

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from gmmex_core.geometry.iou import box_iou
from gmmex_core.metrics.coco_ap import coco_ap
from gmmex_core.metrics.confusion import confusion_counts
from gmmex_core.metrics.count_error import count_error_and_bias
from gmmex_core.metrics.detection_matching import GroundTruth, Outcome
from gmmex_core.metrics.greedy_matching import overlapping_pairs


def as_boxes(rows):
    return np.array(rows, float).reshape(-1, 4)


def truth(objects=(), difficult=(), crowds=()):
    return GroundTruth(*map(as_boxes, (objects, difficult, crowds)))


def square(x):
    return x, 0, x + 10, 10


def random_image(random, objects):
    """Return (boxes, scores), best first, and the ground truth. Whole numbers make ties, and IoUs at the thresholds."""

    def some(count, longest):
        corners = random.integers(0, 24, (count, 2))
        return np.hstack([corners, corners + random.integers(4, longest, (count, 2))])

    labels = truth(some(objects, 14), some(random.integers(3), 14), some(random.integers(3), 25))
    near = np.repeat(np.vstack([labels.objects, labels.difficult, labels.crowds]), 3, axis=0)
    boxes = np.vstack([near + random.integers(-1, 2, near.shape), some(6, 14), [(5, 5, 5, 9)]])
    boxes = random.permutation(boxes)[: random.integers(len(boxes) + 1)]
    return (boxes, np.sort(random.random(len(boxes)).round(1))[::-1]), labels


def by_pycocotools(found, truths, most):
    """Return its AP at each threshold. A difficult object gets an area out of range, so that it is ignored."""

    def index(annotations):
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in range(len(truths))],
            "categories": [{"id": 1}],
            "annotations": [
                {"id": number, "image_id": image, "category_id": 1, "bbox": [x0, y0, x1 - x0, y1 - y0], "area": 1}
                | more
                for number, (image, (x0, y0, x1, y1), more) in enumerate(annotations, 1)
            ],
        }
        coco.createIndex()
        return coco

    kinds = {"objects": {"iscrowd": 0}, "difficult": {"iscrowd": 0, "area": -1}, "crowds": {"iscrowd": 1}}
    labels = index(
        (image, box, more)
        for image, own in enumerate(truths)
        for kind, more in kinds.items()
        for box in getattr(own, kind).tolist()
    )
    detections = index(
        (image, box, {"score": score})
        for image, (boxes, scores) in enumerate(found)
        for box, score in zip(boxes.tolist(), scores.tolist(), strict=True)
    )
    evaluation = COCOeval(labels, detections, "bbox")
    evaluation.params.maxDets, evaluation.params.areaRng = [most], evaluation.params.areaRng[:1]
    evaluation.evaluate()
    evaluation.accumulate()
    return 100 * evaluation.eval["precision"][:, :, 0, 0, 0].mean(axis=1)


@pytest.mark.parametrize("seed", range(40))
def test_coco_ap_is_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    found, truths = zip(*(random_image(random, objects) for objects in (1 + seed % 20, 0, 7, 3)), strict=True)
    shuffles = [random.permutation(len(scores)) for _, scores in found]
    found = [(boxes[order], scores[order]) for (boxes, scores), order in zip(found, shuffles, strict=True)]
    np.testing.assert_allclose(coco_ap(found, truths), by_pycocotools(found, truths, 100), atol=1e-9)


def test_coco_ap_scores_more_than_a_hundred_detections_in_an_image():
    boxes = as_boxes([square(20 * place) for place in range(200)])
    found, truths = [(boxes, np.linspace(1, 0.5, 200))], [truth(boxes)]
    assert coco_ap(found, truths) == pytest.approx(by_pycocotools(found, truths, 200)) == np.full(10, 100)
    assert by_pycocotools(found, truths, 100).mean() < 51
    assert not coco_ap([(boxes[:0], np.empty(0))], truths).any()


@pytest.mark.parametrize("seed", range(10))
def test_overlapping_pairs_are_all_those_with_half_an_overlap(seed):
    (boxes, _), labels = random_image(np.random.default_rng(seed), 60)
    pairs = np.column_stack(overlapping_pairs(boxes, labels.objects)[:2])
    assert sorted(pairs.tolist()) == np.argwhere(box_iou(boxes[:, None], labels.objects) >= 0.5).tolist()


def test_count_errors_add_up_and_their_signs_cancel_in_the_bias():
    four = [square(20 * place) for place in range(4)]
    assert count_error_and_bias([as_boxes(four[:1]), as_boxes(four)], [truth(four), truth(four[:2])]) == pytest.approx(
        (100 * 5 / 6, -100 / 6)
    )


@pytest.mark.parametrize(("count", "error"), [(0, -100), (1, 0), (2, 0), (4, 0), (5, 100)])
def test_difficult_objects_and_those_in_a_crowd_may_be_counted_or_not(count, error):
    labels = truth([square(0)], [square(20)], [(40, 0, 80, 10)])
    boxes = as_boxes([square(20 * place) for place in range(count)])
    assert count_error_and_bias([boxes], [labels]) == (abs(error), error)


def test_a_confusion_matrix_has_wrong_names_misses_and_background():
    cats, dogs = truth([square(0), square(20), square(40)], [square(60)]), truth([square(80)])
    as_cat = as_boxes([square(0), square(1), square(60)]), np.array([0.6, 0.5, 0.4])
    as_dog = as_boxes([square(0), square(20), square(80), square(200)]), np.array([0.9, 0.8, 0.7, 0.6])
    assert confusion_counts([as_cat, as_dog], [cats, dogs]).tolist() == [[1, 1, 1], [0, 1, 0], [1, 2, 0]]


@pytest.mark.parametrize("seed", range(20))
def test_a_confusion_matrix_counts_each_object_and_each_detection_once(seed):
    random = np.random.default_rng(seed)
    found, truths = zip(*(random_image(random, random.integers(12)) for _ in range(1 + seed % 5)), strict=True)
    matrix = confusion_counts(found, truths)
    outcomes = [labels.match(boxes)[0] for (boxes, _), labels in zip(found, truths, strict=True)]
    assert matrix.min() == matrix[-1, -1] == 0
    assert matrix.sum(axis=1)[:-1].tolist() == [len(labels.objects) for labels in truths]
    assert matrix.sum(axis=0)[:-1].tolist() == [np.sum(own != Outcome.IGNORED) for own in outcomes]
    assert matrix.diagonal()[:-1].tolist() == [np.sum(own == Outcome.TRUE_POSITIVE) for own in outcomes]
