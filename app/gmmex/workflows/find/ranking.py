"""The order in which an exemplar's matches are shown while the search keeps revising them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from gmmex.records import Decision, ExemplarBox
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box

_SAME_PLACE_IOU = 0.3
_WORTH_REVIEWING, _NEGLIGIBLE = 0.15, 0.02  # probabilities


@dataclass(frozen=True, slots=True)
class RankedMatch:
    """A match that the user has not yet accepted or rejected."""

    image_id: int
    box: Box
    score: float
    mirrored: bool
    angle: float  # degrees anticlockwise
    probability: float


@dataclass
class MatchRanking:
    """The matches to review, best first, except that the first `pinned` keep their places.

    Pinned matches are those that the user is working on. New results must not move them under the pointer.
    """

    matches: list[RankedMatch] = field(default_factory=list)
    pinned: int = 0

    def update(self, found: Sequence[RankedMatch]) -> None:
        """Replace all but the pinned matches with new results, leaving out those that repeat a pinned one."""
        pinned = self.matches[: self.pinned]
        elsewhere = _are_elsewhere(found, pinned)
        self.matches = pinned + [match for match, keep in zip(found, elsewhere, strict=True) if keep]

    def remove_decided(self, decisions: Collection[Decision]) -> None:
        """Remove the matches that new decisions cover. If any were pinned, the next one to review is pinned too."""
        kept = _are_elsewhere(self.matches, decisions)
        next_in_line = 1 if decisions and self.pinned else 0
        self.pinned = sum(kept[: self.pinned]) + next_in_line
        self.matches = [match for match, keep in zip(self.matches, kept, strict=True) if keep]

    def keep_images(self, image_ids: Collection[int]) -> None:
        """Remove the matches in all other images."""
        self.matches = [match for match in self.matches if match.image_id in image_ids]

    def pin_through(self, rows: Iterable[int]) -> None:
        """Pin the matches down to the last of these rows. With no rows, none is pinned."""
        self.pinned = max(rows, default=-1) + 1

    def pin_for_decision(self, rows: Sequence[int], last_visible_row: int, *, picked_rejections: bool) -> None:
        """Pin what the user has looked at in deciding on some rows.

        Whoever picks out wrong matches below the first has looked at the rest of the page, so that is pinned too.
        """
        saw_the_page = picked_rejections and list(rows) != [0]
        self.pin_through([*rows, last_visible_row] if saw_the_page else rows)

    def unpin(self) -> None:
        """Let the next results replace every match."""
        self.pinned = 0

    def sort_best_first(self) -> None:
        """Unpin the matches, and put the best first."""
        self.unpin()
        self.matches.sort(key=lambda match: -match.probability)

    def reaching(self, threshold: float | None) -> list[RankedMatch]:
        """Return the matches that are pinned or whose probability reaches `threshold`. With None, return all."""
        return [
            match
            for row, match in enumerate(self.matches)
            if threshold is None or match.probability >= threshold or row < self.pinned
        ]

    def outlook(self) -> str:
        """Say about how many of the matches are right, and when there is little point in going on."""
        probabilities = [match.probability for match in self.matches]
        if max(probabilities, default=0) < _WORTH_REVIEWING:
            return "No likely match is left. You can stop here."
        return f"About {max(1, round(sum(p for p in probabilities if p >= _NEGLIGIBLE))):,} more to find."

    def search_order(self, exemplar: ExemplarBox, image_ids: Iterable[int]) -> list[int]:
        """Order the images for the next search: those with the best matches, the exemplar's, and then the rest."""
        return list(dict.fromkeys([*(match.image_id for match in self.matches), exemplar.image_id, *image_ids]))


def _are_elsewhere(matches: Sequence[RankedMatch], others: Iterable[RankedMatch | Decision]) -> list[bool]:
    """Return for each match whether it shows another place than all of `others`."""
    taken: dict[int, list[Box]] = {}
    for other in others:
        taken.setdefault(other.image_id, []).append(other.box)
    return [
        not any(boxes.iou(match.box, box) > _SAME_PLACE_IOU for box in taken.get(match.image_id, ()))
        for match in matches
    ]
