"""Find's candidates on one patch map, in the graph: `ResponseMap`, `seed_boxes` and `gather_candidates`."""

import numpy as np

from gmmex_core.features.pretrained.pooling import scaled
from gmmex_core.features.pretrained.projection import CHANNELS
from gmmex_core.finding import box_head, candidates, seed_boxes
from gmmex_core.finding.box_head import GRID_INPUTS, LINES, PLANES, SIDE
from gmmex_core.finding.candidates import Candidates
from gmmex_core.finding.network_examples import NetworkModel
from gmmex_core.finding.patch_filter import TARGETS, likeness_filters
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.io.onnx_detector.geometry import grid_points, neighbours, nms
from gmmex_core.io.onnx_detector.patch_maps import GraphPatchMap, box_means, box_sums, integral_image
from gmmex_core.io.tracing.control_flow import concatenated, in_chunks, repeat
from gmmex_core.io.tracing.symbol import Tensor, arange, symbol

_BOXES_AT_ONCE = 256


class GraphResponses:
    """One patch map with a filter's responses to it, ready to describe boxes. Boxes are in its patches."""

    def __init__(self, patch_map: GraphPatchMap, model: NetworkModel, image_size: Tensor) -> None:
        self.patch_map, self.usual = patch_map, model.usual
        log_patch = np.log(patch_map.steps).mean()
        self.usual_size = model.usual.log_size - log_patch
        self.usual_share = model.usual.log_share + np.log(image_size) - log_patch
        vectors = patch_map.vectors
        responses = vectors @ model.patch_filter.weights - model.patch_filter.offsets
        across, down = _unlikeness(vectors.transpose(1, 0, 2)).T, _unlikeness(vectors)
        ones = np.broadcast_to(symbol(1.0), down.shape)
        self._planes = np.concatenate([responses, np.stack([across, down, ones], axis=2)], axis=2)
        self.response_sums = integral_image(responses[..., :1])

    def head_inputs(self, boxes: Tensor) -> Tensor:
        """Return what the box head sees of each box."""
        patch_map, count = self.patch_map, boxes.shape[0]
        rows, columns, _ = patch_map.vectors.shape
        middles = likeness_filters(box_means(patch_map.sums, scaled(boxes, box_head.MIDDLE)))
        likeness = (middles @ patch_map.vectors.reshape(-1, CHANNELS).T).reshape(count, rows, columns)
        across, down = _cell_weights(boxes[:, 0], boxes[:, 2], columns), _cell_weights(boxes[:, 1], boxes[:, 3], rows)
        lines = (down @ self._planes.reshape(rows, -1)).reshape(count, SIDE, columns, PLANES - 1)
        cells = across[:, None] @ np.concatenate([lines, (down @ likeness)[..., None]], axis=3)
        inside = cells[:, 2:-2, 2:-2, 0]
        scale = np.sqrt((inside**2).mean(axis=(1, 2))) + 0.5
        cells = cells / np.where(np.arange(PLANES) < TARGETS, scale[:, None, None, None], 1)
        size, aspect = log_shapes(boxes)
        own = [np.log(scale), np.arcsinh(inside.mean(axis=(1, 2))), size, aspect]
        own += [size - self.usual_size, size - self.usual_share, aspect - self.usual.log_aspect]
        shared = self.with_usual_size([abs(self.usual.log_aspect), *self.usual.profile], count)
        return np.column_stack([cells.reshape(count, GRID_INPUTS), *own, shared])

    def with_usual_size(self, values: list[float], count: Tensor) -> Tensor:
        """Return `count` equal rows: the logarithm of the examples' size in patches, and then some values."""
        return np.broadcast_to(np.concatenate([self.usual_size[None], values]), (count, 1 + len(values)))


def log_shapes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logarithms of each box's size, and of its width over its height."""
    sides = np.log(boxes[:, 2:] - boxes[:, :2])
    return sides.mean(axis=1), sides[:, 0] - sides[:, 1]


def gather_candidates(head: Perceptron, responses: GraphResponses, windows: Tensor) -> Candidates:
    """Return the windows, and the boxes that the head makes from those and from the response's peaks."""

    def judge(boxes: Tensor) -> Tensor:
        return in_chunks(boxes.shape[0], _BOXES_AT_ONCE, lambda rows: head(responses.head_inputs(boxes[rows])))

    def step(_: Tensor, boxes: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
        moved = _moved(boxes, outputs, responses.patch_map.sides)
        moved = moved[nms(moved, outputs[:, box_head.IOU_LOGIT], candidates.SAME_BOX_IOU)]
        return moved, judge(moved)

    first_boxes = np.concatenate([windows, _seed_boxes(responses)])
    first_outputs, count = judge(first_boxes), windows.shape[0]
    boxes, outputs = repeat(candidates.STEPS, step, first_boxes, first_outputs)
    boxes, outputs = np.concatenate([windows, boxes]), np.concatenate([first_outputs[:count], outputs])
    return Candidates(boxes, outputs, arange(boxes.shape[0]) < count)


def _unlikeness(vectors: Tensor) -> Tensor:
    """Return the sum of each patch's cosine distances from those above and below. The last row meets itself twice."""
    distances = 1 - np.vecdot(vectors, np.concatenate([vectors[1:], vectors[-1:]])) / CHANNELS
    above = np.pad(distances[:-1], [(1, 0), (0, 0)])
    return distances + above + np.pad(distances[-1:], [(distances.shape[0] - 1, 0), (0, 0)])


def _cell_weights(low: Tensor, high: Tensor, count: Tensor) -> Tensor:
    """Return the weights (boxes, SIDE, count) with which the grid's cells along one axis average a line of patches."""
    lines = low[:, None, None] + (high - low)[:, None, None] * LINES[:, None]
    middles, lengths = (lines[:, 1:] + lines[:, :-1]) / 2, np.maximum(lines[:, 1:] - lines[:, :-1], 1)
    edges = arange(count).astype(float)
    return (np.minimum(edges + 1, middles + lengths / 2) - np.maximum(edges, middles - lengths / 2)).clip(0) / lengths


def _moved(boxes: Tensor, outputs: Tensor, limits: Tensor) -> Tensor:
    """Apply the head's deltas to boxes on a map with these columns and rows."""
    deltas = (outputs[:, box_head.DELTAS] * box_head.DELTA_SCALE).clip(
        -candidates.LARGEST_DELTA, candidates.LARGEST_DELTA
    )
    sides = boxes[:, 2:] - boxes[:, :2]
    centres = (boxes[:, :2] + (0.5 + deltas[:, :2]) * sides).clip(0, limits)
    halves = np.maximum(sides * np.exp(deltas[:, 2:]) / 2, candidates.SMALLEST_SIDE)
    return np.hstack([np.maximum(centres - halves, 0), np.minimum(centres + halves, limits)])


def _seed_boxes(responses: GraphResponses) -> Tensor:
    """Return boxes where the response stands out from its surround, best first."""
    sums, limits = responses.response_sums, responses.patch_map.sides.astype(float)
    usual = np.exp(responses.usual_size + np.array([0.5, -0.5]) * responses.usual.log_aspect)
    first_step, last_step = seed_boxes.STEPS

    def peaks_of_one_size(index: Tensor) -> Tensor:
        """Return rows of a box, its merit, and whether it is of about the examples' size."""
        step = first_step + index
        sides = usual * seed_boxes.SIZE_STEP**step
        is_skipped = ((sides.prod(0) < 1.2) & (step < 0)) | ((sides.prod(0) > limits.prod(0)) & (step > first_step))
        sides = np.minimum(sides, limits)
        gaps = np.ceil((limits - sides) / np.maximum(sides / 4, 1))
        corners = grid_points(arange(gaps[0] + 1), arange(gaps[1] + 1)) * (limits - sides) / np.maximum(gaps, 1)
        boxes = np.concatenate([corners, corners + sides], axis=2)
        margins = np.maximum(sides * (seed_boxes.SURROUND - 1) / 2, 1)
        inside, outer = (box_sums(sums, part)[..., 0] for part in (boxes, boxes + np.concatenate([-margins, margins])))
        area, outer_area = sides.prod(0), (sides + 2 * margins).prod(0)
        contrasts = inside / area - seed_boxes.SURROUND_WEIGHT * (outer - inside) / (outer_area - area)
        is_peak = (contrasts > 0) & (contrasts >= np.stack(neighbours(contrasts)).max(axis=0)) & ~is_skipped
        merits = contrasts.reshape(-1) * seed_boxes.SIZE_STEP ** (np.minimum(step, 1) / 2)
        table = np.column_stack([boxes.reshape(-1, 4), merits, np.broadcast_to(abs(step) <= 2, merits.shape)])
        return table[is_peak.reshape(-1)]

    whole = symbol([0, 0, limits[0], limits[1], sums[0, -1, -1] / limits.prod(0), 0])
    table = np.concatenate([whole[None], concatenated(last_step - first_step + 1, peaks_of_one_size)])
    table = table[nms(table[:, :4], table[:, 4], seed_boxes.NMS_IOU, seed_boxes.MOST)]
    is_plain = (table[:, 4] > seed_boxes.PLAIN_RESPONSE * (1 - seed_boxes.SURROUND_WEIGHT)) & (table[:, 5] > 0)
    return table[(arange(table.shape[0]) < seed_boxes.FEWEST) | is_plain, :4]
