"""What the ranker knows about a candidate: a few dozen likenesses and sizes, none of which names a kind of thing."""

import math
from dataclasses import dataclass

import numpy as np

from gmmex_core.features.pretrained.pooling import box_means, scaled
from gmmex_core.finding import box_head
from gmmex_core.finding.box_head import ResponseMap
from gmmex_core.finding.candidates import Candidates
from gmmex_core.finding.network_examples import NetworkModel
from gmmex_core.finding.patch_filter import POOLED_SHARE, unit_rows
from gmmex_core.runtime.compiled import kernel

INPUTS = 42
_REJECTED_LIKENESS, _REJECTED_COLOUR_DISTANCE, _DISCRIMINANT = 28, 29, 30  # inputs that are zero without rejections
SUPPORT_IOU = 0.4  # from which a template's window counts for a candidate
_PLAIN_DIFFERENCE = 0.15  # between two cosines
_FEWEST_OF_ONE_COLOUR, _ONE_COLOUR_SPREAD = 3, 5.0
_COUNTED_EXAMPLES = 20  # the most of each kind that the ranker was trained with
COLOUR_SPREAD = 15.0  # the usual one within a kind of thing


@dataclass(frozen=True, eq=False)
class SearchContext:
    """What all of a search's candidates share."""

    summary: np.ndarray  # how many examples there are, and how the guessed ones were judged
    usual_likeness: float  # of the guessed positives to the others
    best_likeness: float  # of any of them to an accepted box
    best_response: float  # of any of them to the filter of the accepted boxes alone
    usual_window_score: float  # of the guessed positives
    accepted_colours: np.ndarray  # (n, 3)
    guessed_colours: np.ndarray  # with the accepted ones
    rejected_colours: np.ndarray


def search_summary(accepted: int, rejected: int, guessed: float, window_score: float, has_template: bool) -> np.ndarray:
    """Return a `SearchContext.summary`. `guessed` is the sum of the guesses' probabilities."""
    counts = math.log(min(accepted, _COUNTED_EXAMPLES)), math.log1p(min(rejected, _COUNTED_EXAMPLES))
    return np.array([*counts, math.log1p(guessed), math.asinh(window_score / 3), has_template])


def ranker_inputs(
    responses: ResponseMap,
    model: NetworkModel,
    context: SearchContext,
    candidates: Candidates,
    window_scores: np.ndarray,
    window_ious: np.ndarray,
    colours: np.ndarray,
) -> np.ndarray:
    """Return float32 (candidates, inputs), given the score and the IoU of the window that each overlaps most."""
    boxes, outputs = candidates.boxes, candidates.head_outputs
    pooled = box_means(responses.feature_sums, scaled(boxes, POOLED_SHARE))
    directions = model.statistics.directions(pooled)
    likeness = directions @ model.mean
    to_accepted = (directions @ model.accepted.T).max(axis=1)
    sure_response = model.sure_responses(pooled)
    inside, around = (box_means(responses.plane_sums, scaled(boxes, share))[:, 0] for share in (POOLED_SHARE, 1.6))
    sides = np.log(boxes[:, 2:] - boxes[:, :2])
    size, aspect = sides.mean(axis=1), sides[:, 0] - sides[:, 1]
    usual_size, usual_share = responses.usual_log_sizes
    is_supported = window_ious >= SUPPORT_IOU
    window_scores = np.where(is_supported, window_scores, 0)
    colour_distance = _colour_distances(colours, context.guessed_colours)
    columns = [
        outputs[:, box_head.FIT_LOGIT] / 3,
        outputs[:, box_head.IOU_LOGIT],
        np.log(0.1 + np.abs(outputs[:, box_head.DELTAS]).sum(axis=1)),
        np.arcsinh(inside),
        np.arcsinh(inside - around),
        likeness,
        likeness - context.usual_likeness,
        likeness - likeness.max(),
        to_accepted,
        to_accepted - context.best_likeness,
        to_accepted - to_accepted.max(),
        unit_rows(pooled) @ model.plain_mean,
        np.sqrt(np.vecdot(pooled, pooled) / pooled.shape[1]),
        candidates.is_window,
        window_ious,
        np.arcsinh(window_scores / 3),
        np.where(is_supported, window_scores / (context.usual_window_score + 2), 0),
        size,
        size - usual_size,
        size - usual_share,
        np.log1p(np.abs(size - usual_size) / (model.size_spread + 0.15)),
        np.abs(aspect - model.usual.log_aspect),
        ((boxes[:, :2] < 0.2) | (boxes[:, 2:] > (responses.columns - 0.2, responses.rows - 0.2))).any(axis=1),
        sure_response,
        sure_response - context.best_response,
        sure_response - sure_response.max(),
        colour_distance,
        _colour_distances(colours, context.accepted_colours),
    ]
    shared = [
        usual_size,
        model.size_spread,
        model.aspect_spread,
        context.usual_likeness,
        context.best_likeness,
        context.best_response,
        *context.summary,
    ]
    inputs = np.zeros((len(boxes), INPUTS), np.float32)
    inputs[:, : len(columns)], inputs[:, -len(shared) :] = np.array(columns).T, shared
    if len(model.rejected):
        to_rejected = (directions @ model.rejected.T).max(axis=1)
        inputs[:, _REJECTED_LIKENESS] = to_rejected - to_accepted
        inputs[:, _REJECTED_COLOUR_DISTANCE] = _colour_distances(colours, context.rejected_colours) - colour_distance
        inputs[:, _DISCRIMINANT] = directions @ model.discriminant
    return inputs


def resembles_rejected(inputs: np.ndarray, context: SearchContext) -> np.ndarray:
    """Return whether each candidate has the negatives' colour, and features that do not plainly say otherwise.

    None does unless the positives share one colour. A car's colour, for one, says nothing.
    """
    colours = context.accepted_colours
    if len(colours) < _FEWEST_OF_ONE_COLOUR or colours.std(axis=0).max() > _ONE_COLOUR_SPREAD:
        return np.zeros(len(inputs), bool)
    return (inputs[:, _REJECTED_COLOUR_DISTANCE] < 0) & (inputs[:, _REJECTED_LIKENESS] > -_PLAIN_DIFFERENCE)


@kernel
def _colour_distances(colours: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """The logarithm of one plus each colour's distance from the examples, softly the nearest, in usual spreads."""
    distances = np.empty(len(colours))
    for index in range(len(colours)):
        closeness = 0.0
        for example in range(len(examples)):
            square = 0.0
            for axis in range(3):
                square += ((colours[index, axis] - examples[example, axis]) / COLOUR_SPREAD) ** 2
            closeness += 1 / (1 + square)
        distances[index] = np.log(len(examples) / closeness) / 2
    return distances
