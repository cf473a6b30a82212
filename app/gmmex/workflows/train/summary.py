"""A few sentences that say what a training request would train, before it is run."""

from collections.abc import Sequence

from gmmex.records import Category, ExemplarBox, ModelInfo, ObjectBox
from gmmex.store import labels
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset.contents import ProjectContents
from gmmex.workflows.dataset.selection import training_images, usable_counts
from gmmex.workflows.train.checks import categories_for_detector, check_drawn_exemplars, check_sampling
from gmmex.workflows.train.request import TrainRequest


def describe_request(
    project: Project, contents: ProjectContents, models: Sequence[ModelInfo], request: TrainRequest
) -> str:
    """Say what a request would train, and what it would replace. Raises `GmmexError` if the trainer would refuse it."""
    image_ids = {image.id for image in training_images(list(contents.images.values()), request.split)}
    if request.detector:
        text = _describe_detectors(project, contents, request, image_ids)
        addition = f"It is added to '{request.name}'."
    else:
        text = _describe_parts(project, contents, request, image_ids)
        addition = f"Those that are new are added to '{request.name}'."
    if request.add:
        return f"{text} {addition}"
    if any(request.name in (model.name, model.set_name) for model in models):
        return f"{text} This replaces the model of that name."
    return text


def _describe_parts(project: Project, contents: ProjectContents, request: TrainRequest, image_ids: set[int]) -> str:
    """Count the exemplars, images and object boxes that parts would be trained from."""
    by_name = {category.name: category for category in contents.categories.values()}
    category = by_name.get(request.category or "", Category(0, ""))
    with project.reading() as db:
        objects_by_image, exemplars_by_image = labels.counts_by(db, "image_id", category_id=category.id)
    objects = sum(count for image_id, count in objects_by_image.items() if image_id in image_ids)
    if request.drawn:
        exemplars = sum(count for image_id, count in exemplars_by_image.items() if image_id in image_ids)
        check_drawn_exemplars(category, sum(exemplars_by_image.values()), exemplars, has_objects=objects > 0)
    else:
        check_sampling(request, category, has_objects=objects > 0)
        exemplars = request.parts + request.at_keypoints * len(category.keypoints)
    object_boxes = counted(objects, "object box") if objects else "no object boxes"
    text = f"{counted(exemplars, 'exemplar')}, {counted(len(image_ids), 'image')}, {object_boxes}."
    if request.drawn and (left_out := sum(contents.counts[ExemplarBox].values()) - exemplars) > 0:
        text += f" Left out: {counted(left_out, 'exemplar')} of other categories or splits."
    return text


def _describe_detectors(project: Project, contents: ProjectContents, request: TrainRequest, image_ids: set[int]) -> str:
    """Count the detectors that would be trained, their boxes, and the unfinished images among theirs."""
    with project.reading() as db:
        box_counts = usable_counts(db, image_ids)
    wanted = box_counts if request.category is None else {request.category: box_counts[request.category]}
    names = categories_for_detector(wanted, request.detector or "")
    text = f"{counted(len(names), 'detector')}, from {counted(sum(box_counts[name] for name in names), 'object box')}."
    labelled = [contents.images[image_id] for image_id in image_ids if contents.counts[ObjectBox].get(image_id)]
    if unfinished := sum(not image.finished for image in labelled):
        text += f" In {counted(unfinished, 'unfinished image')}, it will look for objects that have no box yet."
    return text
