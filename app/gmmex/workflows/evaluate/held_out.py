"""Which images a model can fairly be scored on."""

from collections.abc import Sequence

from gmmex.records import HELD_OUT, ImageInfo, ModelInfo
from gmmex.store.project import Project
from gmmex.workflows.dataset.near_copies import without_near_copies
from gmmex.workflows.dataset.selection import seen_images
from gmmex_core.errors import GmmexError


def held_out_among(
    project: Project, chosen: Sequence[ImageInfo], all_images: Sequence[ImageInfo], model: ModelInfo
) -> list[ImageInfo]:
    """Return the chosen images that the model was not trained on, even as a copy or a near-copy."""
    return without_near_copies(project, chosen, seen_images(all_images, model))


def held_out_images(project: Project, all_images: Sequence[ImageInfo], model: ModelInfo) -> list[ImageInfo]:
    """Return the images that a model has not seen: those of 'test' if there are any, else of 'val', else all."""
    if not all_images:
        raise GmmexError("The project has no images yet.")
    splits = [[image for image in all_images if image.split == split] for split in reversed(HELD_OUT)]
    for chosen in (*splits, all_images):
        if held_out := held_out_among(project, chosen, all_images, model):
            return held_out
    copies = ", or on a copy or near-copy of it" if len(all_images) > len(model.image_ids) > 0 else ""
    advice = "Import new ones" if copies or model.origin else "Import new ones, or hold some out and train again"
    raise GmmexError(f"'{model.name}' was trained on every image{copies}. {advice}.")
