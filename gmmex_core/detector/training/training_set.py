"""Which objects a detector can learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.labels import Instance
from gmmex_core.limits import FEWEST_TO_DETECT, MAX_ASPECT, SMALLEST_OBJECT

LIMITS = f"{SMALLEST_OBJECT} pixels or more, and at most {MAX_ASPECT} times as long as wide"


@dataclass(frozen=True)
class TrainingSet:
    photos: Sequence[Photo]  # in which the other objects count as difficult
    instances: Sequence[Instance]  # cut to their images
    guessed: Sequence[Instance] = ()  # objects that have no box, as a detector found them
    rejected: Sequence[Instance] = ()  # windows that are known to hold no object of the category


def is_usable(box: boxes.Box) -> bool:
    """Whether a box is large enough, and broad enough, for a detector to learn from."""
    return boxes.size(box) >= SMALLEST_OBJECT and max(boxes.extent(box)) <= MAX_ASPECT * min(boxes.extent(box))


def usable_objects(
    photos: Sequence[Photo], instances: Sequence[Instance], category: str, rejected: Sequence[Instance] = ()
) -> TrainingSet:
    """Raises `GmmexError` if they are too few."""
    photos, usable = list(photos), []
    for each in instances:
        photo = photos[each.image]
        box = boxes.intersection(each.box, photo.box)
        if is_usable(box):
            usable.append(replace(each, box=box))
        else:
            photos[each.image] = replace(photo, difficult=(*photo.difficult, each.box))
    if len(usable) < FEWEST_TO_DETECT:
        limits = f" of {LIMITS}" * (len(usable) < len(instances))
        raise GmmexError(
            f"A detector needs at least {FEWEST_TO_DETECT} object boxes{limits}, and the training images have "
            f"{len(usable)} of '{category}'. Draw {FEWEST_TO_DETECT - len(usable)} more."
        )
    return TrainingSet(photos, usable, rejected=rejected)
