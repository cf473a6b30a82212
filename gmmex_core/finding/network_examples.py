"""What the network's features say about a search's examples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.patch_maps import PatchMap, tile_maps, tiles_holding, whole_map, zoom_for
from gmmex_core.finding.box_head import ResponseMap, UsualBox, ring_profile
from gmmex_core.finding.examples import Example
from gmmex_core.finding.patch_filter import ExamplePatches, PatchFilter, PatchStatistics, unit_rows
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import indices_by_image
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress

WHOLE_ZOOM = 1  # the furthest at which whole images are computed. Beyond it, only the tiles that look promising are
PATCHES_ACROSS = 2.6  # that the exemplar should span
_PROFILED = 4  # accepted boxes that show how loosely the user draws
_SAMPLED_IMAGES = 24  # for the collection's statistics


@dataclass(frozen=True)
class ZoomRule:
    """Chooses the zoom at which each photograph is searched for things of one size."""

    size: float  # in pixels
    finest: int

    def __call__(self, photo: Photo) -> int:
        return min(zoom_for(photo, self.size, PATCHES_ACROSS), self.finest)

    def whole(self, photo: Photo) -> int:
        """Return the zoom of the map that covers the whole photograph."""
        return zoom if (zoom := self(photo)) <= WHOLE_ZOOM else 0

    def map_round(self, photo: Photo, box: Box) -> PatchMap:
        """Return the closest map that shows a box."""
        if (zoom := self(photo)) <= WHOLE_ZOOM:
            return whole_map(photo, zoom)
        ((row, column),) = tiles_holding(photo, zoom, np.array([box])).tolist()
        return tile_maps(photo, zoom, [(row, column)])[0]


@dataclass(frozen=True, eq=False)
class NetworkModel:
    """A search's filter, and its examples' pooled features as unit vectors."""

    statistics: PatchStatistics
    patch_filter: PatchFilter
    sure_filter: PatchFilter  # of the accepted boxes alone, which no wrong guess can lead astray
    usual: UsualBox
    size_spread: float  # the standard deviation of the positives' log sizes
    aspect_spread: float  # and of their log proportions
    plain_mean: np.ndarray  # of the positives, not whitened
    mean: np.ndarray  # of the positives, whitened
    accepted: np.ndarray  # (n, CHANNELS), whitened; the exemplar is one
    rejected: np.ndarray  # likewise

    def sure_responses(self, pooled: np.ndarray) -> np.ndarray:
        """Return the `sure_filter`'s response to pooled features, compressed to about its logarithm."""
        return np.arcsinh(pooled @ self.sure_filter.weights[:, 0] - self.sure_filter.offsets[0])

    @cached_property
    def discriminant(self) -> np.ndarray:
        """The ridge regression of whitened vectors on 1 for the accepted and −1 for the rejected."""
        examples = np.concatenate([self.accepted, self.rejected])
        targets = np.where(np.arange(len(examples)) < len(self.accepted), 1, -1)
        return (np.linalg.solve(examples @ examples.T + 0.3 * np.eye(len(examples)), targets) @ examples).astype(
            np.float32
        )


class NetworkExamples:
    """Makes a `NetworkModel` from examples, and remembers the patches of each one that it has been shown."""

    def __init__(self, photos: Mapping[int, Photo], exemplar: Example, finest_zoom: int = 99) -> None:
        self._photos, self._exemplar = photos, exemplar
        self._patches: dict[Example, ExamplePatches] = {}
        size, home = boxes.size(exemplar.box), photos[exemplar.image]
        # A large thing is as a rule framed by the photographer, and so is large in an image of any size.
        self.zoom = ZoomRule(size, 0 if size > home.size / 8 else finest_zoom)

    @cached_property
    def sampled_photos(self) -> list[Photo]:
        """An evenly spaced sample of the collection, which stands for its background."""
        photos = list(self._photos.values())
        return photos[:: math.ceil(len(photos) / _SAMPLED_IMAGES)]

    @property
    def sees_whole_images(self) -> bool:
        """Whether the things sought are large enough to show in the maps of whole images."""
        return all(self.zoom(photo) <= WHOLE_ZOOM for photo in self.sampled_photos)

    @cached_property
    def statistics(self) -> PatchStatistics:
        """The statistics of the exemplar's image and of the sample."""
        maps = thread_map(lambda photo: whole_map(photo, self.zoom.whole(photo)), self.sampled_photos)
        return PatchStatistics.of([self.zoom.map_round(self._photos[self._exemplar.image], self._exemplar.box), *maps])

    def prepare(self, examples: Sequence[Example], progress: Progress) -> None:
        """Describe examples on every core, ahead of need."""
        new = [example for example in examples if example not in self._patches]
        groups = list(indices_by_image(new).values())
        for done, _ in enumerate(thread_map(lambda rows: [self.patches(new[row]) for row in rows], groups)):
            progress.report("Reading the examples", done / len(groups))

    def patches(self, example: Example) -> ExamplePatches:
        """Return what an example contributes to the filter."""
        if example not in self._patches:
            self._patches[example] = ExamplePatches.of(
                self.zoom.map_round(self._photos[example.image], example.box), example.box
            )
        return self._patches[example]

    def model(
        self, accepted: Sequence[Example], guessed: Sequence[Example], shares: np.ndarray, rejected: Sequence[Example]
    ) -> NetworkModel:
        """Fit a model. Each guessed positive counts for its share of an accepted one."""
        positives, shares = [*accepted, *guessed], np.concatenate([np.ones(len(accepted)), shares])
        patches, wrong = (
            [self.patches(example) for example in positives],
            [self.patches(example) for example in rejected],
        )
        pooled = np.array([example.pooled for example in (*patches, *wrong)])
        directions, weights = self.statistics.directions(pooled), (shares / shares.sum()).astype(np.float32)
        sides = np.log([boxes.extent(example.box) for example in positives])
        sizes, aspects = sides.mean(axis=1), sides[:, 0] - sides[:, 1]
        image_sizes = np.log([self._photos[example.image].size for example in positives])
        usual = UsualBox(float(weights @ sizes), float(weights @ (sizes - image_sizes)), float(weights @ aspects))
        patch_filter = PatchFilter.fit(self.statistics, patches, shares, wrong)
        sure = patches[: len(accepted)]
        profiles = [self._profile(example, patch_filter, usual) for example in accepted[:_PROFILED]]
        return NetworkModel(
            self.statistics,
            patch_filter,
            PatchFilter.fit(self.statistics, sure, np.ones(len(sure)), wrong) if guessed else patch_filter,
            replace(usual, profile=np.mean(profiles, axis=0)),
            math.sqrt(weights @ (sizes - usual.log_size) ** 2),
            math.sqrt(weights @ (aspects - usual.log_aspect) ** 2),
            unit_rows(weights @ unit_rows(pooled[: len(positives)])),
            unit_rows(weights @ directions[: len(positives)]),
            directions[: len(accepted)],
            directions[len(positives) :],
        )

    def _profile(self, example: Example, patch_filter: PatchFilter, usual: UsualBox) -> np.ndarray:
        patch_map = self.zoom.map_round(self._photos[example.image], example.box)
        responses = ResponseMap(patch_map, patch_filter, usual, self._photos[example.image].size)
        return ring_profile(responses.head_inputs(patch_map.in_patches(np.array([example.box])))[0])
