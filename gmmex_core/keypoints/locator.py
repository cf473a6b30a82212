"""Placing every named keypoint in an object's box, from the parts' votes.

Each part's best window, facing each way, votes for every keypoint with a Gaussian at a learned offset. A
mirrored window votes for the mirror image, with left and right swapped. The training objects' poses are
then weighted by how well they agree with all the votes, which settles keypoints that the votes leave open.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.labels import MirrorPairs, mirrored_name
from gmmex_core.scan.region_search import RegionScope

SCOPE = RegionScope(level_radius=2, centred=True)
VOTE = ("x", "y", "spread_x", "spread_y", "intercept", "slope", "typical_score", "visibility")
CORRECT_WITHIN = 0.1  # of the box's longer side

_GRID = 48
_CENTRES = ((np.arange(_GRID) + 0.5) / _GRID * 1.2 - 0.1).astype(np.float32)  # as shares of the box
_VOTERS = 200  # the strongest, for each keypoint and side


def twins_of(names: tuple[str, ...], pairs: MirrorPairs | None = None) -> np.ndarray:
    """Which keypoint each becomes in the mirror image."""
    mirrored = [mirrored_name(name, pairs) for name in names]
    return np.array([names.index(twin) if twin in names else index for index, twin in enumerate(mirrored)])


@dataclass(frozen=True)
class PlacedKeypoint:
    x: float
    y: float
    confidence: float  # the belief that the keypoint is within a tenth of the box's longer side of here


@dataclass(frozen=True, eq=False)
class KeypointLocator:
    names: tuple[str, ...]
    votes: np.ndarray  # (parts, keypoints, VOTE). Offsets and spreads are in window sizes.
    poses: np.ndarray  # (objects, keypoints, 2), as shares of each box; NaN where it is not visible
    twins: np.ndarray  # the index of the keypoint that each becomes in the mirror image

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "KeypointLocator | None":
        """From a model's arrays, if they hold one."""
        if "keypoint_names" not in arrays:
            return None
        names = tuple(arrays["keypoint_names"].tolist())
        twins = arrays["keypoint_twins"] if "keypoint_twins" in arrays else twins_of(names)
        return cls(names, arrays["keypoint_votes"], arrays["keypoint_poses"], twins)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "keypoint_names": np.array(self.names),
            "keypoint_votes": self.votes,
            "keypoint_poses": self.poses,
            "keypoint_twins": self.twins,
        }

    @cached_property
    def _pose_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The poses and their mirror images on the grid: whether visible, row and column."""
        poses = np.concatenate([self.poses, (1, 0) + self.poses[:, self.twins] * (-1, 1)])
        cells = np.clip((np.nan_to_num(poses) + 0.1) / 1.2 * _GRID, 0, _GRID - 1).astype(int)
        return ~np.isnan(poses[..., 0]), cells[..., 1], cells[..., 0]

    def _vote_maps(self, hits: np.ndarray, box: Box) -> np.ndarray:
        """(keypoints, rows, columns), each with a mean of one."""
        corner, extent = np.array(box[:2]), np.array(boxes.extent(box))
        maps = np.full((len(self.names), _GRID, _GRID), 1e-20, np.float32)
        for side in range(2):
            found = np.flatnonzero(np.isfinite(hits["score"][:, side]))
            windows, votes = hits["box"][found, side], self.votes[found].transpose(2, 1, 0)
            size = np.sqrt((windows[:, 2:] - windows[:, :2]).prod(axis=1))
            excess = hits["score"][found, side] - votes[6]
            spreads = votes[2:4] * size / extent[:, None, None] + 0.01
            weights = (
                expit(votes[4] + votes[5] * excess)
                * votes[7]
                * np.exp(np.minimum(excess, 2) / 2)
                / spreads.prod(axis=0)
            )
            centres = ((windows[:, :2] + windows[:, 2:]) / 2 - corner).T[:, None]
            targets = (centres + size * votes[:2] * [[[1 - 2 * side]], [[1]]]) / extent[:, None, None]
            best = np.arange(len(self.names))[:, None], np.argsort(-weights, axis=1)[:, :_VOTERS]
            across, down = (
                np.exp(
                    -0.5
                    * np.minimum(
                        ((_CENTRES - at[best][..., None].astype("f")) / spread[best][..., None].astype("f")) ** 2, 40
                    )
                )
                for at, spread in zip(targets, spreads, strict=True)
            )
            cast = (down * np.maximum(weights[best], 1e-12)[..., None].astype("f")).swapaxes(1, 2) @ across
            maps += cast[self.twins] if side else cast
        return maps / maps.mean(axis=(1, 2), keepdims=True)

    def place(self, hits: np.ndarray, box: Box) -> dict[str, PlacedKeypoint]:
        """From the parts' hits [part, side] in this box, found under SCOPE."""
        (width, height), every = boxes.extent(box), np.arange(len(self.names))
        stretch = np.sqrt(max(width, height) / np.array([np.inf, height, width]))

        def blurred(maps: np.ndarray, cells: float) -> np.ndarray:
            return gaussian_filter(maps, cells * stretch, mode="constant", truncate=3)

        maps, (visible, rows, columns) = self._vote_maps(hits, box), self._pose_cells
        agreement = (np.log(blurred(maps, 1) + 0.3)[every, rows, columns] * visible).sum(axis=1) / visible.sum(axis=1)
        weights = np.exp(6 * (agreement - agreement.max()))[:, None] * visible
        cells = (every * _GRID + rows) * _GRID + columns
        prior = np.bincount(cells.ravel(), weights.ravel(), maps.size).reshape(maps.shape).astype(np.float32)
        bandwidth = 2.5 * (1000 / len(visible)) ** (1 / 6)  # few poses leave gaps between them
        belief = (maps + 0.05) * (blurred(prior, bandwidth) + 1e-9)
        row, column = np.divmod(blurred(belief, 2).reshape(len(every), -1).argmax(axis=1), _GRID)

        # The answer is the mean of the belief round its peak, which is finer than the grid.
        xs, ys = box[0] + _CENTRES * width, box[1] + _CENTRES * height
        distances = np.hypot(xs - xs[column, None, None], ys[:, None] - ys[row, None, None])
        near = belief * (distances <= CORRECT_WITHIN * max(width, height))
        mass = near.sum(axis=(1, 2))
        found = near.sum(axis=1) @ xs / mass, near.sum(axis=2) @ ys / mass, mass / belief.sum(axis=(1, 2))
        return {
            name: PlacedKeypoint(*values) for name, values in zip(self.names, np.transpose(found).tolist(), strict=True)
        }
