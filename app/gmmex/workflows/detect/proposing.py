"""A model's proposals: boxes and keypoints that are not labels until someone accepts them."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from gmmex.records import ImageInfo, Keypoint, Proposal
from gmmex.store import labels
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset.box_matching import overlapping
from gmmex.workflows.dataset.edits import ReplaceRecords
from gmmex.workflows.dataset.photos import photos_of
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box
from gmmex_core.keypoints.locator import PlacedKeypoint
from gmmex_core.model import Model
from gmmex_core.runtime.parallel import distributed_map
from gmmex_core.runtime.progress import Progress, Stopped

_LABELLED_IOU = 0.4  # IoU with a label, from which a detection is that object
_MIN_KEYPOINT_CONFIDENCE = 0.25  # the confidence that a keypoint needs to be proposed


def _keypoints(placed: dict[str, PlacedKeypoint], photo: Photo) -> tuple[Keypoint, ...]:
    inside = {
        name: p
        for name, p in placed.items()
        if p.confidence >= _MIN_KEYPOINT_CONFIDENCE and boxes.contains(photo.box, p.x, p.y)
    }
    return tuple(Keypoint(name, round(p.x, 1), round(p.y, 1)) for name, p in inside.items())


def keypoints_for(project: Project, model: Model, image: ImageInfo, box: Box) -> tuple[Keypoint, ...]:
    (photo,) = photos_of(project, [image])
    return _keypoints(model.keypoints(photo, box), photo) if model.locator else ()


def propose(
    project: Project,
    models: dict[int, Model],
    chosen: Sequence[ImageInfo],
    thresholds: dict[int, float],
    progress: Progress,
) -> dict[int, list[Proposal]]:
    """By image. The models and any thresholds are by category. A stop keeps what is done."""
    if not all(model.detector for model in models.values()):
        raise GmmexError("Proposing boxes needs a model with an object detector.")

    def run(pair: tuple[ImageInfo, Photo]) -> list[Proposal]:
        image, photo = pair
        return [
            Proposal(
                None, image.id, category, boxes.rounded(each.box), each.score, _keypoints(dict(each.keypoints), photo)
            )
            for category, model in models.items()
            for each in model.detect(photo, min_score=thresholds.get(category))
            if boxes.area(boxes.rounded(each.box))
        ]

    found: dict[int, list[Proposal]] = {}
    with suppress(Stopped):
        for image, proposals in zip(
            chosen, distributed_map(run, zip(chosen, photos_of(project, chosen), strict=True)), strict=True
        ):
            found[image.id] = proposals
            progress.report("Proposing boxes", len(found) / len(chosen))
    return found


def replacing_proposals(
    db: Connection, found: dict[int, list[Proposal]], categories: Collection[int]
) -> ReplaceRecords:
    """The step that puts these in place of their images' earlier ones, less any that are labelled as anything."""
    labelled = labels.boxes_by_image(db, 0, others=True)
    before = [old for old in labels.list_proposals(db) if old.category_id in categories and old.image_id in found]
    after = []
    for image_id, proposals in found.items():
        wanted = [proposal for proposal in proposals if proposal.category_id in categories]
        pairs = overlapping([proposal.box for proposal in wanted], labelled.get(image_id, []), _LABELLED_IOU)
        on_a_label = {index for index, _ in pairs}
        after += [proposal for index, proposal in enumerate(wanted) if index not in on_a_label]
    return ReplaceRecords(before, after)
