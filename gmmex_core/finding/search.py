"""Find: searching a collection for more of what one box holds."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gmmex_core.features.choice import AUTO, PRETRAINED
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.photo import Photo
from gmmex_core.features.registry import feature_map_named
from gmmex_core.finding.combined_search import CombinedSearch
from gmmex_core.finding.examples import Example
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.request import SearchRequest
from gmmex_core.finding.search_range import SearchRange
from gmmex_core.finding.template_search import TemplateSearch
from gmmex_core.runtime.progress import Progress


class ExemplarSearch:
    """One exemplar's search. It can be asked again after each decision, and remembers the examples' features.

    `features` is "auto" for HOG, colour and the network together, "pretrained" to leave HOG out, or a feature map's key
    for a template on that map alone. Raises `GmmexError` if the box cannot be searched for.
    """

    def __init__(
        self, features: str, photos: Mapping[int, Photo], exemplar: Example, search_range: SearchRange
    ) -> None:
        self.features, self.exemplar = features, exemplar
        self.uses_network = features in (AUTO, PRETRAINED)
        feature_map = HOG if self.uses_network else feature_map_named(features)
        exemplar_filter = ExemplarFilter(feature_map, photos, exemplar, search_range)
        self._search = (
            CombinedSearch(exemplar_filter, use_template=features == AUTO)
            if self.uses_network
            else TemplateSearch(exemplar_filter)
        )

    @property
    def filter(self) -> ExemplarFilter:
        """The template's filter. It gains angles if the search finds that the thing has no upright."""
        return self._search.filter

    def stream(self, images: Sequence[int], request: SearchRequest, progress: Progress) -> Iterator[np.ndarray]:
        """Yield the best matches so far as FOUND, searching these images in this order."""
        return self._search.stream(images, request, progress)

    def best(self, images: Sequence[int], request: SearchRequest, progress: Progress) -> np.ndarray:
        """Return the best matches in these images as FOUND."""
        return deque(self.stream(images, request, progress), 1)[0]
