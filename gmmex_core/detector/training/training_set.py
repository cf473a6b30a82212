"""Which objects a detector can learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gmmex_core.detector.competition import Rivalry
from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.geometry import boxes
from gmmex_core.labels import Instance
from gmmex_core.limits import MAX_ASPECT, SMALLEST_OBJECT, boxes_needed, fewest_boxes
from gmmex_core.parts.sampling import seeded_sample

_NEGATIVES = 40  # of each kind
LIMITS = f"{SMALLEST_OBJECT} pixels or more, and at most {MAX_ASPECT} times as long as wide"


@dataclass(frozen=True)
class TrainingSet:
    """The images and the objects that a detector is trained on."""

    photos: Sequence[Photo]  # in which the objects that are not usable count as difficult
    instances: Sequence[Instance]  # cut to their images
    guessed: Sequence[Instance] = ()  # objects that have no box, as a detector found them
    rejected: Sequence[Instance] = ()  # windows that are known to hold no object of the category
    rivalry: Rivalry = field(default_factory=Rivalry)  # the categories that it competes with
    rival_objects: Sequence[Instance] = ()  # and their objects

    def negatives(self, seed: int) -> list[Instance]:
        """Return a sample of the rejected windows and of the rival categories' objects."""
        usable = [other for other in self.rival_objects if is_usable(other.box)]
        return [*seeded_sample(_NEGATIVES, self.rejected, seed), *seeded_sample(_NEGATIVES, usable, seed)]


def is_usable(box: boxes.Box) -> bool:
    """Whether a box is large enough, and broad enough, for a detector to learn from."""
    return boxes.size(box) >= SMALLEST_OBJECT and max(boxes.extent(box)) <= MAX_ASPECT * min(boxes.extent(box))


def usable_objects(photos: Sequence[Photo], instances: Sequence[Instance], category: str, method: str) -> TrainingSet:
    """Return the training set of the objects that are usable once cut to their images. The rest become difficult.

    Raises `GmmexError` if too few are usable.
    """
    photos = list(photos)
    usable = []
    for instance in instances:
        photo = photos[instance.image]
        box = boxes.intersection(instance.box, photo.box)
        if is_usable(box):
            usable.append(replace(instance, box=box))
        else:
            photos[instance.image] = replace(photo, difficult=(*photo.difficult, instance.box))
    if len(usable) < (fewest := fewest_boxes(method)):
        limits = f" of {LIMITS}" if len(usable) < len(instances) else ""
        raise GmmexError(
            f"{boxes_needed(method)}{limits}, and the training images have "
            f"{len(usable)} of '{category}'. Draw {fewest - len(usable)} more."
        )
    return TrainingSet(photos, usable)
