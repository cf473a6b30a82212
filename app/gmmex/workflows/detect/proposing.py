"""A model's proposals: boxes and keypoints that are not labels until someone accepts them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TypeVar

from gmmex.records import ImageInfo, Keypoint, Proposal
from gmmex.store import labels
from gmmex.store.project import Project
from gmmex.workflows.dataset.box_matching import overlapping
from gmmex.workflows.dataset.edits import ReplaceRecords
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.detections import Detection
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.model import Model
from gmmex_core.model_set import ModelSet
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress, Stopped

_LABELLED_IOU = 0.4  # IoU with a label, from which a detection is that object
_MIN_KEYPOINT_CONFIDENCE = 0.4  # the confidence that a keypoint needs to be proposed
_Found = TypeVar("_Found", Detection, Proposal)


def _keypoints(placed: dict[str, PlacedKeypoint], photo: Photo) -> tuple[Keypoint, ...]:
    """Keep the placed keypoints that are confident and inside the image."""
    inside = {
        name: point
        for name, point in placed.items()
        if point.confidence >= _MIN_KEYPOINT_CONFIDENCE and boxes.contains(photo.box, point.x, point.y)
    }
    return tuple(Keypoint(name, round(point.x, 1), round(point.y, 1)) for name, point in inside.items())


def keypoints_for(project: Project, model: Model, image: ImageInfo, box: Box) -> tuple[Keypoint, ...]:
    """Return the keypoints that a model proposes for an object's box."""
    (photo,) = photos_of(project, [image])
    return _keypoints(model.keypoints(photo, box), photo) if model.locator else ()


def propose(
    project: Project,
    models: dict[int, Model],
    chosen: Sequence[ImageInfo],
    thresholds: dict[int, float],
    progress: Progress,
) -> dict[int, list[Proposal]]:
    """Detect objects in the chosen images, and return them as proposals by image id. A stop keeps what is done.

    `models` and `thresholds` are by category id. The models are applied as one set, and a category without a threshold
    has its detector's own.
    """
    if not all(model.detector for model in models.values()):
        raise GmmexError("Proposing boxes needs a model with an object detector.")
    together = ModelSet(tuple(models.values()))
    category_ids = {model.category: category for category, model in models.items()}
    least = {category: model.detector.threshold for category, model in models.items() if model.detector} | thresholds
    min_score = min(least.values()) if thresholds else None

    def run(pair: tuple[ImageInfo, Photo]) -> list[Proposal]:
        image, photo = pair
        proposals = []
        for detection in together.detect_and_count(photo, min_score=min_score).detections:
            category, box = category_ids[detection.category], boxes.rounded(detection.box)
            if (min_score is None or detection.score >= least[category]) and boxes.area(box):
                keypoints = _keypoints(dict(detection.keypoints), photo)
                proposals.append(Proposal(None, image.id, category, box, detection.score, keypoints))
        return proposals

    found: dict[int, list[Proposal]] = {}
    with suppress(Stopped):
        for image, proposals in zip(
            chosen, distributed_map(run, zip(chosen, photos_of(project, chosen), strict=True)), strict=True
        ):
            found[image.id] = proposals
            progress.report("Proposing boxes", len(found) / len(chosen))
    return found


def off_labels(found: Sequence[_Found], label_boxes: Sequence[Box]) -> list[_Found]:
    """Return the detections or proposals that are on none of an image's labelled objects."""
    on_a_label = {index for index, _ in overlapping([item.box for item in found], label_boxes, _LABELLED_IOU)}
    return [item for index, item in enumerate(found) if index not in on_a_label]


def replacing_proposals(
    project: Project, found: dict[int, list[Proposal]], categories: Collection[int]
) -> ReplaceRecords:
    """Make the step that replaces the earlier proposals of some categories on the images in `found`.

    A proposal that overlaps a labelled object of any category is left out.
    """
    with project.reading() as db:
        labelled = labels.boxes_by_image(db, 0, others=True)
        before = [old for old in labels.list_proposals(db) if old.category_id in categories and old.image_id in found]
    after = []
    for image_id, proposals in found.items():
        wanted = [proposal for proposal in proposals if proposal.category_id in categories]
        after += off_labels(wanted, labelled.get(image_id, []))
    return ReplaceRecords(before, after)
