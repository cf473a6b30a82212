"""Searching a collection with the template alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from gmmex_core.finding.collection_scan import scan_collection
from gmmex_core.finding.examples import Example
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.guesses import GUESSES, choose_guesses
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.template_scanner import MIN_SCORE, TemplateScanner
from gmmex_core.runtime.progress import Progress

_FIRST_PASS_IMAGES = 400  # in which guesses are sought
_ACCEPTED_FOR_ONE_PASS = 25  # from which guesses are not worth a second search


class TemplateSearch:
    """A search in two passes, the second of which has learned from the first one's best matches."""

    def __init__(self, exemplar_filter: ExemplarFilter) -> None:
        self.filter = exemplar_filter
        self._refined: dict[object, TemplateScanner] = {}  # the last, by its decisions

    def stream(self, images: Sequence[int], request: SearchRequest, progress: Progress) -> Iterator[np.ndarray]:
        """Yield the best windows so far as FOUND, searching these images in this order."""
        accepted, rejected = request.accepted, request.rejected
        hidden = request.hidden_arrays()
        ready = self._refined.get(request.decisions) if request.refine else None
        scanner = ready or self.filter.make_scanner(accepted, rejected, [], progress)
        min_score = request.least_score(scanner)
        needs_guesses = request.refine and not ready and len(accepted) < _ACCEPTED_FOR_ONE_PASS
        first_images = images[:_FIRST_PASS_IMAGES] if needs_guesses else []
        middle = len(first_images) / (len(first_images) + len(images))
        if first_images:
            photos = {image: self.filter.photos[image] for image in first_images}
            top = min(max(request.top, 4 * GUESSES), 2000)
            for _, found in scan_collection(scanner, photos, hidden, top, MIN_SCORE, progress.span(0, middle)):
                yield found[found["score"] >= min_score][: request.top]
            guesses = choose_guesses(found, [self.filter.exemplar, *accepted, *rejected])
            scanner = self.filter.make_scanner(accepted, rejected, list(map(Example.of, guesses)), progress)
            self._refined = {request.decisions: scanner}
        photos = {image: self.filter.photos[image] for image in images}
        for done, found in scan_collection(scanner, photos, hidden, request.top, min_score, progress.span(middle, 1)):
            if done >= len(first_images):  # until then, the first pass has seen more
                yield found
