"""Searching a collection with the network, the template and colour together."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gmmex_core.arrays import joined
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.patch_maps import is_indexed
from gmmex_core.finding.any_angle import ANGLES, LEAST_ROTATED_SHARE, rotated_share
from gmmex_core.finding.collection_scan import scan_collection
from gmmex_core.finding.combined_learner import CombinedLearner
from gmmex_core.finding.combined_scanner import CombinedScanner
from gmmex_core.finding.examples import FOUND, as_found
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.guesses import choose_guesses
from gmmex_core.finding.network_examples import NetworkExamples
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.template_search import TemplateSearch
from gmmex_core.geometry import boxes
from gmmex_core.runtime.parallel import distributed_map, serial_blas, serialised_while_quick
from gmmex_core.runtime.progress import Progress

_GLANCED_IMAGES = 300  # of which the most promising are chosen
_GUESSING_IMAGES = 32  # in which guesses are sought
_GUESSING_PASSES = 2
_LARGE_COLLECTION = 200  # images, beyond which they are searched in the order of their promise
_PATIENCE = 40  # a full list of matches is final once this many images in a row, by promise, have added none to it
_BACKGROUND_IMAGES = 8
_ANGLE_TEST_IMAGES, _LIKELY = 12, 0.2  # the matches that tell whether the thing has an upright, and their probability
_FIRST_MATCHES = 200
_CERTAIN = 12.0  # the log-odds that the user's own boxes are given


class CombinedSearch:
    """A search that learns from its best matches in the most promising images, and then ranks those of all."""

    def __init__(self, exemplar_filter: ExemplarFilter, *, use_template: bool) -> None:
        self._photos, self._exemplar = exemplar_filter.photos, exemplar_filter.exemplar
        self._network = NetworkExamples(self._photos, self._exemplar)
        self.filter = exemplar_filter
        self._learner = CombinedLearner(exemplar_filter, self._network, use_template=use_template)
        self._template_search = TemplateSearch(exemplar_filter)
        search_range = exemplar_filter.search_range
        self._angles_are_known = search_range.rotations or search_range.upright_only or not use_template
        self._refined: dict[object, CombinedScanner] = {}  # the last, by its decisions

    def stream(self, images: Sequence[int], request: SearchRequest, progress: Progress) -> Iterator[np.ndarray]:
        """Yield the best matches so far as FOUND, searching these images in this order."""
        waiting = [image for image in images if not self._is_indexed(image)] if request.preview else []
        stand_ins = np.empty(0, FOUND)
        guessed_among = images[:_GLANCED_IMAGES]
        if waiting:
            is_cold = 2 * len(waiting) > len(images)
            for stand_ins in self._template_search.stream(waiting, request, progress.span(0, 0.03)):
                if is_cold:
                    yield stand_ins
            promising = list(dict.fromkeys(stand_ins["image"].tolist()))
            unseen = set(waiting)
            indexed = [image for image in images if image not in unseen]
            images = list(dict.fromkeys([*indexed, *promising, *waiting]))
            guessed_among = images[: min(max(len(indexed), _GUESSING_IMAGES), _GLANCED_IMAGES)]

        hidden = request.hidden_arrays()
        sure = [
            example
            for example in (self._exemplar, *request.accepted)
            if all(boxes.iou(example.box, box) < 0.3 for box in request.hidden.get(example.image, ()))
        ]
        for example in sure:
            hidden[example.image] = np.vstack([hidden.get(example.image, np.empty((0, 4))), example.box])
        scanner = self._scanner(guessed_among, hidden, request, progress.span(0.03, 0.3))

        searched = set(images)
        own = as_found([example for example in sure if example.image in searched])
        own["score"] = scanner.score_of(_CERTAIN)
        may_stop_early = not waiting and len(images) > _LARGE_COLLECTION and self._network.sees_whole_images
        if may_stop_early:
            images = self._by_promise(scanner, images, progress.span(0.3, 0.6))
        photos = {image: self._photos[image] for image in images}
        batch = 2 if waiting else 6
        step = progress.span(0.6 if may_stop_early else 0.3, 1)
        for done, found in scan_collection(
            scanner, photos, hidden, request.top, request.least_score(scanner), step, batch
        ):
            if request.preview and done < min(_GUESSING_IMAGES, len(images)):
                continue  # too few to take the place of what is showing
            matches = joined(
                [own, found, stand_ins[np.isin(stand_ins["image"], images[done:])] if waiting else stand_ins], FOUND
            )
            yield matches[np.argsort(-matches["probability"], kind="stable")[: request.top]]
            is_full = may_stop_early and len(found) == request.top and done > _PATIENCE
            if is_full and not np.isin(found["image"], images[done - _PATIENCE : done]).any():
                return

    def _is_indexed(self, image: int) -> bool:
        return is_indexed(self._photos[image], self._network.zoom.whole(self._photos[image]))

    def _scanner(
        self, images: Sequence[int], hidden: Mapping[int, np.ndarray], request: SearchRequest, progress: Progress
    ) -> CombinedScanner:
        """Return the scanner for a request, which has learned from its own best matches in some of these images."""
        if request.refine and request.decisions in self._refined:
            return self._refined[request.decisions]
        accepted, rejected = request.accepted, request.rejected
        with serial_blas():
            self._network.prepare([self._exemplar, *accepted, *rejected], progress.span(0, 0.1))
            scanner = self._learner.scanner(accepted, rejected, np.empty(0, FOUND), progress)
            if request.refine or not self._angles_are_known:
                promising = self._by_promise(scanner, images, progress.span(0.1, 0.8))[:_GUESSING_IMAGES]
                photos, step = {image: self._photos[image] for image in promising}, progress.span(0.8, 0.8)
                found = _best_matches(scanner, photos, hidden, step)
                if not self._angles_are_known and self._adopt_angles(found, step):
                    scanner = self._learner.scanner(accepted, rejected, np.empty(0, FOUND), progress)
                    found = _best_matches(scanner, photos, hidden, step)
                for done in range(_GUESSING_PASSES if request.refine else 0):
                    found = _best_matches(scanner, photos, hidden, step) if done else found
                    guesses = choose_guesses(found, [self._exemplar, *accepted, *rejected])
                    scanner = self._learner.scanner(accepted, rejected, guesses, progress)
            sampled = self._network.sampled_photos
            scanner = scanner.standardised_on(sampled[:: math.ceil(len(sampled) / _BACKGROUND_IMAGES)])
        if request.refine:
            self._refined = {request.decisions: scanner}
        return scanner

    def _adopt_angles(self, found: np.ndarray, progress: Progress) -> bool:
        """Give the template every angle if some first matches show that the thing has no upright. Return whether so."""
        likely = found[found["probability"] >= _LIKELY]
        first_images = list(dict.fromkeys(likely["image"].tolist()))[:_ANGLE_TEST_IMAGES]
        places = likely[np.isin(likely["image"], first_images)]
        rotates = rotated_share(self._photos, self._exemplar, places, progress) >= LEAST_ROTATED_SHARE
        if rotates:
            self.filter = ExemplarFilter(HOG, self._photos, self._exemplar, self.filter.search_range, ANGLES)
            self._learner = CombinedLearner(self.filter, self._network)
        self._angles_are_known = True
        return rotates

    def _by_promise(self, scanner: CombinedScanner, images: Sequence[int], progress: Progress) -> list[int]:
        """Return the images in the order of how strongly the network's filter responds in them."""
        peaks: list[float] = []
        photos = [self._photos[image] for image in images]
        batches = [photos[first : first + 8] for first in range(0, len(photos), 8)]

        def peak_responses(batch: list[Photo]) -> list[float]:
            return [scanner.peak_response(photo) for photo in batch]

        for found in distributed_map(serialised_while_quick(peak_responses, 8), batches):
            peaks += found
            progress.report("Searching", len(peaks) / len(images))
        return [images[index] for index in np.argsort(np.negative(peaks), kind="stable")]


def _best_matches(
    scanner: CombinedScanner, photos: Mapping[int, Photo], hidden: Mapping[int, np.ndarray], progress: Progress
) -> np.ndarray:
    """Return the best matches in a few photographs, as FOUND."""
    *_, (_, found) = scan_collection(scanner, photos, hidden, _FIRST_MATCHES, -math.inf, progress, 4)
    return found
