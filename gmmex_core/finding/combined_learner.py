"""Making a search's combined scanner from its examples, and from its best guesses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

import gmmex_resources
from gmmex_core.finding.combined_scanner import CombinedScanner
from gmmex_core.finding.examples import Example
from gmmex_core.finding.exemplar_filter import ExemplarFilter
from gmmex_core.finding.network_examples import NetworkExamples
from gmmex_core.finding.patch_filter import unit_rows
from gmmex_core.finding.perceptron import Perceptron
from gmmex_core.finding.ranker_inputs import SearchContext, search_summary
from gmmex_core.runtime.progress import Progress

_MAX_EXAMPLES = 200  # of the latest accepted boxes, and of the rejected
_LEAST_PROBABILITY = 0.05  # of a guess
_GUESS_SHARE = 0.7  # of an accepted box's weight, for a guess that is certain


class CombinedLearner:
    """Learns a `CombinedScanner`. Without `use_template`, the network alone gives candidates."""

    def __init__(
        self,
        template: ExemplarFilter,
        network: NetworkExamples,
        *,
        use_template: bool = True,
        ranker: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self._template, self.network, self._use_template = template, network, use_template
        self._ranker = ranker or Perceptron.load(gmmex_resources.RANKER)

    def scanner(
        self, accepted: Sequence[Example], rejected: Sequence[Example], guesses: np.ndarray, progress: Progress
    ) -> CombinedScanner:
        """Return the scanner for these decisions. `guesses` are FOUND, best first, and count by their probability."""
        guesses = guesses[guesses["probability"] >= _LEAST_PROBABILITY]
        sure, rejected = [self._template.exemplar, *accepted[-_MAX_EXAMPLES:]], rejected[-_MAX_EXAMPLES:]
        guessed, probabilities = list(map(Example.of, guesses)), guesses["probability"]
        model = self.network.model(sure, guessed, _GUESS_SHARE * probabilities, rejected)
        windows = [
            replace(example, box=tuple(window))
            for example, window in zip(guessed, guesses["window"].tolist(), strict=True)
            if not math.isnan(window[0])
        ]
        template = None
        if self._use_template:
            template = self._template.make_scanner(self._posed(accepted, progress), rejected, windows, progress)

        best_response = 0.0
        usual_likeness = best_likeness = usual_window_score = 0.0
        if guessed:
            # Each guess is compared with the other positives alone, as a new candidate will be.
            pooled = np.array([self.network.patches(example).pooled for example in guessed])
            directions = model.statistics.directions(pooled)
            weighted = directions * (_GUESS_SHARE * probabilities)[:, None]
            others = unit_rows(model.accepted.sum(axis=0) + weighted.sum(axis=0) - weighted)
            usual_likeness = float(np.average(np.vecdot(directions, others), weights=probabilities))
            best_likeness = float(np.sort((directions @ model.accepted.T).max(axis=1))[-3:].mean())
            best_response = float(np.sort(model.sure_responses(pooled))[-3:].mean())
            usual_window_score = float(np.average(guesses["window_score"], weights=probabilities))
        summary = search_summary(
            len(sure), len(rejected), float(probabilities.sum()), usual_window_score, self._use_template
        )
        likely = [example for example, probability in zip(guessed, probabilities, strict=True) if probability > 0.3]
        colours = (self._colours_of(examples) for examples in (sure, [*sure, *likely], rejected))
        context = SearchContext(summary, usual_likeness, best_likeness, best_response, usual_window_score, *colours)
        return CombinedScanner(
            template,
            model,
            self.network.zoom,
            context,
            self._template.search_range,
            Perceptron.load(gmmex_resources.BOX_HEAD),
            self._ranker,
        )

    def _posed(self, examples: Sequence[Example], progress: Progress) -> Sequence[Example]:
        """Find the angles of the examples that have none, such as those that the network alone found."""
        if len(self._template.angles) == 1:
            return examples
        latest = examples[-_MAX_EXAMPLES:]
        posed = iter(self._template.with_best_poses([example for example in latest if not example.angle], progress))
        return [example if example.angle else next(posed) for example in latest]

    def _colours_of(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array([self._template.colour(example) for example in examples]).reshape(-1, 3)
