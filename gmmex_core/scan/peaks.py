"""From one filter's responses on every level, and its mirror image's, to its best windows."""

import numpy as np

from gmmex_core.geometry.nms import nms_of_sorted
from gmmex_core.runtime.compiled import kernel

_SAMPLED = 61  # one window in this many is looked at, to guess what the best will score
_RUN = 32  # windows that are passed over together


@kernel
def best_peaks(
    pair: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    width: int,
    height: int,
    extent: np.ndarray,
    limits: tuple[float, float],
    out: np.ndarray,
) -> int:
    """Fill `out` with HITs, and return how many. Peaks below a guessed level are looked at only if need be."""
    overlap, floor = limits
    sample = pair[0, : starts[len(levels)] : _SAMPLED].copy()
    rank = len(out) // 2 + 2
    while True:
        guess = (
            max(floor, np.partition(sample, len(sample) - rank)[len(sample) - rank])
            if 2 * rank < len(sample)
            else floor
        )
        count = _suppress(
            pair, _peaks(pair, levels, starts, width, guess), levels, starts, width, height, extent, overlap, out
        )
        if count == len(out) or guess <= floor:
            return count
        rank *= 4


@kernel
def _peaks(pair: np.ndarray, levels: np.ndarray, starts: np.ndarray, width: int, floor: float) -> np.ndarray:
    """The windows that no neighbour on their level beats, as indices into the flattened pair."""
    found = np.empty(2 * starts[len(levels)], np.int64)
    count, least = 0, np.float32(floor)
    for side in range(2):
        for index, level in enumerate(levels):
            scores = pair[side, starts[index] : starts[index + 1]]
            columns = level.columns - width + 1
            for run in range(0, len(scores), _RUN):
                end, reached = min(run + _RUN, len(scores)), 0
                for i in range(np.uint64(run), np.uint64(end)):
                    reached += scores[i] >= least
                for i in range(run, end if reached else run):
                    score = scores[i]
                    if score < floor or (i >= columns and scores[i - columns] >= score):
                        continue
                    if i + columns < len(scores) and scores[i + columns] > score:
                        continue
                    x = i % columns
                    if (x == 0 or scores[i - 1] < score) and (x == columns - 1 or scores[i + 1] <= score):
                        found[count] = side * pair.shape[1] + starts[index] + i
                        count += 1
    return found[:count]


@kernel
def _suppress(
    pair: np.ndarray,
    peaks: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    width: int,
    height: int,
    extent: np.ndarray,
    overlap: float,
    out: np.ndarray,
) -> int:
    """Greedy suppression into `out`, with boxes placed to a fraction of a cell. Returns how many it holds."""
    flat = pair.reshape(-1)
    peaks = peaks[np.argsort(-flat[peaks], kind="mergesort")]
    boxes, places = np.empty((len(peaks), 4)), np.empty((len(peaks), 3), np.int64)
    for rank, peak in enumerate(peaks):
        side, window = divmod(peak, pair.shape[1])
        index = 0
        while starts[index + 1] <= window:
            index += 1
        level = levels[index]
        columns = level.columns - width + 1
        row, column = divmod(window - starts[index], columns)
        x, y = peak_position(pair[side, starts[index] : starts[index + 1]], row, column, columns)
        x0 = level.x + (x + width / 2 - extent[0] / 2) * level.cell
        y0 = level.y + (y + height / 2 - extent[1] / 2) * level.cell
        boxes[rank] = x0, y0, x0 + extent[0] * level.cell, y0 + extent[1] * level.cell
        places[rank] = index, row, column
    kept = nms_of_sorted(boxes, len(out), overlap, 1.0)
    for place, rank in enumerate(kept):
        hit = out[place]
        hit.score, hit.mirrored = flat[peaks[rank]], peaks[rank] >= pair.shape[1]
        hit.level, hit.row, hit.column = places[rank, 0], places[rank, 1], places[rank, 2]
        hit.box[:] = boxes[rank]
    return len(kept)


@kernel
def peak_position(scores: np.ndarray, row: int, column: int, columns: int) -> tuple[float, float]:
    """(x, y) of a peak in a flattened map of scores, to a fraction of a cell, from a parabola each way."""
    at = row * columns + column
    x, y = float(column), float(row)
    if 0 < column < columns - 1:
        x += _vertex(scores[at - 1], scores[at], scores[at + 1])
    if columns <= at < len(scores) - columns:
        y += _vertex(scores[at - columns], scores[at], scores[at + columns])
    return x, y


@kernel
def _vertex(before: float, peak: float, after: float) -> float:
    bend = 2 * peak - before - after
    return min(0.5, max(-0.5, (after - before) / (2 * bend))) if bend > 0 else 0.0
