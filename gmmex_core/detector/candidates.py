"""The detector's first stage: whole-object templates propose candidate boxes.

A hit is a window on which one template responds strongly. The candidates are the likeliest hits of all the templates,
after non-maximum suppression.
"""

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

# A HIT, with the index of its tile, the size prior that its score includes, and the log-odds that it is an object.
CANDIDATE = np.dtype([*HIT.descr, ("tile", np.int64), ("prior", np.float64), ("logit", np.float64)])
OCTAVES = np.linspace(2, 14, 61)  # log₂ of the sizes in pixels at which the size prior is tabulated
MAX_CANDIDATES = 200_000  # in one image

MIN_HITS = 4  # of a template in an image
HIT_NMS_IOU = 0.5  # among one template's hits
CANDIDATE_NMS_IOU = 0.65  # among those of all the templates
MAX_SCENE_SIZE = 1.25  # times a usual image's size
CANDIDATES_PER_OBJECT = 3  # at least, for each object that the hits' probabilities predict


@dataclass(frozen=True, eq=False)
class CandidateGenerator:
    """Whole-object templates, with what is needed to scan an image with them and to rank their hits.

    A hit's score is its template's response plus the prior for its size, both in background standard deviations. Its
    logit is that score through the template's own sigmoid.
    """

    templates: FilterBank
    cells: np.ndarray  # (templates,): a cell's side in pixels. A template is sought down to half of it
    sigmoids: np.ndarray  # (templates, 2): the slope and the intercept
    size_prior: np.ndarray  # at OCTAVES, in standard deviations
    image_size: float  # √(width · height) of a usual training image
    count: int  # of candidates in such an image

    @classmethod
    def read(cls, arrays: Arrays) -> "CandidateGenerator":
        """Make a generator from a model file's arrays. Raises `ValueError` or `KeyError` if they are faulty."""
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
        """Return the generator as the arrays of a model file."""
        return prefixed("template_", self.templates.arrays() | {"cell": self.cells, "sigmoid": self.sigmoids}) | {
            "size_prior": self.size_prior,
            "image_size": np.array(self.image_size),
            "hypotheses": np.array(self.count),
        }

    def scale_indices(self, photo: Photo, detail: float = 1.0) -> np.ndarray:
        """Return the finest scale index at which each template is sought, if its cells are `detail` times as large."""
        return finest_scale_index(self.templates.feature_map, self.cells * detail, self.image_size, photo.size)

    def _prior(self, photo: Photo, size: np.ndarray) -> np.ndarray:
        """Return what is added to the score of windows of these sizes, in pixels.

        An image larger than the training images may show more of the scene, or the same scene in more pixels. A window
        gets the higher of the two priors.
        """
        as_more_scene = np.interp(np.log2(size), OCTAVES, self.size_prior)
        as_more_pixels = np.interp(np.log2(size * self.image_size / photo.size), OCTAVES, self.size_prior)
        # More of the scene holds more objects too, so each window is no less likely to hold one.
        scene = min(photo.size, MAX_SCENE_SIZE * self.image_size)
        return np.maximum(as_more_scene + window_prior(size / scene), as_more_pixels + window_prior(size / photo.size))

    def usual_count(self, photo: Photo) -> int:
        """Return how many candidates an image gets at first: `count`, or more in proportion to a larger area."""
        return min(MAX_CANDIDATES, round(self.count * max(1, (photo.size / self.image_size) ** 2)))

    def count_for_tile(self, count: int, tile: ImageTile) -> int:
        """Return a tile's share of an image's `count` candidates. It is never less than a usual image gets."""
        return max(round(count * tile.share), self.count)

    def hits(self, photo: Photo, tile: ImageTile, pyramid: Pyramid, count: int) -> np.ndarray:
        """Return about twice `count` of a tile's windows, shared among the templates, as CANDIDATE without logits."""
        per_template = max(MIN_HITS, math.ceil(2 * count / len(self.templates)))
        prior = partial(self._prior, photo)
        finest = self.scale_indices(photo)
        scan = TiledScan(self.templates, finest, per_template, nms_iou=HIT_NMS_IOU, size_prior=prior)
        found = scan.hits(tile, pyramid)
        hits = np.zeros(len(found), CANDIDATE)
        hits[list(HIT.names or ())] = found
        for indices, filters in self.templates.groups:
            rows = np.isin(hits["filter"], indices)
            level_priors = prior(pyramid.levels["cell"] * math.sqrt(filters.extents[0].prod()))
            hits["prior"][rows] = level_priors[hits["level"][rows]]
        hits["box"] = photo.clip(hits["box"])
        return hits[box_sizes(hits["box"]) > 0]

    def calibrate(self, hits: np.ndarray) -> np.ndarray:
        """Fill in the hits' logits from their scores, in place, and return the hits."""
        slopes, intercepts = self.sigmoids[hits["filter"]].T
        hits["logit"] = slopes * hits["score"] + intercepts
        return hits

    def propose(self, photo: Photo, tile: ImageTile, pyramid: Pyramid) -> tuple[np.ndarray, np.ndarray]:
        """Return a tile's hits and the candidates among them. A tile full of objects is scanned again for more."""
        count = self.count_for_tile(self.usual_count(photo), tile)
        max_count = self.count_for_tile(MAX_CANDIDATES, tile)
        while True:
            hits = self.calibrate(self.hits(photo, tile, pyramid, count))
            candidates = select_candidates(hits, count)
            expected_objects = expit(candidates["logit"]).sum()
            if count >= max_count or CANDIDATES_PER_OBJECT * expected_objects <= count:
                return hits, candidates
            count = min(max_count, 3 * count)


def window_prior(share: np.ndarray) -> np.ndarray:
    """Return the prior for windows of this share of their image's size.

    Large windows are few, so each is likelier to hold an object.
    """
    return 0.5 * np.log2(share)


def select_candidates(hits: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` likeliest hits after non-maximum suppression, best first."""
    return hits[nms(hits["box"], hits["logit"], count, CANDIDATE_NMS_IOU)]
