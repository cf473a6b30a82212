"""The filter that one box and a user's decisions give, quickly enough to be made again at every key.

It starts as the LDA filter v₀ of the exemplar and the accepted windows. In whitened coordinates it then solves

    minimise  ‖v − v₀‖² + C Σ ζⱼ²    such that  vᵀzⱼ ≤ ζⱼ  for each rejected window zⱼ

so a rejected window pays for scoring above the background's mean. The dual is a non-negative least squares.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import scipy.linalg

from gmmex_core.errors import GmmexError
from gmmex_core.features.colour import colours_in
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.sampler import FeatureSampler, Grid
from gmmex_core.features.template import Shape, Template
from gmmex_core.finding.colour_prior import ColourPrior
from gmmex_core.finding.examples import Example
from gmmex_core.finding.hog_scanner import HogScanner
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import rotated_box
from gmmex_core.labels import indices_by_image
from gmmex_core.runtime.parallel import serial_blas, thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.whitener import Whitener

CELLS = 49
_ANGLES = 24
_RIDGE = 0.02
_COST = 0.3  # C, times a window's squared length
_GUESS_WEIGHT = 0.5  # the weight of the best window that nobody has accepted; those after it have less
# The exemplar counts as the mean of these slight variations: shifts in cells, a scale, and a turn in degrees.
_JITTER = (
    (0, 0, 1, 0),
    (0.3, 0, 1.06, 0),
    (-0.3, 0, 0.94, 0),
    (0, 0.3, 0.94, 0),
    (0, -0.3, 1.06, 0),
    (0, 0, 1, 8),
    (0, 0, 1, -8),
)
_MAX_EXAMPLES, _MAX_COLOUR_EXAMPLES = (
    200,
    60,
)  # of the latest accepted windows, and of the rejected, give their features and colours


@lru_cache(8)
def _whitener(feature_map: FeatureMap, shape: Shape) -> Whitener:
    return Background.generic(feature_map).whitener(shape, _RIDGE)


def penalise_rejected(start: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    """The v of this module's problem."""
    if not len(rejected):
        return start
    from scipy.optimize import nnls  # slow to import

    scores, gram = rejected @ start, (rejected @ rejected.T).astype(float)
    root = scipy.linalg.cholesky(gram + np.eye(len(gram)) * (gram.diagonal().mean() / _COST + 1e-9))
    duals, _ = nnls(root, scipy.linalg.solve_triangular(root, scores, trans="T"))
    return np.asarray(start - duals @ rejected)


class ExemplarFilter:
    """It remembers the features of every example that it has been shown."""

    def __init__(
        self, feature_map: FeatureMap, photos: Mapping[int, Photo], exemplar: Example, search_range: SearchRange
    ) -> None:
        """Raises `GmmexError` if the box cannot be searched for."""
        self.photos, self.exemplar, self.search_range = photos, exemplar, search_range
        self.feature_map = feature_map
        photo = photos[exemplar.image]
        try:
            if not boxes.area(boxes.intersection(exemplar.box, photo.box)) >= boxes.area(exemplar.box) / 2:
                raise GmmexError("most of the box lies outside the image")
            Template.of(exemplar.box, CELLS).describe(feature_map.sampler(photo))
        except GmmexError as error:
            raise GmmexError(f"That box cannot be searched for: {error}.") from None
        self.angles = np.arange(_ANGLES if search_range.rotations else 1) * 360 / _ANGLES
        self.templates = [Template.of(rotated_box(exemplar.box, angle), CELLS) for angle in self.angles]
        self._colours: dict[Example, np.ndarray] = {}
        self._features: dict[Example, list[np.ndarray]] = {}

    def _scale(self, example: Example) -> float:
        return boxes.size(example.box) / boxes.size(rotated_box(self.exemplar.box, example.angle))

    def _view(self, sampler: FeatureSampler, example: Example, angle: float, template: Template) -> np.ndarray:
        (x, y), cell = boxes.centre(example.box), template.cell * self._scale(example)
        turn = example.angle - angle if example.mirrored else angle - example.angle
        shaken = [
            sampler.features(Grid.centred((x + dx * cell, y + dy * cell), cell * scale, template.shape), turn + more)
            for dx, dy, scale, more in (_JITTER if example == self.exemplar else _JITTER[:1])
        ]
        cells = np.mean(shaken, axis=0)
        return np.asarray(self.feature_map.mirror(cells) if example.mirrored else cells).reshape(-1)

    def _colour(self, example: Example) -> np.ndarray:
        if example not in self._colours:
            found = colours_in(self.photos[example.image], np.array([example.box]), boxes.size(self.exemplar.box))
            self._colours[example] = found[0]
        return self._colours[example]

    def upright_features(self, poses: Sequence[Example]) -> np.ndarray:
        """Poses of one box, flattened, as each would look at the exemplar's own angle."""
        sampler = self.feature_map.sampler(self.photos[poses[0].image])
        return np.array([self._view(sampler, each, 0, self.templates[0]) for each in poses])

    def features(self, examples: Sequence[Example], progress: Progress) -> list[list[np.ndarray]]:
        """Each example, flattened, as it would look at each angle."""
        new = [each for each in dict.fromkeys(examples) if each not in self._features]

        def describe(indices: list[int]) -> None:
            sampler = self.feature_map.sampler(self.photos[new[indices[0]].image])
            for each in (new[index] for index in indices):
                progress.check()
                self._features[each] = [
                    self._view(sampler, each, *pair) for pair in zip(self.angles.tolist(), self.templates, strict=True)
                ]

        list(thread_map(describe, indices_by_image(new).values()))
        return [self._features[each] for each in examples]

    def make_scanner(
        self, accepted: Sequence[Example], rejected: Sequence[Example], guessed: Sequence[Example], progress: Progress
    ) -> HogScanner:
        sure = [self.exemplar, *accepted[-_MAX_EXAMPLES:]]
        shares = np.array(
            [1.0] * len(sure) + [_GUESS_WEIGHT / math.sqrt(rank + 1) for rank in range(len(guessed))], np.float32
        )
        described, weights, offsets = self.features([*sure, *guessed, *rejected[-_MAX_EXAMPLES:]], progress), [], []
        with serial_blas():
            for index, template in enumerate(self.templates):
                whitener = _whitener(self.feature_map, template.shape)
                whitened = whitener.whiten(np.array([each[index] for each in described]) - whitener.mean)
                direction = penalise_rejected(shares @ whitened[: len(shares)], whitened[len(shares) :])
                flat = whitener.standardised(whitener.filter_of(direction.astype(np.float32)))
                weights.append(flat.reshape(*template.shape, -1))
                offsets.append(flat @ whitener.mean)
        bank = FilterBank(
            self.feature_map, weights, np.array(offsets, float), np.array([each.extent for each in self.templates])
        )
        sizes = np.array([self._scale(each) for each in sure]) * boxes.size(self.exemplar.box)
        colour_prior = (
            ColourPrior(*(np.array(list(map(self._colour, each[-_MAX_COLOUR_EXAMPLES:]))) for each in (sure, rejected)))
            if rejected
            else None
        )
        return HogScanner(
            bank, self.angles, self.search_range, sizes, self.photos[self.exemplar.image].size, colour_prior
        )
