"""Placing keypoints by heat maps in the graph: `place_in_detections`, for a `PoseEstimator` or `AveragedLooks`."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from gmmex_core.io.onnx_detector.geometry import interpolate
from gmmex_core.io.onnx_detector.looks import GraphLook
from gmmex_core.io.onnx_detector.patch_maps import GraphNetwork, GraphPatchMap, vectors_of
from gmmex_core.io.onnx_detector.photo import GraphPhoto
from gmmex_core.io.tracing.control_flow import repeat
from gmmex_core.io.tracing.symbol import Tensor, symbol
from gmmex_core.keypoints import averaged_looks, cascade, heat_maps, pose_estimator
from gmmex_core.keypoints.averaged_looks import AveragedLooks
from gmmex_core.keypoints.locator import KeypointLocator
from gmmex_core.keypoints.looks import patch_centres
from gmmex_core.keypoints.placing import WORTH_A_CLOSE_LOOK
from gmmex_core.keypoints.pose_estimator import FIRST_SIDE, LEAST_HEIGHT, SECOND_SIDE, PoseEstimator
from gmmex_core.keypoints.poses import UPRIGHT_PREFERENCE

# Gives a look's features, and its pixels if the network was run on them, or else None.
Viewer: TypeAlias = Callable[[GraphLook], tuple[Tensor, Tensor]]


def place_keypoints(
    locator: KeypointLocator,
    network: GraphNetwork,
    photo: GraphPhoto,
    whole: GraphPatchMap,
    boxes: Tensor,
    scores: Tensor,
) -> Tensor:
    """Return the x, y and confidence (boxes, keypoints, 3) for detections that come best first.

    The network looks again at the best and the likely. The rest are placed from `whole`, the map of the whole image.
    """

    def closely(look: GraphLook) -> tuple[Tensor, Tensor]:
        pixels = look.pixels(photo)
        return vectors_of(network.describe(pixels)), pixels

    def place_all(some: Tensor, view: Viewer, *, is_close: bool) -> Tensor:
        def place_one(index: Tensor, placed: Tensor) -> tuple[Tensor]:
            if isinstance(locator.heat_maps, AveragedLooks):
                points = _by_averaged_looks(locator.heat_maps, locator.twins, view, some[index], is_close=is_close)
            else:
                assert locator.heat_maps
                points = _by_upright_look(locator.heat_maps, locator.twins, view, some[index])
            return (np.concatenate([placed, points[None]]),)

        return repeat(some.shape[0], place_one, np.empty((0, len(locator.names), 3)))[0]

    close = np.maximum((scores >= WORTH_A_CLOSE_LOOK).sum(), 1)
    rough = place_all(boxes[close:], lambda look: (look.pooled(whole), None), is_close=False)
    return np.concatenate([place_all(boxes[:close], closely, is_close=True), rough])


def _by_upright_look(estimator: PoseEstimator, twins: np.ndarray, view: Viewer, box: Tensor) -> Tensor:
    """Return one object's keypoints as a `PoseEstimator` places them."""

    def locate(look: GraphLook, filters: np.ndarray, vectors: Tensor) -> tuple[Tensor, Tensor]:
        distances = symbol(heat_maps.patch_distances(look.side))
        return heat_maps.vote(*look.responses(filters, vectors), distances, heat_maps.BLUR, heat_maps.VOTE_RADIUS)

    centre, length = (box[:2] + box[2:]) / 2, pose_estimator.CROP * _lengths(box[2:] - box[:2])
    first = GraphLook(centre, length / FIRST_SIDE, FIRST_SIDE)
    points, heights = locate(first, estimator.first_filters, view(first)[0])
    turn = _turn_upright(estimator, twins, points, heights + LEAST_HEIGHT)
    second = GraphLook(centre, length / SECOND_SIDE, SECOND_SIDE, *turn)
    vectors, pixels = view(second)
    points, heights = locate(second, estimator.second_filters, vectors)
    if pixels is not None:
        points = _refine(estimator.regressors, cascade.brightness(pixels.transpose(1, 2, 0)), points)
    logs = np.log(heights + LEAST_HEIGHT)
    cues = np.column_stack([logs, np.minimum(logs - logs[twins], 0), np.ones(len(twins))])
    confidences = expit(np.vecdot(cues, estimator.confidence))
    return np.column_stack([second.in_image(points), confidences])[second.order(twins)]


def _turn_upright(estimator: PoseEstimator, twins: np.ndarray, pose: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the direction of the look in which a pose is most like the mean pose, and whether it is mirrored."""
    weights = weights / weights.sum()

    def standardised(points: Tensor) -> Tensor:
        centred = np.sqrt(weights)[:, None] * (points - weights @ points)
        return centred / (np.sqrt((centred**2).sum()) + 1e-9)

    mean, pose = estimator.mean_pose, standardised(pose)
    targets = map(standardised, [mean, mean[twins] * (-1, 1)] if estimator.can_mirror else [mean])
    fits = np.stack([symbol([(target * pose).sum(), (target * pose[:, ::-1] * (1, -1)).sum()]) for target in targets])
    best = (_lengths(fits) + UPRIGHT_PREFERENCE * fits[:, 0]).argmax(axis=0)
    strength = _lengths(fits[best])
    return np.where(strength > 1e-6, fits[best] / strength, (1, 0)), best == 1


def _refine(regressors: np.ndarray, image: Tensor, points: Tensor) -> Tensor:
    """Return keypoints as `cascade.refine` moves them in the second look's brightness."""
    length = SECOND_SIDE * cascade.PIXELS_IN_A_PATCH
    gradients, first = cascade.oriented_gradients(image), points * cascade.PIXELS_IN_A_PATCH
    places = first + cascade.STARTS[:, None]
    for cell, stage in zip(cascade.CELL_SIZES, regressors, strict=True):
        pooling = cascade.cell_pooling(length, cell)
        centres = places[..., None, :] + cell * cascade.CELL_OFFSETS + (length - 1) / 2
        histograms = interpolate(pooling @ gradients @ pooling, centres)
        histograms = histograms.reshape(len(cascade.STARTS), len(stage), 1, -1)
        features = np.sqrt(histograms / (histograms.mean(axis=-1, keepdims=True) + cascade.LEAST_CONTRAST) + 0.01)
        places = places + (features @ stage[:, :-1])[:, :, 0] + stage[:, -1]
    mean = places.mean(axis=0)
    variance = ((places - mean) ** 2).mean(axis=0).sum(axis=1, keepdims=True)
    return (first + (mean - first) / (1 + (variance / cascade.AGREEMENT**2) ** 2)) / cascade.PIXELS_IN_A_PATCH


def _by_averaged_looks(model: AveragedLooks, twins: np.ndarray, view: Viewer, box: Tensor, *, is_close: bool) -> Tensor:
    """Return one object's keypoints as `AveragedLooks` places them."""
    side = averaged_looks.SIDE
    plain = GraphLook((box[:2] + box[2:]) / 2, averaged_looks.CROP * (box[2:] - box[:2]).max() / side, side)
    looks = [plain]
    if is_close:
        looks.append(plain._replace(centre=plain.centre + plain.patch / 2, mirrored=model.can_mirror))
    if is_close and model.any_angle:
        cos, sin = math.cos(math.tau / 3), math.sin(math.tau / 3)
        looks += [
            plain._replace(direction=(cos, sin)),
            plain._replace(direction=(cos, -sin), mirrored=model.can_mirror),
        ]
    heats, centres, votes = [], [], []
    for look in looks:
        heat, targets = look.responses(model.filters, view(look)[0])
        heats.append(heat[:, look.order(twins)])
        centres.append(look.in_image(patch_centres(side)))
        votes.append(look.in_image(targets[:, look.order(twins)]))
    distances = _lengths(centres[0][:, None] - np.concatenate(centres)) / plain.patch
    radii = averaged_looks.BLUR, averaged_looks.VOTE_RADIUS
    points, heights = heat_maps.vote(np.concatenate(heats), np.concatenate(votes), distances, *radii)
    return np.column_stack([points, expit(model.sigmoid[0] * np.log(heights + LEAST_HEIGHT) + model.sigmoid[1])])


def _lengths(vectors: Tensor) -> Tensor:
    return np.sqrt(np.vecdot(vectors, vectors))
