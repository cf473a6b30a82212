"""Searching a photograph with the template, the network and colour together, as the ranker weighs them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from gmmex_core.arrays import joined
from gmmex_core.features.colour import colours_in
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.patch_maps import PatchMap, tile_maps, tiles_holding, whole_map
from gmmex_core.finding.box_head import ResponseMap
from gmmex_core.finding.candidates import Candidates, gather_candidates, judge_boxes
from gmmex_core.finding.examples import FOUND
from gmmex_core.finding.network_examples import WHOLE_ZOOM, NetworkModel, ZoomRule
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.finding.ranker_inputs import SUPPORT_IOU, SearchContext, ranker_inputs, resembles_rejected
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.finding.template_scanner import MIN_SCORE, TemplateScanner
from gmmex_core.geometry.iou import best_ious, box_sizes
from gmmex_core.geometry.nms import box_voting, nms

# The ranker's outputs, as log-odds: that a box has an IoU of 0.5 with an object, and that it fits one tightly.
RIGHT, TIGHT = 0, 1

_WINDOW_FLOOR, _PLAIN_WINDOW = 2.0, 3.5  # standard deviations
_FEWEST_WINDOWS = 5  # that are candidates in an image, if they reach the floor
FEWEST_LOOKS = 4  # tiles of an image that are looked at closely
_WORTH_A_LOOK = 0.05  # the probability from which a window always gets its tile looked at
NMS_IOU, NMS_COVER = 0.35, 0.8
_LOOK_ALIKE_PENALTY = 1.5  # in log-odds. The ranker alone is too lenient where two kinds differ only in colour
_RANDOM_BOXES = 24  # in each image that the background's scores are measured on


@dataclass(frozen=True, eq=False)
class CombinedScanner:
    """A match's score is the ranker's log-odds, in standard deviations of those of random boxes."""

    template: TemplateScanner | None
    model: NetworkModel
    zoom: ZoomRule
    context: SearchContext
    search_range: SearchRange
    head: Perceptron
    ranker: Callable[[np.ndarray], np.ndarray]
    background: tuple[float, float] = (-8.0, 1.5)  # the mean and the standard deviation of random boxes' log-odds

    def standardised_on(self, photos: Sequence[Photo]) -> "CombinedScanner":
        """Return the scanner with its background measured on random boxes of these photographs."""
        random, logits = np.random.default_rng(0), []
        for photo in photos:
            responses = self._responses(photo, whole_map(photo, self.zoom.whole(photo)))
            whole = np.array([responses.columns, responses.rows])
            sides = np.minimum(responses.usual_sides * 2 ** random.uniform(-1.5, 0.5, (_RANDOM_BOXES, 1)), whole)
            corners = random.random((_RANDOM_BOXES, 2)) * (whole - sides)
            candidates = judge_boxes(self.head, responses, np.hstack([corners, corners + sides]))
            logits += self.ranker(self._describe(photo, responses, candidates, np.empty(0, FOUND))[1])[
                :, RIGHT
            ].tolist()
        return replace(self, background=(float(np.mean(logits)), max(float(np.std(logits)), 0.5)))

    def score_of(self, logits: np.ndarray | float) -> np.ndarray:
        """Convert log-odds to scores."""
        return np.subtract(logits, self.background[0]) / self.background[1]

    def score_at(self, probability: float) -> float:
        """Return the score of a match with this probability."""
        return float(self.score_of(logit(probability)))

    def peak_response(self, photo: Photo) -> float:
        """Return the mean of the filter's few highest responses in a photograph, which is quick to find."""
        return self.model.patch_filter.peak_response(whole_map(photo, self.zoom.whole(photo)))

    def search(self, photo: Photo, top: int, min_score: float = MIN_SCORE) -> np.ndarray:
        """Return a photograph's best matches as FOUND, best first, with image 0."""
        matches = self.choose(*self.candidates(photo))
        return matches[matches["score"] >= min_score][:top]

    def candidates(self, photo: Photo) -> tuple[np.ndarray, np.ndarray]:
        """Return a photograph's candidates as FOUND with no scores, and the ranker's inputs for each."""
        windows = self.template.search(photo, 1 << 20, _WINDOW_FLOOR) if self.template else np.empty(0, FOUND)
        windows = windows[: max(_FEWEST_WINDOWS, np.count_nonzero(windows["score"] >= _PLAIN_WINDOW))]
        windows["box"] = photo.clip(windows["box"])
        _, _, found, inputs = zip(*self.candidates_by_map(photo, windows), strict=True)
        return joined(found, FOUND), np.concatenate(inputs)

    def candidates_by_map(
        self, photo: Photo, windows: np.ndarray
    ) -> Iterator[tuple[ResponseMap, Candidates, np.ndarray, np.ndarray]]:
        """Yield each map that is searched, its candidates, those as FOUND, and the ranker's inputs for them.

        `windows` are FOUND, best first. A candidate that one of them supports takes its other fields from that one.
        """
        for patch_map, own in self._maps(photo, windows):
            responses = self._responses(photo, patch_map)
            candidates = gather_candidates(self.head, responses, patch_map.in_patches(own["box"]))
            yield responses, candidates, *self._describe(photo, responses, candidates, own)

    def choose(self, found: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Score candidates, and return one match for each place, best first."""
        sizes, limits = box_sizes(found["box"]), self.search_range
        in_range = (sizes >= 0.9 * (limits.min_size or 0)) & (sizes <= 1.1 * (limits.max_size or math.inf))
        found, logits = found[in_range], np.clip(self.ranker(inputs[in_range]).astype(float), -30, 10)
        logits[resembles_rejected(inputs[in_range], self.context), RIGHT] -= _LOOK_ALIKE_PENALTY
        kept, boxes = best_of_each_place(found["box"], logits)
        matches = found[kept]
        matches["box"] = boxes
        matches["score"], matches["probability"] = self.score_of(logits[kept, RIGHT]), expit(logits[kept, RIGHT])
        return matches

    def _maps(self, photo: Photo, windows: np.ndarray) -> Iterator[tuple[PatchMap, np.ndarray]]:
        """Yield each patch map to search, with its windows. For tiny things, the best windows say where to look."""
        if (zoom := self.zoom(photo)) > WHOLE_ZOOM and len(windows):
            homes = tiles_holding(photo, zoom, windows["box"])
            tiles = list(dict.fromkeys(map(tuple, homes.tolist())))
            needed = len(set(map(tuple, homes[windows["probability"] >= _WORTH_A_LOOK].tolist())))
            tiles = tiles[: max(needed, FEWEST_LOOKS)]
            unseen = np.ones(len(windows), bool)
            for tile, patch_map in zip(tiles, tile_maps(photo, zoom, tiles), strict=True):
                yield patch_map, windows[here := (homes == tile).all(axis=1)]
                unseen &= ~here
            windows = windows[unseen]
        yield whole_map(photo, self.zoom.whole(photo)), windows

    def _responses(self, photo: Photo, patch_map: PatchMap) -> ResponseMap:
        return ResponseMap(patch_map, self.model.patch_filter, self.model.usual, photo.size)

    def _describe(
        self, photo: Photo, responses: ResponseMap, candidates: Candidates, windows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        boxes = responses.patch_map.in_pixels(candidates.boxes)
        which, ious = best_ious(boxes, windows["box"])
        found = windows[which] if len(windows) else np.zeros(len(boxes), FOUND)
        colours = colours_in(photo, boxes, self.zoom.size)
        inputs = ranker_inputs(responses, self.model, self.context, candidates, found["score"], ious, colours)
        found["window"], found["box"] = found["box"], boxes
        alone = ious < SUPPORT_IOU
        found["window"][alone], found["mirrored"][alone], found["angle"][alone] = np.nan, False, 0
        found["window_score"] = np.where(alone, 0, found["score"])
        return found, inputs


def best_of_each_place(boxes: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices that survive suppression, likeliest first, and their boxes after a vote by tightness."""
    boxes = np.ascontiguousarray(boxes)
    kept = nms(boxes, logits.mean(axis=1), len(boxes), NMS_IOU, NMS_COVER)
    kept = kept[np.argsort(-logits[kept, RIGHT], kind="stable")]
    return kept, box_voting(boxes, np.ascontiguousarray(logits[:, TIGHT]) / 2, kept)[0]
