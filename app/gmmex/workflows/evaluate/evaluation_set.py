"""The model, images and objects that an evaluation is about."""

from dataclasses import dataclass
from typing import Any

from gmmex.records import ModelInfo
from gmmex.wording import counted
from gmmex.workflows.dataset.category_dataset import CategoryDataset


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
