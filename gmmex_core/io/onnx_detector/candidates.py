"""The detector's first stage in the graph: `CandidateGenerator.propose`, on the whole image as one tile."""

import math
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from gmmex_core.detector import candidates
from gmmex_core.detector.candidates import MAX_CANDIDATES, OCTAVES, CandidateGenerator, window_prior
from gmmex_core.features.pyramid import MARGIN
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.io.onnx_detector.geometry import neighbours, nms, nms_of_each
from gmmex_core.io.onnx_detector.pyramid import GraphPyramid, correlate
from gmmex_core.io.tracing.control_flow import concatenated, repeat_while
from gmmex_core.io.tracing.symbol import Tensor, arange, symbol, top_indices
from gmmex_core.scan.filters import Filters

Candidates: TypeAlias = Tensor  # a dictionary of the "box", "score", "prior" and "logit" of CANDIDATE

_BOX, _SCORE, _PRIOR, _LOGIT = slice(4), 4, 5, 6  # the columns of a table of hits
_TEMPLATES_AT_ONCE = 8
_PEAKS_PER_HIT = 4  # that are taken from each level, since suppression drops some


def propose(generator: CandidateGenerator, photo: Tensor, pyramid: GraphPyramid) -> Candidates:
    """Return the candidates, best first. An image full of objects is scanned again for more."""
    finest = generator.scale_indices(photo)

    def scan(count: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        per_template = np.maximum(np.ceil(2 * count / len(generator.templates)), candidates.MIN_HITS).astype(int)
        tables = []
        for indices, filters in generator.templates.groups:
            priors = _prior(generator, photo, pyramid.cell_sizes * math.sqrt(filters.extents[0].prod()))
            for first in range(0, len(indices), _TEMPLATES_AT_ONCE):
                some = np.arange(len(indices))[first : first + _TEMPLATES_AT_ONCE]
                own = np.take(indices, some)
                tables.append(_hits(pyramid, filters[some], finest[own], priors, generator.sigmoids[own], per_template))
        hits = np.concatenate(tables)
        hits = np.hstack([photo.clip(hits[:, _BOX]), hits[:, _SCORE:]])
        hits = hits[box_sizes(hits[:, _BOX]) > 0]
        chosen = hits[nms(hits[:, _BOX], hits[:, _LOGIT], candidates.CANDIDATE_NMS_IOU, count)]
        is_full = candidates.CANDIDATES_PER_OBJECT * expit(chosen[:, _LOGIT]).sum() > count
        return np.minimum(3 * count, MAX_CANDIDATES), is_full & (count < MAX_CANDIDATES), chosen

    usual_count = np.rint(generator.count * np.maximum((photo.size / generator.image_size) ** 2, 1))
    first_count = np.minimum(usual_count, MAX_CANDIDATES).astype(int)
    _, _, table = repeat_while(lambda count, again, chosen: again, scan, first_count, True, np.empty((0, _LOGIT + 1)))
    return {"box": table[:, _BOX], "score": table[:, _SCORE], "prior": table[:, _PRIOR], "logit": table[:, _LOGIT]}


def _prior(generator: CandidateGenerator, photo: Tensor, sizes: Tensor) -> Tensor:
    """Return what is added to the score of windows of these sizes: the higher prior, for more scene or more pixels."""
    scene = np.minimum(photo.size, candidates.MAX_SCENE_SIZE * generator.image_size)
    priors = [
        np.interp(np.log2(sizes * scale), OCTAVES, generator.size_prior) + window_prior(sizes / whole)
        for scale, whole in ((1, scene), (generator.image_size / photo.size, photo.size))
    ]
    return np.maximum(*priors)


def _hits(
    pyramid: GraphPyramid, filters: Filters, finest: Tensor, priors: Tensor, sigmoids: np.ndarray, top: Tensor
) -> Tensor:
    """Return the table of each filter's `top` hits. `finest` and `sigmoids` are by filter, and `priors` by level."""

    def on_level(level: Tensor) -> Tensor:
        boxes, scores = _peaks(pyramid, level, filters, _PEAKS_PER_HIT * top)
        scores = np.where(pyramid.scale_indices[level] >= finest[:, None], scores + priors[level], -np.inf)
        columns = scores, np.broadcast_to(priors[level], scores.shape), sigmoids[:, :1] * scores + sigmoids[:, 1:]
        return np.concatenate([boxes, np.stack(columns, axis=2)], axis=2).transpose(1, 0, 2)

    peaks = concatenated((pyramid.scale_indices >= finest.min()).sum(), on_level).transpose(1, 0, 2)
    owners, kept = nms_of_each(peaks[..., _BOX], peaks[..., _SCORE], top, candidates.HIT_NMS_IOU)
    return peaks.reshape(-1, _LOGIT + 1)[owners * peaks.shape[1] + kept]


def _peaks(pyramid: GraphPyramid, level: Tensor, filters: Filters, top: Tensor) -> tuple[Tensor, Tensor]:
    """Return the boxes (filters, top, 4) and the scores of the best local maxima on a level. Spare rows score −∞."""
    sides, shape = pyramid.sides[level], symbol(filters.shape[::-1])
    columns, rows = sides[0], sides[1]
    counts = pyramid.window_counts(level, filters) * (2 * (sides - 2 * MARGIN) >= shape)
    is_window = (arange(rows)[:, None] < counts[1]) & (arange(columns) < counts[0])
    maps = correlate(pyramid.cells(level), filters) + np.where(is_window, 0, -np.inf)
    scores, left, right, above, below = (part.reshape(len(filters.weights), -1) for part in (maps, *neighbours(maps)))
    scores = np.where((scores > np.maximum(left, above)) & (scores >= np.maximum(right, below)), scores, -np.inf)
    best = top_indices(scores, top)
    scores, left, right, above, below = (
        np.take_along_axis(part, best, 1) for part in (scores, left, right, above, below)
    )
    x = best % columns + _parabola_vertex(left, scores, right)
    y = best // columns % rows + _parabola_vertex(above, scores, below)
    centres = pyramid.first_centre(level, filters) + pyramid.cell_sizes[level] * np.stack([x, y], axis=2)
    halves = pyramid.cell_sizes[level] * filters.extents[:, None] / 2
    return np.concatenate([centres - halves, centres + halves], axis=2), scores


def _parabola_vertex(before: Tensor, peak: Tensor, after: Tensor) -> Tensor:
    """Return how far the parabola through three scores peaks from the middle one, or zero at a map's edge."""
    curvature = 2 * peak - before - after
    return np.where((curvature > 0) & (curvature < np.inf), ((after - before) / (2 * curvature)).clip(-0.5, 0.5), 0)
