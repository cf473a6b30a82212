"""A detector's last stage, on the pretrained network's features.

Its candidates are the earlier stages' detections and the boxes that Find's filter and box head give. Find's ranker
judges each without knowing the category. A linear model of the category's own then corrects that judgement, from the
features pooled in and round the box and from the earlier stages' score. With few labels the correction stays small.
"""

from dataclasses import dataclass

import numpy as np

from gmmex_core.arrays import Arrays, checked, joined
from gmmex_core.detector.candidates import CANDIDATE
from gmmex_core.detector.stage_detections import StageDetections
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.pooling import box_means, integral_image
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.finding.box_head import ResponseMap
from gmmex_core.finding.combined_scanner import RIGHT, CombinedScanner, best_of_each_place
from gmmex_core.finding.examples import FOUND
from gmmex_core.finding.patch_filter import unit_rows
from gmmex_core.finding.scanner_arrays import read_scanner, scanner_arrays
from gmmex_core.geometry.boxes import Box

# The regions that are pooled, as (x0, y0, x1, y1) in shares of the box. Each is averaged with its mirror image.
# They are the middle, the inner top, bottom and side, and the outer top, bottom and side.
REGIONS = np.array(
    [
        (0.2, 0.2, 0.8, 0.8),
        (0.1, 0, 0.9, 0.25),
        (0.1, 0.75, 0.9, 1),
        (0, 0.1, 0.25, 0.9),
        (0.1, -0.25, 0.9, 0),
        (0.1, 1, 0.9, 1.25),
        (-0.25, 0.1, 0, 0.9),
    ]
)
MIRRORED_REGIONS = np.column_stack([1 - REGIONS[:, 2], REGIONS[:, 1], 1 - REGIONS[:, 0], REGIONS[:, 3]])
POOLED = len(REGIONS) * CHANNELS
SCALARS = 9
FEWEST_WINDOWS = 12  # of the earlier detections, that are candidates however they score
PLAIN_SCORE, PROMISING_SCORE = -1.0, -0.7  # of the second stage's SVM, whose negatives lie below −1
SURE_SCORE = 1.5


@dataclass(frozen=True)
class NetworkCandidates:
    """One image's candidates for the network stage."""

    boxes: np.ndarray
    records: np.ndarray  # of CANDIDATE: the earlier detection that supports each, or one whose filter is -1
    priors: np.ndarray  # (candidates, 2): the ranker's log-odds
    features: np.ndarray  # float16 (candidates, POOLED + SCALARS)

    def __getitem__(self, rows: np.ndarray) -> "NetworkCandidates":
        return NetworkCandidates(self.boxes[rows], self.records[rows], self.priors[rows], self.features[rows])

    @classmethod
    def joined(cls, pieces: "list[NetworkCandidates]") -> "NetworkCandidates":
        boxes, priors, features = (
            np.concatenate([getattr(piece, name) for piece in pieces]) for name in ("boxes", "priors", "features")
        )
        return cls(boxes, joined([piece.records for piece in pieces], CANDIDATE), priors, features)

    def logits(self, weights: np.ndarray) -> np.ndarray:
        """Return the log-odds (candidates, 2) of being right and tight, once the priors are corrected."""
        return (self.priors + self.features.astype(np.float32) @ weights.T).astype(float)

    def detections(self, logits: np.ndarray) -> StageDetections:
        """Return one detection for each place."""
        kept, boxes = best_of_each_place(self.boxes, logits)
        return StageDetections(boxes, logits[kept, RIGHT], self.records[kept])


def network_candidates(scanner: CombinedScanner, photo: Photo, earlier: StageDetections) -> NetworkCandidates:
    """Gather and describe an image's candidates, given its detections by the earlier stages."""
    count = min(len(earlier.scores), max(FEWEST_WINDOWS, int(np.sum(earlier.scores >= PLAIN_SCORE))))
    windows = np.zeros(count, FOUND)
    windows["image"] = np.arange(count)  # which tells each candidate's window afterwards
    windows["box"], windows["score"] = earlier.boxes[:count], earlier.candidates["score"][:count]
    windows["probability"] = earlier.scores[:count] >= PROMISING_SCORE
    pieces = []
    for responses, candidates, found, inputs in scanner.candidates_by_map(photo, windows):
        is_supported = ~np.isnan(found["window"][:, 0])
        records, scores = np.zeros(len(found), CANDIDATE), np.zeros(len(found))
        records["filter"] = -1
        records[is_supported] = earlier.candidates[found["image"][is_supported]]
        scores[is_supported] = (
            np.clip(earlier.scores[found["image"][is_supported]], PLAIN_SCORE, SURE_SCORE) - PLAIN_SCORE
        )
        priors = scanner.ranker(inputs)
        scalars = [
            np.ones(len(found)),
            priors[:, RIGHT] / 3,
            np.diff(priors)[:, 0],
            is_supported,
            2 * scores,
            scores * candidates.is_window,
            candidates.is_window,
            (np.log(candidates.boxes[:, 2:] - candidates.boxes[:, :2]).mean(axis=1) - responses.usual_log_sizes[0]) ** 2
            / 2,
            candidates.head_outputs[:, -1],
        ]
        features = np.column_stack([_pooled(responses, candidates.boxes, scanner.model.statistics.mean), *scalars])
        pieces.append(NetworkCandidates(found["box"], records, priors, features.astype(np.float16)))
    return NetworkCandidates.joined(pieces)


def _pooled(responses: ResponseMap, boxes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return a unit vector for each of `REGIONS` of each box: (boxes, POOLED)."""
    corners, sides = np.tile(boxes[:, None, :2], 2), np.tile(boxes[:, None, 2:] - boxes[:, None, :2], 2)
    left, right = (
        box_means(responses.feature_sums, (corners + sides * regions).reshape(-1, 4))
        for regions in (REGIONS, MIRRORED_REGIONS)
    )
    return unit_rows((left + right) / 2 - mean).reshape(len(boxes), POOLED)


@dataclass(frozen=True, eq=False)
class NetworkStage:
    """Find's scanner for a category's labels, and the correction of its log-odds."""

    scanner: CombinedScanner
    weights: np.ndarray  # float32 (2, POOLED + SCALARS)

    @classmethod
    def read(cls, arrays: Arrays) -> "NetworkStage":
        """Make it from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
        return cls(
            read_scanner(arrays), checked(arrays, "correction", (2, POOLED + SCALARS), -1e3, 1e3).astype(np.float32)
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """Return it as the arrays of a model file."""
        return scanner_arrays(self.scanner) | {"correction": self.weights}

    def detect(self, photo: Photo, earlier: StageDetections) -> StageDetections:
        """Return an image's detections, with log-odds as their scores."""
        candidates = network_candidates(self.scanner, photo, earlier)
        return candidates.detections(candidates.logits(self.weights))

    def responses_in(self, photo: Photo, region: Box, width: int, height: int) -> np.ndarray:
        """Return the filter's response on a grid (height, width) over a region, in background standard deviations."""
        patch_map = self.scanner.zoom.map_round(photo, region)
        sums = integral_image(self.scanner.model.patch_filter.responses(patch_map))
        x, y = np.meshgrid(np.linspace(region[0], region[2], width), np.linspace(region[1], region[3], height))
        points = patch_map.in_patches(np.stack([x, y, x, y], axis=-1).reshape(-1, 4))
        return box_means(sums, points)[:, 0].reshape(height, width)
