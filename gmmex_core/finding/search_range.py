"""Which windows a search from one box looks at."""

from dataclasses import dataclass, replace

from gmmex_core.errors import GmmexError
from gmmex_core.limits import SMALLEST_OBJECT


@dataclass(frozen=True)
class SearchRange:
    """The poses and sizes of the windows that Find looks at. Sizes are √(width · height), in pixels."""

    rotations: bool = False
    mirrored: bool = True
    min_size: float | None = None  # None: half the exemplar's
    max_size: float | None = None
    upright_only: bool = False  # with neither this nor `rotations`, a search with the network finds out which suits

    def __post_init__(self) -> None:
        sizes = [size for size in (self.min_size, self.max_size) if size is not None]
        if not all(SMALLEST_OBJECT <= size <= 1e6 for size in sizes) or sizes != sorted(sizes):
            raise GmmexError(
                f"Sizes must be {SMALLEST_OBJECT} pixels or more, and the smallest must not exceed the largest."
            )

    def with_rotations(self, choice: bool | None) -> "SearchRange":
        """Return the range at every angle for True, only upright for False, and with that left open for None."""
        return replace(self, rotations=bool(choice), upright_only=choice is False)
