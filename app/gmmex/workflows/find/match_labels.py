"""Turning accepted matches into labels."""

from collections.abc import Sequence
from dataclasses import replace

from gmmex.records import Category, Decision, ExemplarBox, ImageInfo, Keypoint, ObjectBox
from gmmex.store import labels
from gmmex.store.project import Project
from gmmex.workflows.dataset.box_matching import neighbours, overlapping
from gmmex.workflows.dataset.edits import ReplaceRecords, SetCategory, Step
from gmmex_core.geometry import boxes
from gmmex_core.labels import mirrored_name

_SAME_OBJECT_IOU = 0.5  # IoU


def _accepted_by_image(exemplar: ExemplarBox, decisions: Sequence[Decision]) -> dict[int, list[Decision]]:
    """Return the accepted matches of each image. The exemplar counts as a match of itself."""
    by_image = {exemplar.image_id: [Decision(None, exemplar.image_id, exemplar.id or 0, exemplar.box, True)]}
    for decision in decisions:
        if decision.accepted:
            by_image.setdefault(decision.image_id, []).append(decision)
    return by_image


def as_objects(
    project: Project, exemplar: ExemplarBox, decisions: Sequence[Decision], known: dict[int, ImageInfo]
) -> ReplaceRecords:
    """Make an object box, cut to its image, for each accepted match that has none yet."""
    with project.reading() as db:
        labelled = labels.boxes_by_image(db, exemplar.category_id)
    new = []
    for image_id, matches in _accepted_by_image(exemplar, decisions).items():
        whole = 0, 0, known[image_id].width, known[image_id].height
        wanted = list(filter(boxes.area, (boxes.rounded(boxes.intersection(match.box, whole)) for match in matches)))
        left_out = {index for index, _ in overlapping(wanted, labelled.get(image_id, []), _SAME_OBJECT_IOU)}
        for earlier, later in sorted(
            overlapping(wanted, wanted, _SAME_OBJECT_IOU)
        ):  # of two on one object, the first is kept
            if earlier < later and earlier not in left_out:
                left_out.add(later)
        kept = [box for index, box in enumerate(wanted) if index not in left_out]
        new += [ObjectBox(None, image_id, exemplar.category_id, box) for box in kept]
    return ReplaceRecords((), new)


def rejecting_deleted(project: Project, deleted: Sequence[ObjectBox]) -> ReplaceRecords:
    """Reject the accepted matches that these boxes of one image were made from, so that they count no longer."""
    with project.reading() as db:
        accepted = [match for match in labels.list_decisions(db, image_id=deleted[0].image_id) if match.accepted]
        categories = {exemplar.id: exemplar.category_id for exemplar in labels.list_exemplars(db)} if accepted else {}
    pairs = (
        overlapping([match.box for match in accepted], [shape.box for shape in deleted], _SAME_OBJECT_IOU)
        if accepted
        else []
    )
    wrong = {
        accepted[row] for row, index in pairs if categories[accepted[row].exemplar_id] == deleted[index].category_id
    }
    return ReplaceRecords(list(wrong), [replace(match, accepted=False) for match in wrong])


def _smallest_round(matches: Sequence[Decision], objects: Sequence[ObjectBox]) -> dict[int, ObjectBox]:
    """Return the smallest object that holds each match's centre, by the match's index."""
    objects = sorted(objects, key=lambda shape: boxes.area(shape.box))
    centres = [boxes.centre(match.box) for match in matches]
    radii = [max(boxes.extent(shape.box)) / 2 + 1 for shape in objects]
    owners: dict[int, ObjectBox] = {}
    for row, index in neighbours([boxes.centre(shape.box) for shape in objects], centres, radii):
        if boxes.contains(objects[row].box, *centres[index]):
            owners.setdefault(index, objects[row])
    return owners


def as_keypoints(
    project: Project, exemplar: ExemplarBox, decisions: Sequence[Decision], category: Category, name: str
) -> tuple[list[Step], int, int]:
    """Put a keypoint at the centre of each accepted match, on the smallest object round it unless that has one.

    In a mirrored match, left and right are swapped. Returns the steps, how many keypoints are placed, and how many
    matches lie in no object.
    """
    objects: dict[int, list[ObjectBox]] = {}
    with project.reading() as db:
        stored = labels.list_objects(db, category_id=category.id)
    for shape in stored:
        if not shape.crowd:
            objects.setdefault(shape.image_id, []).append(shape)
    changed: dict[ObjectBox, ObjectBox] = {}
    names = dict.fromkeys(category.keypoints)
    placed = 0
    outside = 0
    for image_id, matches in _accepted_by_image(exemplar, decisions).items():
        owners = _smallest_round(matches, objects.get(image_id, []))
        outside += len(matches) - len(owners)
        for index, owner in sorted(owners.items()):
            x, y = boxes.centre(matches[index].box)
            own = mirrored_name(name, category.mirror_pairs) if matches[index].mirrored else name
            now = changed.get(owner, owner)
            if all(point.name != own for point in now.keypoints):
                changed[owner] = replace(now, keypoints=(*now.keypoints, Keypoint(own, round(x, 1), round(y, 1))))
                names[own] = None
                placed = placed + 1
    return (
        [SetCategory(replace(category, keypoints=tuple(names))), ReplaceRecords(list(changed), list(changed.values()))],
        placed,
        outside,
    )
