"""Detecting objects in one of a project's images, and explaining a detection by its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from gmmex.records import ImageInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.photos import photos_of
from gmmex.workflows.models.drawing import draw_heat_map
from gmmex_core.detections import Detection
from gmmex_core.detector.detector import MIN_PROBABILITY
from gmmex_core.detector.network_stage import NetworkStage
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.parts.part import Part
from gmmex_core.runtime.progress import Progress

_MAX_CONTRIBUTIONS = 4
_HEAT_MAP_SIDE, _SURROUND = 216, 0.25  # in pixels, and as a share of the box's size
_LEAST_HOT_RESPONSE = 4.0  # background standard deviations, so that a faint response stays cool


def detect_objects(project: Project, models: Sequence[Model], image: ImageInfo, progress: Progress) -> list[Detection]:
    """Return a set's detections in an image, the best first, down to the lowest score and without keypoints."""
    (photo,) = photos_of(project, [image])
    progress.check()
    together = ModelSet(tuple(replace(model, locator=None) for model in models))
    return together.detect_and_count(photo, min_score=MIN_PROBABILITY).detections


@dataclass(frozen=True)
class PartContribution:
    """What one part adds to a detection's log-odds (`share`), and the window in which it fired."""

    number: int  # of the part in the project
    part: Part
    share: float
    box: Box
    mirrored: bool


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a detection fired: its strongest parts, its reconstruction, its keypoints and the network's response."""

    parts: list[PartContribution]  # those that gave most
    picture: np.ndarray  # the box, reconstructed
    keypoints: dict[str, PlacedKeypoint]
    heat_map: np.ndarray | None  # uint8 RGB: the network's response in and round the box, if the detector has one


def explain(
    project: Project, model: Model, numbers: Sequence[int], image: ImageInfo, detection: Detection
) -> Explanation:
    """Explain one detection. `numbers` are those that the model's parts have in the project."""
    (photo,) = photos_of(project, [image])
    reasons = [
        PartContribution(
            numbers[contribution.part],
            model.parts[contribution.part],
            contribution.share,
            contribution.box,
            contribution.mirrored,
        )
        for contribution in model.explain(photo, detection)[:_MAX_CONTRIBUTIONS]
    ]
    stage = model.detector and model.detector.network_stage
    heat_map = _heat_map(stage, photo, detection.box) if stage else None
    has_anchors = any(part.anchor for part in model.parts)
    keypoints = {}
    if model.locator and (has_anchors or model.locator.heat_maps):
        keypoints = model.keypoints(photo, detection.box)
    if not has_anchors:
        return Explanation(reasons, np.zeros((1, 1)), keypoints, heat_map)
    made = model.reconstruct(photo, detection.box)
    return Explanation(reasons, made.within(made.picture), keypoints, heat_map)


def _heat_map(stage: NetworkStage, photo: Photo, box: Box) -> np.ndarray:
    """Draw the network stage's response over a box and its surroundings."""
    region = boxes.intersection(boxes.grown(box, _SURROUND * boxes.size(box)), photo.box)
    sides = np.array(boxes.extent(region))
    width, height = np.ceil(sides * _HEAT_MAP_SIDE / sides.max()).astype(int).tolist()
    picture = Image.fromarray(photo.load()).resize((width, height), box=region)
    responses = stage.responses_in(photo, region, width, height)
    return draw_heat_map(np.asarray(picture), responses / max(responses.max(), _LEAST_HOT_RESPONSE), _HEAT_MAP_SIDE)
