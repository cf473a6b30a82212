"""Turning accepted matches into labels."""

from collections.abc import Sequence
from dataclasses import replace

from gmmex.records import Category, Decision, ExemplarBox, ImageInfo, Keypoint, ObjectBox
from gmmex.store import labels
from gmmex.store.project import Connection
from gmmex.workflows.edits import SetCategory, Step, Swap
from gmmex_core import boxes
from gmmex_core.labels import mirrored_name

_SAME = 0.5  # IoU


def _accepted(exemplar: ExemplarBox, decisions: Sequence[Decision]) -> list[Decision]:
    """The exemplar is one of its own kind too."""
    return [
        Decision(None, exemplar.image_id, exemplar.id or 0, exemplar.box, True),
        *(each for each in decisions if each.accepted),
    ]


def as_objects(
    db: Connection, exemplar: ExemplarBox, decisions: Sequence[Decision], known: dict[int, ImageInfo]
) -> Swap:
    """An object box for each that has none yet, cut to its image."""
    labelled, new = labels.boxes_by_image(db, exemplar.category_id), []
    for each in _accepted(exemplar, decisions):
        image = known[each.image_id]
        box = boxes.rounded(boxes.intersection(each.box, (0, 0, image.width, image.height)))
        if boxes.area(box) and all(boxes.iou(box, other) < _SAME for other in labelled.setdefault(image.id, [])):
            labelled[image.id].append(box)
            new.append(ObjectBox(None, image.id, exemplar.category_id, box))
    return Swap((), new)


def as_keypoints(
    db: Connection, exemplar: ExemplarBox, decisions: Sequence[Decision], category: Category, name: str
) -> tuple[list[Step], int, int]:
    """A keypoint at each one's centre, on the smallest object round it that has none of this name.

    In a mirrored match, left and right are swapped. Returns the steps, how many are placed, and how many
    lie in no object.
    """
    objects: dict[int, list[ObjectBox]] = {}
    for shape in labels.list_objects(db, category_id=category.id):
        objects.setdefault(shape.image_id, []).append(shape)
    changed: dict[ObjectBox, ObjectBox] = {}
    names, placed, homeless = dict.fromkeys(category.keypoints), 0, 0
    for each in _accepted(exemplar, decisions):
        (x, y), own = boxes.centre(each.box), mirrored_name(name) if each.mirrored else name
        around = [
            shape for shape in objects.get(each.image_id, ()) if boxes.contains(shape.box, x, y) and not shape.crowd
        ]
        if not around:
            homeless += 1
            continue
        owner = min(around, key=lambda shape: boxes.area(shape.box))
        now = changed.get(owner, owner)
        if all(point.name != own for point in now.keypoints):
            changed[owner] = replace(now, keypoints=(*now.keypoints, Keypoint(own, round(x, 1), round(y, 1))))
            names[own], placed = None, placed + 1
    return (
        [SetCategory(replace(category, keypoints=tuple(names))), Swap(list(changed), list(changed.values()))],
        placed,
        homeless,
    )
