"""What to train."""

from dataclasses import dataclass, field

from gmmex_core.boxes import Box
from gmmex_core.settings import Settings


@dataclass(frozen=True)
class TrainRequest:
    name: str
    settings: Settings = field(default_factory=Settings)
    category: str | None = None  # None: the one that the exemplars belong to
    split: str | None = None  # None: every image that is not held out
    exemplars: tuple[tuple[str, Box], ...] = ()  # by image name; if none are given, the drawn ones
