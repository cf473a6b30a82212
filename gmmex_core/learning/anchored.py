"""Candidate positives inside object boxes: each object's best window, near where the exemplar sits."""

import math
from collections.abc import Sequence

import numpy as np

from gmmex_core import boxes
from gmmex_core.boxes import Box
from gmmex_core.compiled import kernel
from gmmex_core.detection.correlate import correlate, filter_bank
from gmmex_core.detection.scan import HIT, features_at
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import RUNGS_PER_OCTAVE, Pyramid, rung_of
from gmmex_core.labels import Instance, indices_by_image, mirrored_name
from gmmex_core.learning.seeds import Candidate, Seed
from gmmex_core.parallel import thread_map
from gmmex_core.parts import Match
from gmmex_core.progress import Progress

_SURROUND = 0.3  # of an object's size, searched on each side of its box
_RUNGS = 3.0  # searched on each side of the exemplar's size, relative to its object
_PLACE_PENALTY = 8.0  # times the squared shift, in object widths and heights
_SIZE_PENALTY = 4.0 * (math.log(2) / RUNGS_PER_OCTAVE) ** 2  # times the squared shift in rungs
_KEYPOINT_REACH = 0.2  # of a part's size: how far a positive's keypoint may lie from the exemplar's
_FINEST_RUNG = -12  # an object that needs smaller cells than these shows no detail


def surround(box: Box) -> Box:
    """The region that is searched for an object's parts."""
    return boxes.grown(box, _SURROUND * boxes.size(box))


class AnchoredSearch:
    """Looks in `instances` for parts of one shape whose exemplars have a home among objects.

    A `guided` search penalises windows whose place or size in their object is not the exemplar's.
    """

    def __init__(
        self, photos: Sequence[Photo], instances: Sequence[Instance], seeds: Sequence[Seed], *, guided: bool
    ) -> None:
        self._guidance = float(guided)
        self._photos, self._instances, self._seeds = photos, instances, seeds
        self._by_photo = indices_by_image(instances)
        self._shape = seeds[0].template.shape
        self._extents = np.array([seed.template.extent for seed in seeds])
        relative, places, leads = [], [], []
        for seed in seeds:
            assert seed.home is not None
            middle = np.array(boxes.centre(seed.exemplar.box))
            relative.append(rung_of(seed.template.cell) - rung_of(boxes.size(seed.home.box)))
            places.append((middle - seed.home.box[:2]) / boxes.extent(seed.home.box))
            point = seed.home.keypoints[seed.keypoint] if seed.keypoint else middle
            leads.append((middle - point) / seed.template.cell)
        # Sorted by size, the parts that a level suits are one slice of the filter bank.
        self._order = np.argsort(relative, kind="stable")
        self._relative = np.array(relative)[self._order]
        self._places, self._leads = np.array(places)[self._order], np.array(leads)[self._order]
        self._keypoints = self._keypoint_table()

    def _keypoint_table(self) -> np.ndarray:
        """Where each object has each part's keypoint, as seen and mirrored: (objects, parts, 2, 2).

        NaN where it has none, and infinite for parts that are not checked.
        """
        names = [self._seeds[index].keypoint for index in self._order]
        columns: dict[str | None, np.ndarray] = {None: np.full((len(self._instances), 2, 2), np.inf)}
        for name in filter(None, set(names)):
            pair = name, mirrored_name(name)
            points = [[each.keypoints.get(n, (np.nan, np.nan)) for n in pair] for each in self._instances]
            columns[name] = np.array(points, float)
        return np.stack([columns[name] for name in names], axis=1)

    def _pyramids(self, image: int, objects: Sequence[int]) -> list[Pyramid]:
        requests = []
        for index in objects:
            box = self._instances[index].box
            finest = math.ceil(rung_of(boxes.size(box)) + self._relative[0] - _RUNGS)
            requests.append((surround(box), max(finest, _FINEST_RUNG)))
        return self._photos[image].pyramids(requests)

    def find(self, filters: np.ndarray, offsets: np.ndarray, count: int, progress: Progress) -> list[list[Candidate]]:
        """Each part's `count` best candidates, one an object, and none from the exemplar's own."""
        bank = filter_bank(filters[self._order].reshape(len(filters), *self._shape, -1))
        hits = np.zeros((len(self._instances), len(filters)), HIT)
        merits = np.full(hits.shape, -np.inf)

        def search(image: int) -> None:
            objects = self._by_photo[image]
            for index, pyramid in zip(objects, self._pyramids(image, objects), strict=True):
                box = np.array(self._instances[index].box, float)
                rungs = rung_of(boxes.size(self._instances[index].box)) + self._relative
                expected = rungs, self._places, self._keypoints[index], self._leads, self._guidance
                _best_windows(pyramid.cells, pyramid.levels, bank, box, *expected, hits[index], merits[index])

        for done, _ in enumerate(thread_map(search, self._by_photo)):
            progress.report("Finding positives", done / len(self._by_photo))

        found: list[list[Candidate]] = [[] for _ in filters]
        pyramids: dict[int, Pyramid] = {}
        for column, part in enumerate(self._order):
            ranked = np.argsort(-merits[:, column], kind="stable")[: count + 1].tolist()
            home = self._seeds[part].home
            ranked = [i for i in ranked if merits[i, column] > -np.inf and self._instances[i] is not home]
            for index in ranked[:count]:
                image, hit = self._instances[index].image, hits[index, column]
                if index not in pyramids:
                    (pyramids[index],) = self._pyramids(image, [index])
                x0, y0, x1, y1 = hit["box"].tolist()
                width, height = self._extents[part] * (x1 - x0) / self._shape[1]
                box = boxes.around((x0 + x1) / 2, (y0 + y1) / 2, float(width), float(height))
                match = Match(image, box, float(hit["score"] - offsets[part]), bool(hit["mirrored"]))
                found[part].append((match, features_at(pyramids[index], hit, self._shape).reshape(-1)))
        return found


@kernel
def _best_windows(
    cells: np.ndarray,
    levels: np.ndarray,
    bank: np.ndarray,
    box: np.ndarray,
    rungs: np.ndarray,
    places: np.ndarray,
    keypoints: np.ndarray,
    leads: np.ndarray,
    guidance: float,
    hits: np.ndarray,
    merits: np.ndarray,
) -> None:
    """Each part's best window among those centred in `box`. Merit is the response less the penalties.

    `rungs` are the parts' expected sizes, ascending, and `places` their expected centres as shares of the
    box. `leads` run from a part's keypoint to its centre, in cells.
    """
    height, width = bank.shape[1], bank.shape[2]
    stiffness = guidance * _PLACE_PENALTY
    reach = max(_KEYPOINT_REACH * math.sqrt(height * width), 0.75)
    for index, level in enumerate(levels):
        first = np.searchsorted(rungs, level.rung - _RUNGS)
        last = np.searchsorted(rungs, level.rung + _RUNGS, side="right")
        # In cells, from the centre of the level's first window.
        x0, y0 = level.x + width * level.cell / 2, level.y + height * level.cell / 2
        box_x, box_y = (box[0] - x0) / level.cell, (box[1] - y0) / level.cell
        box_width, box_height = (box[2] - box[0]) / level.cell, (box[3] - box[1]) / level.cell
        left, top = max(0, round(box_x)), max(0, round(box_y))
        columns = min(level.columns - width, round(box_x + box_width)) - left + 1
        rows = min(level.rows - height, round(box_y + box_height)) - top + 1
        if first == last or rows < 1 or columns < 1:
            continue
        grid = cells[level.start : level.start + level.rows * level.columns]
        responses = np.empty((2 * (last - first), rows * columns), np.float32)
        grid = grid.reshape(level.rows, level.columns, -1)
        correlate(grid, top, left, rows, columns, bank[2 * first : 2 * last], responses, 0)
        for part in range(first, last):
            size_penalty = guidance * _SIZE_PENALTY * (level.rung - rungs[part]) ** 2
            for side in range(2):
                point = keypoints[part, side]
                if np.isnan(point[0]):
                    continue
                checked = np.isfinite(point[0])
                want_x = (point[0] - x0) / level.cell + (1 - 2 * side) * leads[part, 0]
                want_y = (point[1] - y0) / level.cell + leads[part, 1]
                place_x = 1 - places[part, 0] if side else places[part, 0]
                scores = responses[2 * (part - first) + side]
                for row in range(top, top + rows):
                    if checked and abs(row - want_y) > reach:
                        continue
                    penalty = size_penalty + stiffness * ((row - box_y) / box_height - places[part, 1]) ** 2
                    for column in range(left, left + columns):
                        score = scores[(row - top) * columns + column - left]
                        if score - penalty <= merits[part]:
                            continue
                        merit = score - penalty - stiffness * ((column - box_x) / box_width - place_x) ** 2
                        if merit <= merits[part] or (checked and math.hypot(column - want_x, row - want_y) > reach):
                            continue
                        merits[part] = merit
                        hit = hits[part]
                        hit.score, hit.level, hit.row, hit.column, hit.mirrored = (
                            score,
                            index,
                            row,
                            column,
                            side,
                        )
                        hit.box[0], hit.box[1] = level.x + column * level.cell, level.y + row * level.cell
                        hit.box[2], hit.box[3] = (
                            hit.box[0] + width * level.cell,
                            hit.box[1] + height * level.cell,
                        )
