"""The stages in their order, for every category of a set: what `ModelSet.detect` does, in the graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gmmex_core.detector.box_regression import apply_deltas
from gmmex_core.detector.competition import SAME_OBJECT_IOU, Competitor
from gmmex_core.detector.detector import (
    DEFAULT_TOP,
    MIN_PROBABILITY,
    NMS_COVER,
    NMS_IOU,
    PART_DETAIL,
    PART_LEVELS,
    Detector,
)
from gmmex_core.io.onnx_detector.candidates import propose
from gmmex_core.io.onnx_detector.geometry import best_ious, box_voting, nms, nms_with_cover, padded
from gmmex_core.io.onnx_detector.keypoints import place_keypoints
from gmmex_core.io.onnx_detector.network_stage import GraphNetworkStage, GraphWindows
from gmmex_core.io.onnx_detector.patch_maps import GraphNetwork, GraphPatchMap, GraphTiles, all_tiles
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.onnx_detector.pyramid import GraphPyramid
from gmmex_core.io.onnx_detector.rescoring import rescore
from gmmex_core.io.tracing.symbol import Tensor, symbol, top_indices
from gmmex_core.keypoints.locator import KeypointLocator


class ExportedCategory(NamedTuple):
    """What the graph holds of one category's model."""

    name: str
    detector: Detector
    locator: KeypointLocator | None

    @property
    def keypoint_names(self) -> tuple[str, ...]:
        return self.locator.names if self.locator else ()


class Detections(NamedTuple):
    """The graph's outputs, by their names. Each has a row for each detection, best first."""

    boxes: Tensor
    scores: Tensor
    categories: Tensor
    keypoints: Tensor


def detect(categories: Sequence[ExportedCategory], image: Tensor, min_scores: Tensor) -> Detections:
    """Return the detections that reach each category's least score. All share one pyramid and one set of tiles."""
    photo, detectors = GraphPhoto(image), [category.detector for category in categories]
    depths = [_depth(detector, photo) for detector in detectors]
    pyramid = GraphPyramid(photo, np.stack(depths).min())
    windows = [_on_hog(detector, photo, pyramid, depth) for detector, depth in zip(detectors, depths, strict=True)]
    stages = [
        GraphNetworkStage(detector.network_stage, photo, own) if detector.network_stage else None
        for detector, own in zip(detectors, windows, strict=True)
    ]
    wanted = [stage.wanted_tiles for stage in stages if stage]
    wanted += [all_tiles(symbol(0)) for category in categories if category.locator]
    if wanted:
        network = GraphNetwork()
        tiles = GraphTiles(network, photo, wanted)
        whole = GraphPatchMap(tiles.whole(symbol(0)), photo.box)

    competitors = []
    for detector, stage, own in zip(detectors, stages, windows, strict=True):
        boxes, logits = stage.detect(tiles) if stage else (own.boxes, own.scores)
        scores = detector.calibration.probabilities(logits)
        count = _usual_top(scores)
        competitors.append(Competitor(detector.rivalry, detector.threshold, boxes[:count], scores[:count]))

    most_keypoints, found = max(len(category.keypoint_names) for category in categories), []
    for index, (category, competitor) in enumerate(zip(categories, competitors, strict=True)):
        rows = np.flatnonzero(~_beaten(index, competitors) & (competitor.probabilities >= min_scores[index]))
        boxes, scores, count = competitor.boxes[rows], competitor.probabilities[rows], rows.shape[0]
        keypoints = np.broadcast_to(symbol(0.0), (count, most_keypoints - len(category.keypoint_names), 3))
        if category.locator:
            placed = place_keypoints(category.locator, network, photo, whole, boxes, scores)
            keypoints = np.concatenate([placed, keypoints], axis=1)
        found.append(Detections(boxes, scores, np.broadcast_to(symbol(index), (count,)), keypoints))

    joined = Detections(*map(np.concatenate, zip(*found, strict=True)))
    rows = top_indices(joined.scores, _usual_top(joined.scores))
    return Detections(*(column[rows] for column in joined))


def _depth(detector: Detector, photo: Tensor) -> Tensor:
    """Return the finest scale index that a detector needs, for its templates and its parts."""
    finest = detector.candidate_generator.scale_indices(photo).min()
    if detector.rescorer is None:
        return finest
    return np.maximum(detector.candidate_generator.scale_indices(photo, PART_DETAIL).min(), finest - PART_LEVELS)


def _on_hog(detector: Detector, photo: Tensor, pyramid: GraphPyramid, depth: Tensor) -> GraphWindows:
    """Return the detections after the last stage of `detections_by_stage`."""
    candidates = propose(detector.candidate_generator, photo, pyramid)
    if detector.rescorer is None:
        windows = GraphWindows(candidates["box"], candidates["logit"], candidates["score"])
        return windows.taken(nms_with_cover(windows.boxes, windows.scores, NMS_IOU, NMS_COVER))
    scores, deltas = rescore(detector.rescorer, photo, pyramid, depth, candidates)
    boxes = apply_deltas(candidates["box"], deltas, photo)
    kept = nms_with_cover(boxes, scores, NMS_IOU, NMS_COVER)
    voted = GraphWindows(*box_voting(boxes, scores, kept), candidates["score"][kept])
    return voted.taken(nms(voted.boxes, voted.scores, 0.5))  # votes can bring two boxes together


def _usual_top(scores: Tensor) -> Tensor:
    return np.maximum((scores >= MIN_PROBABILITY).sum(), DEFAULT_TOP)


def _beaten(index: int, competitors: Sequence[Competitor]) -> Tensor:
    """Return which of one category's detections lose their object to a rival's. The earlier category wins a tie."""
    own = competitors[index]
    is_beaten = np.broadcast_to(symbol(False), own.probabilities.shape)
    for other_index, other in enumerate(competitors):
        if other_index != index and own.rivalry.competes_with(other.rivalry):
            nearest, ious = best_ious(own.boxes, other.boxes)
            loses = np.less_equal if other_index < index else np.less
            is_beaten |= (ious >= SAME_OBJECT_IOU) & loses(own.margins, padded(other.margins)[nearest])
    return is_beaten
