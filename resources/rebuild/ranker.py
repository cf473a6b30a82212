"""Training the ranker on simulated searches, some with a user's labels and decisions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from gmmex_core.arrays import joined
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.finding.any_angle import ANGLES, LEAST_ROTATED_SHARE, rotated_share
from gmmex_core.finding.combined_learner import CombinedLearner
from gmmex_core.finding.examples import FOUND, Example, as_found
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.guesses import choose_guesses
from gmmex_core.finding.network_examples import NetworkExamples
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry.iou import best_ious
from gmmex_core.metrics.detection_matching import MatchResult
from gmmex_core.runtime.progress import Progress
from rebuild.fitting import fit_perceptron
from rebuild.tasks import Task

Ranker = Callable[[np.ndarray], np.ndarray]

_IMAGES, _OBJECTS = 20, 200  # a search has images with the category up to either limit, and half as many without
_KEPT = 500  # candidates of a pass, at random
_PASSES = 3
_ANGLE_TEST_IMAGES = 6
_LABELS = 20  # the most of each kind that a search starts with


@dataclass(frozen=True)
class SimulatedPass:
    """One pass of a simulated search."""

    inputs: np.ndarray  # the ranker's, for a sample of the candidates
    ious: np.ndarray  # of each with the labels
    weights: np.ndarray
    ap: tuple[float, float]  # at IoU 0.5 and 0.75, on the images that hold no example


def first_ranker(inputs: np.ndarray) -> np.ndarray:
    """A rule to start from: the box head's judgement, and the likeness to the examples."""
    return np.repeat(2 * inputs[:, :1] + 6 * inputs[:, 5:6] + inputs[:, 15:16] - 3, 2, axis=1)


def simulate_search(task: Task, number: int, ranker: Ranker, *, varied: bool = True) -> list[SimulatedPass]:
    """Search from a random object. If `varied`, some searches lack the template or a zoom, or go on after decisions."""
    random, objects = np.random.default_rng([1, number]), task.examples
    home = int(random.choice(sorted({example.image for example in objects})))
    own = [example for example in objects if example.image == home]
    exemplar = own[random.integers(len(own))]
    order = [image for image in random.permutation(len(task.photos)).tolist() if image != home]
    full = [image for image in order if len(task.truths[image].objects)][:_IMAGES]
    full = full[: 4 + int(np.searchsorted(np.cumsum([len(task.truths[image].objects) for image in full]), _OBJECTS))]
    empty = [image for image in order if not len(task.truths[image].objects)][
        : max(len(full) // 2, _IMAGES - len(full))
    ]
    photos = {image: task.photos[image] for image in (home, *full, *empty)}
    network = NetworkExamples(photos, exemplar, 0 if varied and number % 7 == 0 else task.finest_zoom)
    places = as_found([example for example in objects if example.image in full[:_ANGLE_TEST_IMAGES]])
    may_rotate = not varied or number % 2 == 0
    rotates = may_rotate and rotated_share(photos, exemplar, places, Progress()) >= LEAST_ROTATED_SHARE
    template = ExemplarFilter(HOG, photos, exemplar, SearchRange(), ANGLES if rotates else 1)
    learner = CombinedLearner(template, network, use_template=not varied or number % 11 > 0, ranker=ranker)

    accepted, rejected, passes = list[Example](), list[Example](), []
    if varied and number % 5 < 2:  # in a project that has labels already, of this category and of others
        labelled = (home, *full[: random.choice([0, 1, 3])])
        accepted = _some([example for example in objects if example != exemplar], labelled, random)
        rejected = _some(task.others, labelled, random)
    guesses = np.empty(0, FOUND)
    for done in range(_PASSES + 2 if varied and number % 3 == 0 else _PASSES):
        scanner = learner.scanner(accepted, rejected, guesses, Progress())
        candidates = {image: scanner.candidates(photo) for image, photo in photos.items()}
        matches = {image: scanner.choose(*pair) for image, pair in candidates.items()}
        for image, found in matches.items():
            found["image"] = image
        seen = {example.image for example in (exemplar, *accepted, *rejected)}
        passes.append(_record(task, candidates, matches, [exemplar, *accepted, *rejected], seen, random))
        found = joined(matches.values(), FOUND)
        found = found[np.argsort(-found["score"])]
        guesses = choose_guesses(found, [exemplar, *accepted, *rejected])
        if done == _PASSES - 1:
            for match in map(Example.of, random.permutation(found[1:40])[: random.choice([3, 8, 20])]):
                (iou,) = task.truths[match.image].nearest(np.array([match.box]))[1]
                (accepted if iou >= 0.5 else rejected).append(match)
            guesses = guesses[:0]
    return passes


def _some(examples: Sequence[Example], images: Sequence[int], random: np.random.Generator) -> list[Example]:
    """Return a random choice of the examples that are in these images."""
    shown = [example for example in examples if example.image in images]
    return [shown[index] for index in random.permutation(len(shown))[:_LABELS]]


def _record(
    task: Task,
    candidates: dict[int, tuple[np.ndarray, np.ndarray]],
    matches: dict[int, np.ndarray],
    known: Sequence[Example],
    seen: set[int],
    random: np.random.Generator,
) -> SimulatedPass:
    inputs, ious = [], []
    for image, (found, rows) in candidates.items():
        which, iou = task.truths[image].nearest(found["box"])
        decided = np.array([example.box for example in known if example.image == image]).reshape(-1, 4)
        usable = ((which < len(task.truths[image].objects)) | (iou < 0.3)) & (best_ious(found["box"], decided)[1] < 0.2)
        inputs.append(rows[usable])
        ious.append(iou[usable])
    every = np.concatenate(ious)
    chosen = random.permutation(len(every))[:_KEPT]
    weights = np.full(len(chosen), len(every) / len(chosen) / (np.count_nonzero(every >= 0.5) + 30))
    unseen = [image for image in matches if image not in seen] or list(matches)
    scored = [(matches[image]["box"], matches[image]["score"]) for image in unseen]
    loose, tight = (MatchResult.of(scored, [task.truths[image] for image in unseen], iou).ap for iou in (0.5, 0.75))
    return SimulatedPass(np.concatenate(inputs)[chosen], every[chosen], weights, (loose, tight))


def train_ranker(passes: Sequence[SimulatedPass]) -> Perceptron:
    """Fit the odds that a candidate is right, and that it is tight. Each pass counts about equally."""
    inputs, ious, weights = (
        np.concatenate([getattr(one, name) for one in passes]) for name in ("inputs", "ious", "weights")
    )
    targets = np.column_stack([ious >= 0.5, np.clip((ious - 0.5) / 0.4, 0, 1)])
    weights = (weights / weights.mean())[:, None]

    def loss_gradient(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return weights[rows] * (expit(outputs) - targets[rows])

    return fit_perceptron(inputs, (48, 24, 2), loss_gradient, epochs=6, decay=0.5, noise=0.15)
