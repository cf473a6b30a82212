"""The detector's network stage in the graph: `NetworkStage.detect`, with the ranker's inputs."""

import math
from typing import NamedTuple

import numpy as np

from gmmex_core.detector import network_stage
from gmmex_core.detector.network_stage import PLAIN_SCORE, POOLED, NetworkStage
from gmmex_core.features.colour import shrink_factor
from gmmex_core.features.pretrained.patch_maps import PATCHES, SMALLEST_PATCH, tiles_holding
from gmmex_core.features.pretrained.pooling import scaled
from gmmex_core.finding import box_head, combined_scanner, ranker_inputs
from gmmex_core.finding.candidates import Candidates
from gmmex_core.finding.combined_scanner import RIGHT, TIGHT, CombinedScanner
from gmmex_core.finding.network_examples import PATCHES_ACROSS, WHOLE_ZOOM
from gmmex_core.finding.patch_filter import POOLED_SHARE, unit_rows
from gmmex_core.finding.ranker_inputs import SUPPORT_IOU
from gmmex_core.io.onnx_detector.box_head import GraphResponses, gather_candidates, log_shapes
from gmmex_core.io.onnx_detector.geometry import best_ious, box_voting, nms_with_cover, padded
from gmmex_core.io.onnx_detector.patch_maps import GraphPatchMap, GraphTiles, all_tiles, box_means, tile_keys
from gmmex_core.io.onnx_detector.photo import mean_colours
from gmmex_core.io.tracing.control_flow import concatenated, either, in_chunks
from gmmex_core.io.tracing.symbol import Tensor, distinct, top_indices

_WHOLE_MAP = -1  # in place of a tile's key
_BOXES_AT_ONCE = 256


class GraphWindows(NamedTuple):
    """Detections of the earlier stages, best first."""

    boxes: Tensor
    scores: Tensor
    template_scores: Tensor

    def taken(self, rows: Tensor) -> "GraphWindows":
        return GraphWindows(*(column[rows] for column in self))


class GraphNetworkStage:
    """One category's network stage. It says which tiles it needs, and detects once every category has said so."""

    def __init__(self, stage: NetworkStage, photo: Tensor, earlier: GraphWindows) -> None:
        self._stage, self._photo = stage, photo
        count = np.maximum((earlier.scores >= PLAIN_SCORE).sum(), network_stage.FEWEST_WINDOWS)
        self._windows = earlier.taken(slice(count))
        rule, patch = stage.scanner.zoom, photo.size / math.sqrt(PATCHES)
        zoom = np.minimum(
            np.ceil(np.log2(PATCHES_ACROSS * patch / rule.size)), np.floor(np.log2(patch / SMALLEST_PATCH))
        )
        zoom = zoom.clip(0, rule.finest).astype(int)
        self._whole_zoom = np.where(zoom <= WHOLE_ZOOM, zoom, 0)

        # Tiny things are looked at in the tiles of the best windows, and the other windows on the whole map.
        places = tiles_holding(photo, zoom, self._windows.boxes)
        homes = tile_keys(zoom, places[:, 0], places[:, 1])
        promising = distinct(homes[self._windows.scores >= network_stage.PROMISING_SCORE]).shape[0]
        self._close = distinct(homes)[: np.maximum(promising, combined_scanner.FEWEST_LOOKS) * (zoom > WHOLE_ZOOM)]
        self._homes = np.where((homes[:, None] == self._close).any(axis=1), homes, _WHOLE_MAP)
        self.wanted_tiles = np.concatenate([self._close, all_tiles(self._whole_zoom)])

    def detect(self, tiles: GraphTiles) -> tuple[Tensor, Tensor]:
        """Return one box for each place, and its log-odds, best first."""
        photo, scanner, keys = self._photo, self._stage.scanner, np.concatenate([self._close, [_WHOLE_MAP]])
        colour_step = shrink_factor(scanner.zoom.size)
        small_copy = photo.small_copy(colour_step)

        def on_map(index: Tensor) -> Tensor:
            key = keys[index]
            stored = either(key == _WHOLE_MAP, lambda: tiles.whole(self._whole_zoom), lambda: tiles.tile(key))
            patch_map = GraphPatchMap(stored, either(key == _WHOLE_MAP, lambda: photo.box, lambda: tiles.region(key)))
            responses, windows = (
                GraphResponses(patch_map, scanner.model, photo.size),
                self._windows.taken(self._homes == key),
            )
            candidates = gather_candidates(scanner.head, responses, patch_map.in_patches(windows.boxes))
            boxes = patch_map.in_pixels(candidates.boxes)
            nearest, ious = best_ious(boxes, windows.boxes)
            colours = mean_colours(small_copy, boxes / colour_step)
            inputs = _ranker_inputs(
                scanner, responses, candidates, padded(windows.template_scores)[nearest], ious, colours
            )
            priors = scanner.ranker(inputs)
            correction = _correction(self._stage, responses, candidates, priors, padded(windows.scores)[nearest], ious)
            return np.hstack([boxes, priors + correction])

        table = concatenated(keys.shape[0], on_map)
        boxes, logits = table[:, :4], table[:, 4:]
        kept = nms_with_cover(boxes, logits.mean(axis=1), combined_scanner.NMS_IOU, combined_scanner.NMS_COVER)
        kept = kept[top_indices(logits[kept, RIGHT])]
        return box_voting(boxes, logits[:, TIGHT] / 2, kept)[0], logits[kept, RIGHT]


def _ranker_inputs(
    scanner: CombinedScanner,
    responses: GraphResponses,
    candidates: Candidates,
    window_scores: Tensor,
    window_ious: Tensor,
    colours: Tensor,
) -> Tensor:
    """Return the columns of `ranker_inputs`, in its order. A detector's scanner has no rejected boxes."""
    model, context = scanner.model, scanner.context
    boxes: Tensor = candidates.boxes
    outputs = candidates.head_outputs
    pooled = box_means(responses.patch_map.sums, scaled(boxes, POOLED_SHARE))
    directions = model.statistics.directions(pooled)
    likeness, to_accepted = directions @ model.mean, (directions @ model.accepted.T).max(axis=1)
    sure_response = model.sure_responses(pooled)
    inside, around = (box_means(responses.response_sums, scaled(boxes, share))[:, 0] for share in (POOLED_SHARE, 1.6))
    size, aspect = log_shapes(boxes)
    window_scores = np.where(window_ious >= SUPPORT_IOU, window_scores, 0)
    columns = [
        outputs[:, box_head.FIT_LOGIT] / 3,
        outputs[:, box_head.IOU_LOGIT],
        np.log(0.1 + np.abs(outputs[:, box_head.DELTAS]).sum(axis=1)),
        np.arcsinh(inside),
        np.arcsinh(inside - around),
        *_with_gaps(likeness, context.usual_likeness),
        *_with_gaps(to_accepted, context.best_likeness),
        unit_rows(pooled) @ model.plain_mean,
        np.sqrt((pooled**2).mean(axis=1)),
        candidates.is_window,
        window_ious,
        np.arcsinh(window_scores / 3),
        window_scores / (context.usual_window_score + 2),
        size,
        size - responses.usual_size,
        size - responses.usual_share,
        np.log1p(np.abs(size - responses.usual_size) / (model.size_spread + 0.15)),
        np.abs(aspect - model.usual.log_aspect),
        ((boxes[:, :2] < 0.2) | (boxes[:, 2:] > responses.patch_map.sides - 0.2)).any(axis=1),
        *_with_gaps(sure_response, context.best_response),
        _colour_distances(colours, context.guessed_colours),
        _colour_distances(colours, context.accepted_colours),
    ]
    shared = [model.size_spread, model.aspect_spread, context.usual_likeness, context.best_likeness]
    shared += [context.best_response, *context.summary]
    unused = ranker_inputs.INPUTS - len(columns) - 1 - len(shared)
    own = np.pad(np.column_stack(columns), [(0, 0), (0, unused)])
    return np.hstack([own, responses.with_usual_size(shared, boxes.shape[0])])


def _with_gaps(values: Tensor, reference: float) -> list[Tensor]:
    """Return values, and how far they are above a reference and above the best of them."""
    return [values, values - reference, values - values.max()]


def _colour_distances(colours: Tensor, examples: np.ndarray) -> Tensor:
    squares = (((colours[:, None] - examples) / ranker_inputs.COLOUR_SPREAD) ** 2).sum(axis=2)
    return -np.log((1 / (1 + squares)).mean(axis=1)) / 2


def _correction(
    stage: NetworkStage, responses: GraphResponses, candidates: Candidates, priors: Tensor, scores: Tensor, ious: Tensor
) -> Tensor:
    """Return what the category adds to the ranker's log-odds, given the score and the IoU of each one's window."""
    boxes, is_supported = candidates.boxes, ious >= SUPPORT_IOU
    scores = is_supported * (scores.clip(PLAIN_SCORE, network_stage.SURE_SCORE) - PLAIN_SCORE)
    scalars = [
        priors[:, RIGHT] / 3,
        priors[:, TIGHT] - priors[:, RIGHT],
        is_supported,
        2 * scores,
        scores * candidates.is_window,
        candidates.is_window,
        (log_shapes(boxes)[0] - responses.usual_size) ** 2 / 2,
        candidates.head_outputs[:, box_head.IOU_LOGIT],
    ]

    def from_pooled(rows: slice) -> Tensor:
        own = boxes[rows, None, None]
        corners, sides = own[..., [0, 1, 0, 1]], own[..., [2, 3, 2, 3]] - own[..., [0, 1, 0, 1]]
        regions = corners + sides * np.stack([network_stage.REGIONS, network_stage.MIRRORED_REGIONS])
        means = box_means(responses.patch_map.sums, regions).mean(axis=1)
        return unit_rows(means - stage.scanner.model.statistics.mean).reshape(-1, POOLED) @ stage.weights[:, :POOLED].T

    bias, scalar_weights = stage.weights[:, POOLED], stage.weights[:, POOLED + 1 :].T
    return in_chunks(boxes.shape[0], _BOXES_AT_ONCE, from_pooled) + bias + np.column_stack(scalars) @ scalar_weights
