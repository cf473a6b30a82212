"""What a search is told, and which of its matches are wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from gmmex_core.finding.collection_scan import Scanner
from gmmex_core.finding.examples import Example
from gmmex_core.finding.template_scanner import MIN_SCORE
from gmmex_core.geometry.boxes import Box

MAX_MATCHES = 1_000_000


@dataclass(frozen=True)
class SearchRequest:
    """The decisions so far, and the limits on the matches."""

    accepted: Sequence[Example] = ()
    rejected: Sequence[Example] = ()
    hidden: Mapping[int, Sequence[Box]] = field(default_factory=dict)  # by image: no match on these is given
    top: int = 100
    min_score: float | None = None
    refine: bool = True  # the best matches of a first look are taken for weak positives, and the search is made again
    min_probability: float | None = None
    preview: bool = False  # images that the network has yet to see show the template's matches meanwhile

    @property
    def decisions(self) -> tuple[tuple[Example, ...], ...]:
        """What a refined scanner depends on. It is kept, so that asking again gives the same scores."""
        return tuple(self.accepted), tuple(self.rejected)

    def hidden_arrays(self) -> dict[int, np.ndarray]:
        return {image: np.array(boxes, float) for image, boxes in self.hidden.items() if len(boxes)}

    def least_score(self, scanner: Scanner) -> float:
        """Return the score that a scanner's matches must reach."""
        likely_enough = scanner.score_at(self.min_probability) if self.min_probability else MIN_SCORE
        return max(MIN_SCORE, self.min_score or 0, likely_enough)
