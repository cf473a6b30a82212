"""From one filter's responses on every level, and its mirror image's, to its best windows."""

import heapq

import numpy as np

from gmmex_core.compiled import kernel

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
    heap = [(-flat[peak], peak) for peak in peaks]
    heapq.heapify(heap)
    count = 0
    while count < len(out) and len(heap):
        _, peak = heapq.heappop(heap)
        window = peak % pair.shape[1]
        index = 0
        while starts[index + 1] <= window:
            index += 1
        level = levels[index]
        columns = level.columns - width + 1
        row, column = divmod(window - starts[index], columns)
        scores = pair[peak // pair.shape[1], starts[index] : starts[index + 1]]
        x, y = peak_position(scores, row, column, columns)
        x, y = x + width / 2, y + height / 2
        x0, y0 = level.x + (x - extent[0] / 2) * level.cell, level.y + (y - extent[1] / 2) * level.cell
        x1, y1 = x0 + extent[0] * level.cell, y0 + extent[1] * level.cell
        for kept in range(count):
            box = out[kept].box
            common = max(0.0, min(x1, box[2]) - max(x0, box[0])) * max(0.0, min(y1, box[3]) - max(y0, box[1]))
            if common > overlap * ((x1 - x0) * (y1 - y0) + (box[2] - box[0]) * (box[3] - box[1]) - common):
                break
        else:
            hit = out[count]
            hit.score, hit.level, hit.row, hit.column = flat[peak], index, row, column
            hit.mirrored = peak >= pair.shape[1]
            hit.box[0], hit.box[1], hit.box[2], hit.box[3] = x0, y0, x1, y1
            count += 1
    return count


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
