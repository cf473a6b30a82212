"""Finding one filter's best windows among its responses: local maxima, then non-maximum suppression.

`responses` is (side, windows), where side 1 is the mirrored filter's. Each pyramid level's windows lie row by row from
its entry of `starts`. `width` and `height` are the filter's, and `extent` is that of the reported box, all in cells.
"""

import numpy as np

from gmmex_core.geometry.nms import nms_of_sorted
from gmmex_core.runtime.compiled import kernel

_SAMPLE_STEP = 61  # one window in this many is looked at, to guess what the best will score
_RUN = 32  # windows that are passed over together


@kernel
def best_peaks(
    responses: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    width: int,
    height: int,
    extent: np.ndarray,
    limits: tuple[float, float],
    out: np.ndarray,
) -> int:
    """Fill `out` with the best HITs, and return how many there are. `limits` is the NMS IoU and the least score.

    Only peaks above a score that is guessed from a sample are looked at. If they are too few, the guess is lowered.
    """
    nms_iou, min_score = limits
    sample = responses[0, : starts[len(levels)] : _SAMPLE_STEP].copy()
    rank = len(out) // 2 + 2
    while True:
        guess = min_score
        if 2 * rank < len(sample):
            guess = max(min_score, np.partition(sample, len(sample) - rank)[len(sample) - rank])
        peaks = _local_maxima(responses, levels, starts, width, guess)
        count = _suppress(responses, peaks, levels, starts, width, height, extent, nms_iou, out)
        if count == len(out) or guess <= min_score:
            return count
        rank *= 4


@kernel
def _local_maxima(
    responses: np.ndarray, levels: np.ndarray, starts: np.ndarray, width: int, min_score: float
) -> np.ndarray:
    """Return the windows that reach `min_score` and beat their four neighbours, as indices into flat `responses`."""
    found = np.empty(2 * starts[len(levels)], np.int64)
    count = 0
    threshold = np.float32(min_score)
    for side in range(2):
        for index, level in enumerate(levels):
            scores = responses[side, starts[index] : starts[index + 1]]
            columns = level.columns - width + 1
            for run in range(0, len(scores), _RUN):
                end = min(run + _RUN, len(scores))
                reached = 0
                for i in range(np.uint64(run), np.uint64(end)):
                    reached += scores[i] >= threshold
                for i in range(run, end if reached else run):
                    score = scores[i]
                    if score < min_score or (i >= columns and scores[i - columns] >= score):
                        continue
                    if i + columns < len(scores) and scores[i + columns] > score:
                        continue
                    x = i % columns
                    if (x == 0 or scores[i - 1] < score) and (x == columns - 1 or scores[i + 1] <= score):
                        found[count] = side * responses.shape[1] + starts[index] + i
                        count += 1
    return found[:count]


@kernel
def _suppress(
    responses: np.ndarray,
    peaks: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    width: int,
    height: int,
    extent: np.ndarray,
    nms_iou: float,
    out: np.ndarray,
) -> int:
    """Write the peaks that survive non-maximum suppression to `out` as HITs, and return how many it holds.

    Their boxes are placed to a fraction of a cell.
    """
    flat = responses.reshape(-1)
    peaks = peaks[np.argsort(-flat[peaks], kind="mergesort")]
    boxes, places = np.empty((len(peaks), 4)), np.empty((len(peaks), 3), np.int64)
    for rank, peak in enumerate(peaks):
        side, window = divmod(peak, responses.shape[1])
        index = 0
        while starts[index + 1] <= window:
            index += 1
        level = levels[index]
        columns = level.columns - width + 1
        row, column = divmod(window - starts[index], columns)
        x, y = peak_position(responses[side, starts[index] : starts[index + 1]], row, column, columns)
        x0 = level.x + (x + width / 2 - extent[0] / 2) * level.cell
        y0 = level.y + (y + height / 2 - extent[1] / 2) * level.cell
        boxes[rank] = x0, y0, x0 + extent[0] * level.cell, y0 + extent[1] * level.cell
        places[rank] = index, row, column
    kept = nms_of_sorted(boxes, len(out), nms_iou, 1.0)
    for place, rank in enumerate(kept):
        hit = out[place]
        hit.score, hit.mirrored = flat[peaks[rank]], peaks[rank] >= responses.shape[1]
        hit.level, hit.row, hit.column = places[rank, 0], places[rank, 1], places[rank, 2]
        hit.box[:] = boxes[rank]
    return len(kept)


@kernel
def peak_position(scores: np.ndarray, row: int, column: int, columns: int) -> tuple[float, float]:
    """Return the (x, y) of a peak in a flattened map of scores, to a fraction of a cell, from a parabola each way."""
    at = row * columns + column
    x, y = float(column), float(row)
    if 0 < column < columns - 1:
        x += _parabola_vertex(scores[at - 1], scores[at], scores[at + 1])
    if columns <= at < len(scores) - columns:
        y += _parabola_vertex(scores[at - columns], scores[at], scores[at + columns])
    return x, y


@kernel
def _parabola_vertex(before: float, peak: float, after: float) -> float:
    """Return how far, up to half a step, the parabola through three scores peaks from the middle one."""
    curvature = 2 * peak - before - after
    return min(0.5, max(-0.5, (after - before) / (2 * curvature))) if curvature > 0 else 0.0
