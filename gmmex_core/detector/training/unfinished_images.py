"""Estimating which detections are objects, in images where some objects have no box.

This is learning from positive and unlabelled examples. A detection with the score s is an object with the probability
σ(a·s + b). How a and b are fitted depends on how the boxes came about:

- Boxes that a person chose are taken for a random share of their image's objects. So a detection has a box with the
  probability c·σ(a·s + b), where c is that share. Among the surest detections the share with a box is c itself, which
  lets maximum likelihood tell c from a and b (Elkan and Noto, "Learning classifiers from only positive and unlabeled
  data", 2008).
- Accepted matches of a search are its best-scoring objects, so the lack of a box says nothing. The fit then uses only
  detections whose truth is known, and a prior on how strong a template's response must be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.geometry.iou import best_ious
from gmmex_core.labels import Instance
from gmmex_core.metrics.detection_matching import GroundTruth, Outcome

_SAME_OBJECT_IOU = 0.3  # a detection that overlaps a box so much is no further object
_REJECTED_IOU = 0.6

# Priors, as standard deviations of Gaussians. Scores are centred on the boxes' median, and scaled to a spread of one.
_SLOPE_SPREAD, _INTERCEPT_SPREAD = 5.0, 3.0
_SHARE_SPREAD, _IMAGE_SHARE_SPREAD = 3.0, 1.0  # in log-odds: of the usual share, and of an image's about that

# Responses are in background standard deviations.
_CLUTTER_RESPONSE = 5.5  # about the most that clutter reaches
_TELLING_RESPONSE = 7.0  # the least median response of boxes that stand out from clutter
_BOUNDARY_SHARE = 0.6  # of the boxes' median response
_BOUNDARY_SPREAD = 1.0
_RESPONSE_SLOPE = 2.0  # log-odds for each standard deviation


@dataclass(frozen=True)
class Labelling:
    """The labels of one image, and whether they are known to be all of its objects."""

    truth: GroundTruth
    finished: bool
    rejected: np.ndarray  # (boxes, 4): windows that are known to hold no object


@dataclass(frozen=True)
class LabelledDetections:
    """The held-out detections of all the images, with what the labels say about each."""

    images: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    responses: np.ndarray  # of the templates
    finished: np.ndarray  # whether each one's image is finished
    has_box: np.ndarray
    rejected: np.ndarray
    ignored: np.ndarray  # on a difficult object, or in a crowd
    unknown: np.ndarray  # it may be an object that has no box

    @classmethod
    def of(cls, detections: Sequence[StageDetections], labellings: Sequence[Labelling]) -> "LabelledDetections":
        """Compare each image's detections with its labels, and join the results."""
        by_image = []
        for image, (found, labelling) in enumerate(zip(detections, labellings, strict=True)):
            outcomes, _ = labelling.truth.match(found.boxes)
            on_a_box = labelling.truth.nearest(found.boxes)[1] >= _SAME_OBJECT_IOU
            rejected = ~on_a_box & (best_ious(found.boxes, labelling.rejected)[1] >= _REJECTED_IOU)
            finished = np.full(len(outcomes), labelling.finished)
            ignored = outcomes == Outcome.IGNORED
            by_image.append(
                {
                    "images": np.full(len(outcomes), image),
                    "boxes": found.boxes,
                    "scores": found.scores,
                    "responses": found.candidates["score"] - found.candidates["prior"],
                    "finished": finished,
                    "has_box": outcomes == Outcome.TRUE_POSITIVE,
                    "rejected": rejected,
                    "ignored": ignored,
                    "unknown": ~(finished | on_a_box | rejected | ignored),
                }
            )
        return cls(**{name: np.concatenate([columns[name] for columns in by_image]) for name in by_image[0]})


def came_from_a_search(instances: Sequence[Instance]) -> bool:
    """Whether most of these boxes are accepted matches. Boxes that all have the same proportions are taken for such."""
    x0, y0, x1, y1 = np.array([instance.box for instance in instances]).T
    proportions = np.log((x1 - x0) / (y1 - y0))
    same_shape = np.abs(proportions - np.median(proportions)) < 0.01
    return bool(np.mean([instance.from_search for instance in instances]) > 0.5 or same_shape.mean() > 0.8)


def fit_to_random_boxes(found: LabelledDetections) -> tuple[np.ndarray, np.ndarray]:
    """Fit the sigmoid, taking the boxes for a random share of each image's objects.

    Returns its slope and intercept, and the probability that each detection is an object without a box.
    """
    middle = float(np.median(found.scores[found.has_box]))
    spread = float(found.scores.std()) + 1e-9
    scaled = (found.scores - middle) / spread
    counted = ~found.ignored
    image_count = found.images.max() + 1
    prior_means = np.r_[0, 1, 0, np.zeros(image_count)]
    prior_variances = (
        np.r_[_SLOPE_SPREAD, _INTERCEPT_SPREAD, _SHARE_SPREAD, np.full(image_count, _IMAGE_SHARE_SPREAD)] ** 2
    )

    def probabilities(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities that each detection is an object, and that an object in its image has a box."""
        slope, intercept, usual_share = parameters[:3]
        image_shares = parameters[3:]
        shares = np.where(found.finished | found.rejected, 1, expit(usual_share + image_shares[found.images]))
        return expit(slope * scaled + intercept), shares

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        is_object, shares = probabilities(parameters)
        boxed = np.clip(shares * is_object, 1e-12, 1 - 1e-6)
        loss = -np.log(np.where(found.has_box, boxed, 1 - boxed))[counted].sum()
        by_log_boxed = np.where(counted, np.where(found.has_box, -1, boxed / (1 - boxed)), 0)
        by_logit = by_log_boxed * (1 - is_object)
        by_share = np.bincount(found.images, by_log_boxed * (1 - shares), image_count)
        from_prior = parameters - prior_means
        gradient = np.r_[by_logit @ scaled, by_logit.sum(), by_share.sum(), by_share]
        return loss + (from_prior**2 / prior_variances).sum() / 2, gradient + from_prior / prior_variances

    start = np.r_[3, prior_means[1:]]
    bounds = [(0.05, None)] + [(None, None)] * (len(start) - 1)
    fitted = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    is_object, shares = probabilities(fitted)
    unboxed = is_object * (1 - shares) / np.maximum(1 - is_object * shares, 1e-12)
    slope = fitted[0] / spread
    return np.array([slope, fitted[1] - slope * middle]), np.where(found.unknown, unboxed, 0)


def fit_to_accepted_matches(found: LabelledDetections) -> np.ndarray:
    """Return the probability that each detection is an object without a box, when the boxes came from a search.

    It is a sigmoid of the template's response, with a fixed slope. Its midpoint is found by a grid search. If
    the boxes respond little more than clutter does, the templates cannot tell, and nothing is taken for an object.
    """
    usual = float(np.median(found.responses[found.has_box])) if found.has_box.any() else 0.0
    if usual < _TELLING_RESPONSE:
        return np.zeros(len(found.responses))
    expected = max(_CLUTTER_RESPONSE, _BOUNDARY_SHARE * usual)
    known = found.has_box | found.rejected | (found.finished & ~found.ignored)
    boundaries = np.linspace(0, 2 * expected, 201)
    signs = np.where(found.has_box[known], 1, -1)
    losses = [
        np.logaddexp(0, -signs * _RESPONSE_SLOPE * (found.responses[known] - boundary)).sum()
        + ((boundary - expected) / _BOUNDARY_SPREAD) ** 2 / 2
        for boundary in boundaries
    ]
    return np.where(found.unknown, expit(_RESPONSE_SLOPE * (found.responses - boundaries[np.argmin(losses)])), 0)
