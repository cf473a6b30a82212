"""The checks that a training request must pass. The trainer runs them, and so does the summary shown beforehand."""

from collections.abc import Mapping

from gmmex.errors import NoExemplars, TooFewBoxes
from gmmex.records import Category
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.limits import boxes_needed, fewest_boxes


def check_drawn_exemplars(category: Category, drawn: int, in_split: int, *, has_objects: bool) -> None:
    """Refuse a category unless some of its `drawn` exemplars are `in_split`, on the training images."""
    if not drawn:
        raise NoExemplars(category.name, has_objects=has_objects)
    if not in_split:
        raise GmmexError(
            f"Every exemplar of '{category.name}' is on an image outside the split that is trained on. "
            "Choose their split, or draw one in this split."
        )


def check_sampling(request: TrainRequest, category: Category, *, has_objects: bool) -> None:
    """Refuse a request to sample exemplars from object boxes or keypoints that are not there."""
    if (request.parts or request.at_keypoints) and not has_objects:
        raise GmmexError("These images have no object boxes to sample on.")
    if request.at_keypoints and not category.keypoints:
        raise GmmexError("These images have no keypoints to sample on.")


def categories_for_detector(box_counts: Mapping[str, int], method: str) -> list[str]:
    """Return the names of the categories that have enough boxes for a detector. Raises `TooFewBoxes` if none has."""
    fewest = fewest_boxes(method)
    if enough := sorted(name for name, count in box_counts.items() if count >= fewest):
        return enough
    need = f"{boxes_needed(method)}, and the training images have"
    if not any(box_counts.values()):
        raise TooFewBoxes(f"{need} none.")
    name = max(box_counts, key=box_counts.__getitem__)
    raise TooFewBoxes(f"{need} {box_counts[name]} of '{name}'. Draw {fewest - box_counts[name]} more.")
