"""Searching for the matches that a user has still to review, with partial results on the way."""

import time
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gmmex.records import Decision, ExemplarBox
from gmmex.store.project import Project
from gmmex.workflows.find.category_examples import category_examples
from gmmex.workflows.find.ranking import RankedMatch
from gmmex.workflows.find.searching import drop_labelled, examples_of, other_category_boxes, reviewed_boxes
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search import ExemplarSearch
from gmmex_core.runtime.progress import Progress

_MAX_TO_REVIEW = 1500
_SECONDS_TO_FIRST_RESULTS = 0.04
_SECONDS_BETWEEN_RESULTS = 0.25


def matches_to_review(
    project: Project,
    get_search: Callable[[], ExemplarSearch],
    exemplar: ExemplarBox,
    decisions: Sequence[Decision],
    image_ids: Sequence[int],
    progress: Progress,
    on_partial: Callable[[list[RankedMatch]], object],
) -> list[RankedMatch]:
    """Search images in the given order, and return the best matches that are neither decided nor labelled.

    `on_partial` gets the best so far, a few times a second.
    """
    due = time.monotonic() + _SECONDS_TO_FIRST_RESULTS
    other_boxes = cache(lambda: other_category_boxes(project, exemplar.category_id))

    def ranked(found: np.ndarray) -> list[RankedMatch]:
        unlabelled = drop_labelled(found, other_boxes())
        columns = (unlabelled[name].tolist() for name in ("image", "box", "score", "mirrored", "angle", "probability"))
        return [RankedMatch(image, tuple(box), *rest) for image, box, *rest in zip(*columns, strict=True)]

    hidden = reviewed_boxes(project, exemplar, decisions)
    search = get_search()
    accepted, rejected = category_examples(
        project, search, exemplar, examples_of(decisions, True), examples_of(decisions, False), progress
    )
    for example in (*accepted, *rejected):
        hidden.setdefault(example.image, []).append(example.box)
    request = SearchRequest(accepted, rejected, hidden, _MAX_TO_REVIEW, preview=True)
    for found in search.stream(image_ids, request, progress):
        if time.monotonic() > due and len(found):
            on_partial(ranked(found))
            due = time.monotonic() + _SECONDS_BETWEEN_RESULTS
    return ranked(found)
