"""Placing every named keypoint in an object's box, from the parts' votes.

Each part's best window, facing each way, votes for every keypoint with a Gaussian at a learned offset. A
mirrored window votes for the mirror image, with left and right swapped. The training objects' poses are
then weighted by how well they agree with all the votes, which settles keypoints that the votes leave open.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from gmmex_core.arrays import Arrays, prefixed, under
from gmmex_core.features.pretrained import patch_maps
from gmmex_core.features.pretrained.weights import SHA256
from gmmex_core.finding.scanner_arrays import check_network
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.geometry.iou import box_sizes
from gmmex_core.keypoints.averaged_looks import AveragedLooks
from gmmex_core.keypoints.pose_estimator import PoseEstimator
from gmmex_core.labels import Instance, MirrorPairs, mirrored_name, pairs_by_name
from gmmex_core.scan.region_search import RegionScope

SCOPE = RegionScope(level_radius=2, centred=True)  # where the parts that vote are sought
# One part's vote for one keypoint: the mean and the standard deviation of its offset from the window's centre, the
# sigmoid from the window's score above the typical one to its being right, and how often the keypoint is visible.
VOTE = ("x", "y", "spread_x", "spread_y", "intercept", "slope", "typical_score", "visibility")
CORRECT_WITHIN = 0.1  # of the box's longer side

_NETWORK = "keypoint_network_"  # the prefix of the heat maps' arrays
_NETWORK_NAMES = {"features": np.array(patch_maps.KEY), "weights_sha256": np.array(SHA256)}
_GRID = 48  # cells each way in a map of votes, which covers the box and a tenth more on each side
_CENTRES = ((np.arange(_GRID) + 0.5) / _GRID * 1.2 - 0.1).astype(np.float32)  # as shares of the box
_VOTERS = 200  # the strongest, for each keypoint and side


def twins_of(names: tuple[str, ...], pairs: MirrorPairs | None = None) -> np.ndarray:
    """Return the index of the keypoint that each one becomes in the mirror image."""
    mirrored = [mirrored_name(name, pairs) for name in names]
    return np.array([names.index(twin) if twin in names else index for index, twin in enumerate(mirrored)])


def twins_in(instance: Instance, names: tuple[str, ...]) -> np.ndarray:
    """Return `twins_of` for an object's category. If it lists no pairs, the names decide."""
    return twins_of(names, pairs_by_name(names) if instance.mirror_pairs is None else instance.mirror_pairs)


def poses_in_boxes(instances: Sequence[Instance], names: Sequence[str]) -> np.ndarray:
    """Return the objects' keypoints as shares of their boxes: float32 (objects, keypoints, 2), NaN where hidden."""
    points = np.array([instance.points(names) for instance in instances], np.float32)
    objects = np.array([instance.box for instance in instances], np.float32)[:, None]
    return (points - objects[..., :2]) / (objects[..., 2:] - objects[..., :2])


@dataclass(frozen=True)
class PlacedKeypoint:
    """Where a model puts one named keypoint.

    Attributes
    ----------
    x, y : float
        In pixels of the image.
    confidence : float
        The belief, from 0 to 1, that the keypoint lies within a tenth of the box's longer side of here. With the
        pretrained network, it is also low for a keypoint that is hidden.
    """

    x: float
    y: float
    confidence: float


@dataclass(frozen=True, eq=False)
class KeypointLocator:
    """The parts' learned votes and the training objects' poses, from which keypoints are placed."""

    names: tuple[str, ...]
    votes: np.ndarray  # (parts, keypoints, VOTE). Offsets and spreads are in window sizes.
    poses: np.ndarray  # (objects, keypoints, 2), as shares of each box; NaN where it is not visible
    twins: np.ndarray  # the index of the keypoint that each becomes in the mirror image
    heat_maps: PoseEstimator | AveragedLooks | None = None  # on the network's features, in place of the votes

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "KeypointLocator | None":
        """Return the locator in a model's arrays, if they hold one."""
        if "keypoint_names" not in arrays:
            return None
        names = tuple(arrays["keypoint_names"].tolist())
        twins = arrays["keypoint_twins"] if "keypoint_twins" in arrays else twins_of(names)
        network = under(_NETWORK, arrays)
        heat_maps = _read_heat_maps(network, len(names)) if network else None
        return cls(names, arrays["keypoint_votes"], arrays["keypoint_poses"], twins, heat_maps)

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the locator as the arrays of a model file."""
        return {
            "keypoint_names": np.array(self.names),
            "keypoint_votes": self.votes,
            "keypoint_poses": self.poses,
            "keypoint_twins": self.twins,
        } | (prefixed(_NETWORK, _NETWORK_NAMES | self.heat_maps.arrays()) if self.heat_maps else {})

    def named(self, placed: np.ndarray) -> dict[str, PlacedKeypoint]:
        """Return rows of x, y and confidence by their keypoints' names."""
        return {name: PlacedKeypoint(*values) for name, values in zip(self.names, placed.tolist(), strict=True)}

    @cached_property
    def _pose_cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The poses and their mirror images on the grid, as arrays (poses, keypoints): visible, row and column."""
        poses = np.concatenate([self.poses, (1, 0) + self.poses[:, self.twins] * (-1, 1)])
        cells = np.clip((np.nan_to_num(poses) + 0.1) / 1.2 * _GRID, 0, _GRID - 1).astype(int)
        return ~np.isnan(poses[..., 0]), cells[..., 1], cells[..., 0]

    def _vote_maps(self, hits: np.ndarray, box: Box) -> np.ndarray:
        """Return the sum of the parts' Gaussian votes as (keypoints, rows, columns), each map with a mean of one."""
        corner, extent = np.array(box[:2]), np.array(boxes.extent(box))
        maps = np.full((len(self.names), _GRID, _GRID), 1e-20, np.float32)
        for side, x_sign in enumerate((1, -1)):
            voters = np.flatnonzero(np.isfinite(hits["score"][:, side]))
            windows = hits["box"][voters, side]
            sizes = box_sizes(windows)
            # Arrays are (keypoints, voters), after an axis for x and y where they have both.
            votes = self.votes[voters].transpose(2, 1, 0)
            offsets, offset_spreads = votes[:2], votes[2:4]
            intercept, slope, typical_score, visibility = votes[4:]

            excess = hits["score"][voters, side] - typical_score
            spreads = offset_spreads * sizes / extent[:, None, None] + 0.01
            reliability = expit(intercept + slope * excess) * visibility
            weights = reliability * np.exp(np.minimum(excess, 2) / 2) / spreads.prod(axis=0)
            centres = ((windows[:, :2] + windows[:, 2:]) / 2 - corner).T[:, None]
            targets = (centres + sizes * offsets * [[[x_sign]], [[1]]]) / extent[:, None, None]

            strongest = np.arange(len(self.names))[:, None], np.argsort(-weights, axis=1)[:, :_VOTERS]
            across = _gaussians(targets[0][strongest], spreads[0][strongest])
            down = _gaussians(targets[1][strongest], spreads[1][strongest])
            down *= np.maximum(weights[strongest], 1e-12)[..., None].astype(np.float32)
            summed = down.swapaxes(1, 2) @ across
            maps += summed[self.twins] if side else summed
        return maps / maps.mean(axis=(1, 2), keepdims=True)

    def place(self, hits: np.ndarray, box: Box) -> dict[str, PlacedKeypoint]:
        """Place every keypoint in a box, from the parts' HITs [part, side] that were found there under SCOPE."""
        width, height = boxes.extent(box)
        keypoints = np.arange(len(self.names))
        stretch = np.sqrt(max(width, height) / np.array([np.inf, height, width]))  # no blur from one map to the next

        def blurred(maps: np.ndarray, cells: float) -> np.ndarray:
            return gaussian_filter(maps, cells * stretch, mode="constant", truncate=3)

        # The prior is the training poses, each weighted by how well it agrees with the votes.
        maps = self._vote_maps(hits, box)
        visible, rows, columns = self._pose_cells
        log_votes = np.log(blurred(maps, 1) + 0.3)[keypoints, rows, columns]
        agreement = (log_votes * visible).sum(axis=1) / visible.sum(axis=1)
        weights = np.exp(6 * (agreement - agreement.max()))[:, None] * visible
        cells = (keypoints * _GRID + rows) * _GRID + columns
        prior = np.bincount(cells.ravel(), weights.ravel(), maps.size).reshape(maps.shape).astype(np.float32)
        bandwidth = 2.5 * (1000 / len(visible)) ** (1 / 6)  # few poses leave gaps between them
        belief = (maps + 0.05) * (blurred(prior, bandwidth) + 1e-9)
        peak_row, peak_column = np.divmod(blurred(belief, 2).reshape(len(keypoints), -1).argmax(axis=1), _GRID)

        # The answer is the mean of the belief round its peak, which is finer than the grid.
        xs, ys = box[0] + _CENTRES * width, box[1] + _CENTRES * height
        distances = np.hypot(xs - xs[peak_column, None, None], ys[:, None] - ys[peak_row, None, None])
        near_peak = belief * (distances <= CORRECT_WITHIN * max(width, height))
        mass = near_peak.sum(axis=(1, 2))
        x, y = near_peak.sum(axis=1) @ xs / mass, near_peak.sum(axis=2) @ ys / mass
        confidence = mass / belief.sum(axis=(1, 2))
        placed = np.transpose([x, y, confidence]).tolist()
        return {name: PlacedKeypoint(*values) for name, values in zip(self.names, placed, strict=True)}


def _read_heat_maps(arrays: Arrays, keypoints: int) -> PoseEstimator | AveragedLooks:
    check_network(arrays)
    return AveragedLooks.read(arrays, keypoints) if "filters" in arrays else PoseEstimator.read(arrays, keypoints)


def _gaussians(means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Return (..., _GRID): a Gaussian of height one along an axis of the grid, for each mean and standard deviation."""
    standardised = (_CENTRES - means[..., None].astype(np.float32)) / spreads[..., None].astype(np.float32)
    return np.exp(-0.5 * np.minimum(standardised**2, 40))
