"""Gathering what a project knows that a detector can learn from, besides the category's boxes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gmmex.records import Category, Decision
from gmmex.store import labels
from gmmex.store.categories import list_categories
from gmmex.store.project import Project
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.near_copies import scenes_of
from gmmex_core.detector.competition import Rivalry, do_compete
from gmmex_core.detector.training.training_set import TrainingSet, usable_objects
from gmmex_core.geometry.iou import best_ious
from gmmex_core.labels import Instance, indices_by_image

_SAME_BOX_IOU = 0.9


def detector_data(project: Project, data: CategoryDataset, category: Category, method: str) -> TrainingSet:
    """Gather a detector's training set from a category's data.

    It has the usable objects, which of them Find made, which images are near-copies, the rejected matches, and
    the categories that it competes with.
    """
    positions = data.positions
    with project.reading() as db:
        exemplars = labels.list_exemplars(db, category_id=category.id)
        decisions = [decision for box in exemplars for decision in labels.list_decisions(db, exemplar_id=box.id or 0)]

    def windows(chosen: Iterable[Decision]) -> list[Instance]:
        return [Instance(positions[match.image_id], match.box) for match in chosen if match.image_id in positions]

    accepted = windows(decision for decision in decisions if decision.accepted)
    instances = list(data.instances)
    by_image = indices_by_image(data.instances)
    for image, rows in indices_by_image(accepted).items():
        indices = by_image.get(image, [])
        boxes = np.array([instances[index].box for index in indices]).reshape(-1, 4)
        _, ious = best_ious(boxes, np.array([accepted[row].box for row in rows]))
        for index in np.array(indices, int)[ious >= _SAME_BOX_IOU].tolist():
            instances[index] = replace(instances[index], from_search=True)

    scenes = scenes_of(
        project, [image for place, image in enumerate(data.images) if image.finished or place in by_image]
    )
    photos = [
        replace(photo, scene=scenes.get(image.id, "")) for image, photo in zip(data.images, data.photos, strict=True)
    ]
    rivals = _rivals(project, data, category)
    return replace(
        usable_objects(photos, instances, category.name, method),
        rejected=windows(match for match in decisions if not match.accepted),
        rivalry=Rivalry(category.name, tuple(rivals)),
        rival_objects=[
            Instance(image, tuple(box))
            for by_image in rivals.values()
            for image, found in by_image.items()
            for box in found.tolist()
        ],
    )


def _rivals(project: Project, data: CategoryDataset, category: Category) -> dict[str, dict[int, np.ndarray]]:
    """Return the boxes of the categories that compete with this one, by name and then by the image's position."""
    positions = data.positions
    with project.reading() as db:
        boxes = {
            other.name: {
                positions[image_id]: np.array(found)
                for image_id, found in labels.boxes_by_image(db, other.id).items()
                if image_id in positions
            }
            for other in list_categories(db)
        }
    own = boxes.pop(category.name, {})
    return {name: by_image for name, by_image in boxes.items() if by_image and do_compete(own, by_image)}
