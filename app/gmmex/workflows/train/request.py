"""The request that says what to train."""

from dataclasses import dataclass, field

from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import AUTO
from gmmex_core.geometry.boxes import Box
from gmmex_core.settings import Settings

MAX_PARTS = 20_000


@dataclass(frozen=True)
class TrainRequest:
    """What to train, from which labels, and under which name.

    The exemplars are the category's drawn ones, unless `exemplars`, `parts` or `at_keypoints` chooses others. A
    detector also gets sampled parts, unless they do. With no category, it is trained for each that has enough boxes.
    """

    name: str
    settings: Settings = field(default_factory=Settings)
    category: str | None = None  # None: the one that the exemplars belong to
    split: str | None = None  # None: every image that is not held out
    exemplars: tuple[tuple[str, Box], ...] = ()  # by image name
    parts: int = 0  # sampled from the object boxes
    at_keypoints: int = 0  # sampled on each keypoint name
    add: bool = False  # to the model of this name, under its own settings, category and split
    detector: str | None = None  # the method of an object detector to train too
    features: str = AUTO

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise GmmexError("The model needs a name.")
        if not 0 <= min(self.parts, self.at_keypoints) <= max(self.parts, self.at_keypoints) <= MAX_PARTS:
            raise GmmexError(f"The number of parts must be from 1 to {MAX_PARTS:,}.")

    @property
    def drawn(self) -> bool:
        """Whether the exemplars are the category's drawn ones."""
        return not (self.exemplars or self.parts or self.at_keypoints)

    @property
    def for_every_category(self) -> bool:
        """Whether a detector is to be trained for each category that has enough boxes."""
        return bool(self.detector and self.category is None and not (self.exemplars or self.add))
