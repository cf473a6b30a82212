"""Find's filter, from one box and a user's decisions. It is quick enough to be fitted again after each decision.

It starts as the LDA filter v₀ of the exemplar and the accepted windows. In whitened coordinates it then solves

    minimise  ‖v − v₀‖² + C Σ ζⱼ²    such that  vᵀzⱼ ≤ ζⱼ  for each rejected window zⱼ

so a rejected window pays for scoring above the background's mean. The dual is a non-negative least squares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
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
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.finding.template_scanner import TemplateScanner
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import rotated_box
from gmmex_core.labels import indices_by_image
from gmmex_core.runtime.parallel import serial_blas, thread_map
from gmmex_core.runtime.progress import Progress
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.whitening.background import Background
from gmmex_core.whitening.whitener import Whitener

CELLS = 49  # of the template
_ANGLES = 24  # in a full turn, when rotations are sought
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
_MAX_EXAMPLES = 200  # only the latest accepted windows give their features, and as many rejected ones
_MAX_COLOUR_EXAMPLES = 60  # and likewise their colours


@lru_cache(8)
def _whitener(feature_map: FeatureMap, shape: Shape) -> Whitener:
    return Background.generic(feature_map).whitener(shape, _RIDGE)


def penalise_rejected(start: np.ndarray, rejected: np.ndarray) -> np.ndarray:
    """Return the direction v (d,) nearest `start` that scores the whitened `rejected` windows (n, d) low.

    It solves the problem at the top of this module, with v₀ = `start`.
    """
    if not len(rejected):
        return start
    from scipy.optimize import nnls  # slow to import

    scores = rejected @ start
    gram = (rejected @ rejected.T).astype(float)
    root = scipy.linalg.cholesky(gram + np.eye(len(gram)) * (gram.diagonal().mean() / _COST + 1e-9))
    duals, _ = nnls(root, scipy.linalg.solve_triangular(root, scores, trans="T"))
    return np.asarray(start - duals @ rejected)


class ExemplarFilter:
    """Fits filters for one exemplar, at each angle that is sought. It caches every example's features and colour."""

    def __init__(
        self,
        feature_map: FeatureMap,
        photos: Mapping[int, Photo],
        exemplar: Example,
        search_range: SearchRange,
        angle_count: int | None = None,
        jitter: Sequence[tuple[float, float, float, float]] = _JITTER,
    ) -> None:
        """Choose the template for each angle. Raises `GmmexError` if the box cannot be searched for.

        The angles are spread evenly over a full turn. By default, the search range says how many there are.
        """
        self.photos, self.exemplar, self.search_range = photos, exemplar, search_range
        self.feature_map, self._jitter = feature_map, jitter
        photo = photos[exemplar.image]
        try:
            if not boxes.area(boxes.intersection(exemplar.box, photo.box)) >= boxes.area(exemplar.box) / 2:
                raise GmmexError("most of the box lies outside the image")
            Template.of(exemplar.box, CELLS).describe(feature_map.sampler(photo))
        except GmmexError as error:
            raise GmmexError(f"That box cannot be searched for: {error}.") from None
        self.angles = np.linspace(0, 360, angle_count or (_ANGLES if search_range.rotations else 1), endpoint=False)
        self.templates = [Template.of(rotated_box(exemplar.box, angle), CELLS) for angle in self.angles]
        self._colours: dict[Example, np.ndarray] = {}
        self._features: dict[Example, list[np.ndarray]] = {}
        self._posed: dict[Example, Example] = {}

    def _scale(self, example: Example) -> float:
        """Return an example's size as a multiple of the exemplar's at the same angle."""
        return boxes.size(example.box) / boxes.size(rotated_box(self.exemplar.box, example.angle))

    def _describe(self, sampler: FeatureSampler, example: Example, angle: float, template: Template) -> np.ndarray:
        """Return an example's flattened features on a template, once it is unmirrored and rotated to `angle`."""
        x, y = boxes.centre(example.box)
        cell = template.cell * self._scale(example)
        rotation = example.angle - angle if example.mirrored else angle - example.angle
        jitter = self._jitter if example == self.exemplar else _JITTER[:1]
        variants = [
            sampler.features(
                Grid.centred((x + dx * cell, y + dy * cell), cell * scale, template.shape), rotation + tilt
            )
            for dx, dy, scale, tilt in jitter
        ]
        cells = np.mean(variants, axis=0)
        return np.asarray(self.feature_map.mirror(cells) if example.mirrored else cells).reshape(-1)

    def colour(self, example: Example) -> np.ndarray:
        """Return the mean colour in the middle of an example."""
        if example not in self._colours:
            found = colours_in(self.photos[example.image], np.array([example.box]), boxes.size(self.exemplar.box))
            self._colours[example] = found[0]
        return self._colours[example]

    def _colour_prior(self, positives: Sequence[Example], rejected: Sequence[Example]) -> ColourPrior:
        """Return the colour prior from the latest examples of each kind."""
        return ColourPrior(
            accepted=np.array([self.colour(example) for example in positives[-_MAX_COLOUR_EXAMPLES:]]),
            rejected=np.array([self.colour(example) for example in rejected[-_MAX_COLOUR_EXAMPLES:]]),
        )

    def with_best_poses(self, examples: Sequence[Example], progress: Progress) -> list[Example]:
        """Return bare boxes, each with the angle and the side at which it is most like the exemplar."""
        if new := [example for example in examples if example not in self._posed]:
            weights = self.make_scanner([], [], [], progress).bank.weights[0]
            sides = (False, True) if self.search_range.mirrored else (False,)

            def best_pose(example: Example) -> Example:
                progress.check()
                sampler = self.feature_map.sampler(self.photos[example.image])
                poses = [
                    replace(example, mirrored=side, angle=angle) for side in sides for angle in self.angles.tolist()
                ]
                features = np.array([self._describe(sampler, pose, 0, self.templates[0]) for pose in poses])
                return poses[int(np.argmax(features @ weights.reshape(-1)))]

            self._posed.update(zip(new, thread_map(best_pose, new), strict=True))
        return [self._posed[example] for example in examples]

    def features(self, examples: Sequence[Example], progress: Progress) -> list[list[np.ndarray]]:
        """Return the flattened features of each example at each of `angles`, indexed [example][angle]."""
        new = [example for example in dict.fromkeys(examples) if example not in self._features]

        def describe_image(indices: list[int]) -> None:
            sampler = self.feature_map.sampler(self.photos[new[indices[0]].image])
            for index in indices:
                progress.check()
                self._features[new[index]] = [
                    self._describe(sampler, new[index], angle, template)
                    for angle, template in zip(self.angles.tolist(), self.templates, strict=True)
                ]

        list(thread_map(describe_image, indices_by_image(new).values()))
        return [self._features[example] for example in examples]

    def make_scanner(
        self, accepted: Sequence[Example], rejected: Sequence[Example], guessed: Sequence[Example], progress: Progress
    ) -> TemplateScanner:
        """Fit the filter at each angle, and return a scanner that applies them.

        `guessed` are windows that nobody has accepted, best first. They count as positives of less weight.
        """
        positives = [self.exemplar, *accepted[-_MAX_EXAMPLES:]]
        guess_weights = [_GUESS_WEIGHT / math.sqrt(rank + 1) for rank in range(len(guessed))]
        example_weights = np.array([1.0] * len(positives) + guess_weights, np.float32)
        first_rejected = len(example_weights)
        features = self.features([*positives, *guessed, *rejected[-_MAX_EXAMPLES:]], progress)
        weights, offsets = [], []
        with serial_blas():
            for index, template in enumerate(self.templates):
                whitener = _whitener(self.feature_map, template.shape)
                whitened = whitener.whiten(np.array([by_angle[index] for by_angle in features]) - whitener.mean)
                direction = penalise_rejected(example_weights @ whitened[:first_rejected], whitened[first_rejected:])
                flat = whitener.standardised(whitener.filter_of(direction.astype(np.float32)))
                weights.append(flat.reshape(*template.shape, -1))
                offsets.append(flat @ whitener.mean)
        extents = np.array([template.extent for template in self.templates])
        bank = FilterBank(self.feature_map, weights, np.array(offsets, float), extents)
        sizes = np.array([self._scale(example) for example in positives]) * boxes.size(self.exemplar.box)
        colour_prior = self._colour_prior(positives, rejected) if rejected else None
        image_size = self.photos[self.exemplar.image].size
        return TemplateScanner(bank, self.angles, self.search_range, sizes, image_size, colour_prior)
