"""Where objects might be: the best windows of whole-object templates."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from gmmex_core.arrays import Arrays, checked, prefixed, under
from gmmex_core.features.photo import Photo
from gmmex_core.features.pyramid import Pyramid
from gmmex_core.features.tiles import ImageTile
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.geometry.nms import nms
from gmmex_core.scan.filter_bank import FilterBank
from gmmex_core.scan.filters import HIT, finest_scale_index
from gmmex_core.scan.tiled_scan import TiledScan

CANDIDATE = np.dtype([*HIT.descr, ("tile", np.int64), ("prior", np.float64), ("logit", np.float64)])
OCTAVES = np.linspace(2, 14, 61)  # log₂ of the sizes at which the prior is kept
MAX_CANDIDATES = 200_000  # hypotheses in an image

_FEWEST_HITS = 4  # of a template in an image
_HIT_OVERLAP, _OVERLAP = 0.5, 0.65
_ABOUT_USUAL = 1.25  # times a usual image's size
_FOR_EACH_RIGHT = 3  # hypotheses, for each that is expected to be right


@dataclass(frozen=True, eq=False)
class CandidateGenerator:
    """A hit's score is its template's response plus the prior for its size. Its logit is that, calibrated."""

    templates: FilterBank
    cells: np.ndarray  # for each template, in pixels: it is sought down to half of this
    sigmoids: np.ndarray  # (templates, 2): the slope and the intercept
    size_prior: np.ndarray  # at OCTAVES, in standard deviations
    image_size: float  # √(width · height) of a usual training image
    count: int  # of hypotheses in such an image

    @classmethod
    def read(cls, arrays: Arrays) -> "CandidateGenerator":
        templates = FilterBank.read(under("template_", arrays))
        return cls(
            templates,
            checked(arrays, "template_cell", (len(templates),), 1),
            checked(arrays, "template_sigmoid", (len(templates), 2), -1e4, 1e4),
            checked(arrays, "size_prior", OCTAVES.shape, -1e3, 1e3),
            float(checked(arrays, "image_size", (), 1)),
            int(checked(arrays, "hypotheses", (), 1, MAX_CANDIDATES)),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return prefixed("template_", self.templates.arrays() | {"cell": self.cells, "sigmoid": self.sigmoids}) | {
            "size_prior": self.size_prior,
            "image_size": np.array(self.image_size),
            "hypotheses": np.array(self.count),
        }

    def scale_indices(self, photo: Photo, detail: float = 1.0) -> np.ndarray:
        """How deep each template is sought. With `detail`, how deep cells that much smaller would be."""
        return finest_scale_index(self.templates.feature_map, self.cells * detail, self.image_size, photo.size)

    def _prior(self, photo: Photo, size: np.ndarray) -> np.ndarray:
        """An image of another size may show more of the scene, or the same in other pixels. Either may hold."""
        resized = size * self.image_size / photo.size
        as_scene, as_pixels = (np.interp(np.log2(each), OCTAVES, self.size_prior) for each in (size, resized))
        # More of the scene holds more objects too, so each window is no less likely to hold one.
        scene = min(photo.size, _ABOUT_USUAL * self.image_size)
        return np.maximum(as_scene + window_prior(size / scene), as_pixels + window_prior(size / photo.size))

    def usual_count(self, photo: Photo) -> int:
        return min(MAX_CANDIDATES, round(self.count * max(1, (photo.size / self.image_size) ** 2)))

    def share_of(self, count: int, tile: ImageTile) -> int:
        """Of an image's hypotheses. However large the image, a tile has as many as a usual one."""
        return max(round(count * tile.share), self.count)

    def hits(self, photo: Photo, tile: ImageTile, pyramid: Pyramid, count: int) -> np.ndarray:
        """About twice `count` windows, shared among the templates, as CANDIDATE with no logit yet."""
        each = max(_FEWEST_HITS, math.ceil(2 * count / len(self.templates)))
        prior = partial(self._prior, photo)
        scan = TiledScan(self.templates, self.scale_indices(photo), each, nms_iou=_HIT_OVERLAP, size_prior=prior)
        found = scan.hits(tile, pyramid)
        hits = np.zeros(len(found), CANDIDATE)
        hits[list(HIT.names or ())] = found
        for indices, filters in self.templates.groups:
            rows = np.isin(hits["filter"], indices)
            priors = prior(pyramid.levels["cell"] * math.sqrt(filters.extents[0].prod()))
            hits["prior"][rows] = priors[hits["level"][rows]]
        hits["box"] = np.clip(hits["box"], 0, photo.box[2:] * 2)
        return hits[box_sizes(hits["box"]) > 0]

    def calibrate(self, hits: np.ndarray) -> np.ndarray:
        """Fill in the logits."""
        slopes, intercepts = self.sigmoids[hits["filter"]].T
        hits["logit"] = slopes * hits["score"] + intercepts
        return hits

    def propose(self, photo: Photo, tile: ImageTile, pyramid: Pyramid) -> tuple[np.ndarray, np.ndarray]:
        """The hits, and the hypotheses among them. A tile that turns out to be full of objects gets more."""
        count, most = self.share_of(self.usual_count(photo), tile), self.share_of(MAX_CANDIDATES, tile)
        while True:
            hits = self.calibrate(self.hits(photo, tile, pyramid, count))
            chosen = best_of(hits, count)
            if count >= most or _FOR_EACH_RIGHT * expit(chosen["logit"]).sum() <= count:
                return hits, chosen
            count = min(most, 3 * count)


def window_prior(share: np.ndarray) -> np.ndarray:
    """For windows of this share of their image's size. Large ones are few, so each is likelier to hold an object."""
    return 0.5 * np.log2(share)


def best_of(hits: np.ndarray, count: int) -> np.ndarray:
    """The hypotheses: the likeliest hits, without those that nearly repeat a better one."""
    return hits[nms(hits["box"], hits["logit"], count, _OVERLAP)]
