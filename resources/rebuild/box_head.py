"""Training the box head on simulated searches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from gmmex_core.detector.box_regression import box_deltas
from gmmex_core.features.pretrained.patch_maps import whole_map
from gmmex_core.finding import box_head
from gmmex_core.finding.box_head import ResponseMap
from gmmex_core.finding.examples import Example
from gmmex_core.finding.network_examples import NetworkExamples
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.finding.seed_boxes import seed_boxes
from gmmex_core.runtime.parallel import thread_map
from rebuild.fitting import fit_perceptron
from rebuild.tasks import Task, draw_tasks

_SEARCHES = 5000
_IMAGES, _SEEDS, _JITTERED = 4, 8, 16  # for each search, and in each of its images
_MOVABLE_IOU = 0.2


def train_box_head(tasks: Sequence[Task]) -> Perceptron:
    """Train it to move seed boxes and jittered labels onto the labels, and to tell their IoU."""
    searches = list(thread_map(lambda pair: _simulate(*pair), list(enumerate(draw_tasks(tasks, _SEARCHES)))))
    inputs, deltas, ious = map(np.concatenate, zip(*(rows for search in searches for rows in search), strict=True))
    flipped = np.arange(len(inputs)) % 2 == 1
    inputs[flipped] = box_head.mirror_inputs(inputs[flipped])
    deltas[flipped, 0] *= -1

    def loss_gradient(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """An L1 loss on the deltas, and a cross-entropy on the other two."""
        iou = ious[rows]
        errors = np.clip(10 * (outputs[:, box_head.DELTAS] - deltas[rows] / box_head.DELTA_SCALE), -1, 1)
        moves = errors * (iou * (iou > _MOVABLE_IOU))[:, None]
        fits = expit(outputs[:, box_head.FIT_LOGIT]) - (iou >= 0.5)
        return np.column_stack([moves, fits, 4 * (expit(outputs[:, box_head.IOU_LOGIT]) - iou)])

    return fit_perceptron(inputs, (224, 128, 6), loss_gradient, epochs=10, decay=0.3)


def _simulate(number: int, task: Task) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Return the inputs, the right deltas and the IoUs of some boxes in each of a few images, under a few examples."""
    random = np.random.default_rng(number)
    if number % 3 == 0:  # as another labeller, who draws looser or tighter boxes
        task = task.with_boxes_scaled(2 ** random.uniform(-0.25, 0.4))
    if not (objects := task.examples):
        return []
    exemplar, *others = (objects[index] for index in random.permutation(len(objects))[: random.choice([1, 1, 3, 6])])
    others = [Example(other.image, tuple(_jittered(np.array([other.box]), 0.1, random)[0])) for other in others]
    examples = NetworkExamples(dict(enumerate(task.photos)), exemplar, finest_zoom=task.finest_zoom * (number % 5 > 0))
    model = examples.model([exemplar], others, np.full(len(others), 0.5), [])
    used = {example.image for example in (exemplar, *others)}
    images = list({example.image for example in objects} - used) or list(used)
    rows = []
    for image in [*random.permutation(images)[: _IMAGES - 1].tolist(), int(random.integers(len(task.photos)))]:
        photo, truth = task.photos[image], task.truths[image]
        patch_map = whole_map(photo, examples.zoom(photo))
        # A kind of thing that has one size in these collections may have any in another.
        change = random.normal(0, 0.5) * (number % 2)
        usual = replace(model.usual, log_size=model.usual.log_size + change, log_share=model.usual.log_share + change)
        responses = ResponseMap(patch_map, model.patch_filter, usual, photo.size)
        seeds, _ = seed_boxes(responses.plane_sums, *responses.usual_sides)
        found = patch_map.in_pixels(random.permutation(seeds[: 3 * _SEEDS])[:_SEEDS])
        if len(truth.objects):
            chosen = truth.objects[random.integers(len(truth.objects), size=_JITTERED)]
            spreads = random.choice([0.05, 0.12, 0.2, 0.35], (_JITTERED, 1))
            found = np.concatenate([found, np.clip(_jittered(chosen, spreads, random), 0, photo.box[2:] * 2)])
        found = found[(found[:, 2:] - found[:, :2]).min(axis=1) > 2]
        which, ious = truth.nearest(found)
        known = (which < len(truth.objects)) | (ious < 0.1)
        found, which, ious = found[known], which[known], ious[known]
        targets = truth.objects[np.minimum(which, len(truth.objects) - 1)] if len(truth.objects) else found
        inputs = responses.head_inputs(patch_map.in_patches(found)).astype(np.float16)
        rows.append((inputs, box_deltas(found, targets), ious))
    return rows


def _jittered(boxes: np.ndarray, spread: float | np.ndarray, random: np.random.Generator) -> np.ndarray:
    sides, noise = boxes[:, 2:] - boxes[:, :2], spread * random.standard_normal((len(boxes), 5))
    centres = boxes[:, :2] + sides * (0.5 + 0.7 * noise[:, :2])
    halves = sides * np.exp(noise[:, 2:4] + 0.7 * noise[:, 4:]) / 2
    return np.hstack([centres - halves, centres + halves])
