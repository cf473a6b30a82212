"""The model, images and objects that an evaluation is about."""

from dataclasses import dataclass, replace
from typing import Any

from gmmex.records import ModelInfo
from gmmex.store import images
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.evaluate.held_out import held_out_among, held_out_images
from gmmex_core.errors import GmmexError


@dataclass(frozen=True, eq=False)
class EvaluationSet:
    """The model that was scored, and the images and objects that it was scored on."""

    info: ModelInfo
    part_numbers: list[int]  # of its parts that are enabled
    data: CategoryDataset
    # How many of the images the model was trained on, near-copies included. None if its file did not say.
    not_held_out: int | None

    def describe(self, objects: int | None = None) -> str:
        """Say what was scored, and whether it was held out.

        `objects` is the total, if other categories were scored too.
        """
        splits = sorted({f"'{image.split}'" if image.split else "no split" for image in self.data.images})
        scored = (
            f"{counted(objects or len(self.data.instances), 'object')} in {counted(len(self.data.images), 'image')}"
        )
        held = (
            f"{self.not_held_out:,} of them NOT held out (trained on, or a near-copy of one that was): "
            "the score is too high"
            if self.not_held_out
            else "all held out from training"
        )
        held = "which the imported model may have been trained on" if self.not_held_out is None else held
        return f"{scored} of {' and '.join(splits)}, {held}."

    def place(self, index: int) -> dict[str, Any]:
        """Return the image name and the box by which predictions identify one object."""
        instance = self.data.instances[index]
        return {"image": self.data.images[instance.image].name, "box": instance.box}


def choose_evaluation_set(
    project: Project, info: ModelInfo, numbers: list[int], task: str, split: str | None
) -> EvaluationSet:
    """Choose what to score a model on, from a split's images or with no split from the held-out ones.

    Detection is scored on the finished images among them, and the other tasks on those with the category's objects.
    `numbers` are those of the model's enabled parts. Raises `GmmexError` if there is nothing to score against.
    """
    with project.reading() as db:
        all_images = images.list_images(db)
    chosen = selection.in_split(all_images, split) if split else held_out_images(project, all_images, info)
    with project.reading() as db:
        data = CategoryDataset.read(project, db, chosen, info.category.id)
    instances = [instance for instance in data.instances if instance.keypoints or task != "keypoints"]
    if not instances:
        what = "with visible keypoints" if task == "keypoints" else "to score against"
        raise GmmexError(f"These {counted(len(chosen), 'image')} have no boxes of '{info.category.name}' {what}.")
    scored = list(dict.fromkeys(instance.image for instance in instances))
    if task == "detection":
        scored = [image for image, photo in enumerate(data.photos) if photo.complete]
        instances = [instance for instance in instances if data.photos[instance.image].complete]
        if not instances:
            raise GmmexError(
                f"None of these images that has boxes of '{info.category.name}' is finished, so a detection without a "
                "box may be right. Box every object in some of them, and mark those finished."
            )
    used = {image: position for position, image in enumerate(scored)}
    data = CategoryDataset(
        [data.images[image] for image in used],
        [data.photos[image] for image in used],
        [replace(instance, image=used[instance.image]) for instance in instances],
    )
    seen = len(data.images) - len(held_out_among(project, data.images, all_images, info)) if split else 0
    return EvaluationSet(info, numbers, data, None if info.origin and info.origin.trained_on is None else seen)
