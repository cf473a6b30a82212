"""Training a set of parts from start to finish: grouping the exemplars, mining their positives, and solving."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain

from gmmex_core.errors import GmmexError
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.parts.exemplar_svm import exemplar_svms
from gmmex_core.parts.fitting import Fit, Fitter, OnStep
from gmmex_core.parts.margin_predictor import MarginFeatures, MarginPredictor
from gmmex_core.parts.part import Part, SearchStep, Status
from gmmex_core.parts.reconstruction.filter_picture import mean_pictures
from gmmex_core.parts.sampling import sample
from gmmex_core.parts.solver.eq4_problem import Problem
from gmmex_core.parts.training_groups import TrainingGroup, groups_of
from gmmex_core.runtime.parallel import CLUSTER, serial_blas
from gmmex_core.runtime.progress import Progress, Stopped
from gmmex_core.settings import METHODS, Settings

_CALIBRATION_PARTS = 16  # that are searched to teach a new margin predictor


@dataclass(frozen=True)
class TrainingCallbacks:
    """Functions that are told of each solve and each finished part, with the exemplar's index, from any thread."""

    on_step: OnStep = lambda index, steps: None
    on_part: Callable[[int, Part], None] = lambda index, part: None

    def counting_from(self, first: int) -> "TrainingCallbacks":
        """Return callbacks that add `first` to each index, for parts that are added to a model."""
        return TrainingCallbacks(
            lambda index, steps: self.on_step(first + index, steps),
            lambda index, part: self.on_part(first + index, part),
        )


@dataclass(frozen=True)
class _SolvedPart:
    """A finished part, with what the trainer keeps of its solve."""

    index: int  # of the exemplar
    part: Part
    margin_features: MarginFeatures
    seconds: float


@dataclass
class PartTrainer:
    """Trains parts on a category's `instances`, which may be empty.

    `parts` maps each exemplar's index to its part, in order; after a stop, some are missing. `predictor` has
    learned from every part that was searched.
    """

    feature_map: FeatureMap
    photos: Sequence[Photo]
    instances: Sequence[Instance]
    settings: Settings
    predictor: MarginPredictor = field(default_factory=MarginPredictor)
    callbacks: TrainingCallbacks = field(default_factory=TrainingCallbacks)
    parts: dict[int, Part] = field(default_factory=dict)
    solve_seconds: float = 0.0

    def run(self, exemplars: Sequence[Exemplar], progress: Progress) -> "PartTrainer":
        """Train a part for each exemplar, and return this trainer with them in `parts`."""
        self.settings = settings = self.settings.resolved()
        with suppress(Stopped), serial_blas():
            if settings.margin == "predict" and METHODS[settings.method].trainer == "cone" and not self.predictor.seen:
                share = _CALIBRATION_PARTS / (len(exemplars) + _CALIBRATION_PARTS)
                self._calibrate_predictor(progress.span(0, share))
                progress = progress.span(share, 1)
            for solved in self._train_groups(
                groups_of(self.feature_map, self.photos, exemplars, self.instances, settings, progress)
            ):
                self._keep(solved)
                if CLUSTER.get():
                    progress.report("Training on the cluster", len(self.parts) / len(exemplars))
        self.parts = dict(sorted(self.parts.items()))
        return self

    def _calibrate_predictor(self, progress: Progress) -> None:
        """Teach the margin predictor on parts sampled for it, so that those asked for do not depend on each other."""
        try:
            exemplars = sample(
                self.feature_map,
                self.photos,
                self.instances,
                _CALIBRATION_PARTS,
                0,
                self.settings.seed,
                progress.span(0, 0),
            )
        except GmmexError:
            return  # with no objects to sample, the predictor's prior serves
        searched = PartTrainer(
            self.feature_map, self.photos, self.instances, replace(self.settings, margin="search")
        ).run(exemplars, progress)
        self.predictor, self.solve_seconds = searched.predictor, searched.solve_seconds

    def _train_groups(self, groups: Iterable[TrainingGroup]) -> Iterator[_SolvedPart]:
        """Train each group, here or on the cluster. Here, successive groups of one shape share a fitter."""
        if cluster := CLUSTER.get():
            by_group = cluster.map(
                lambda group: list(self._train_group(group, Fitter(group.covariances, self.settings))), groups, 1
            )
            return chain.from_iterable(by_group)
        fitter = lru_cache(1)(lambda covariances: Fitter(covariances, self.settings))
        return chain.from_iterable(self._train_group(group, fitter(group.covariances)) for group in groups)

    def _train_group(self, group: TrainingGroup, fitter: Fitter) -> Iterator[_SolvedPart]:
        """Mine one group's positives, solve its problems, and yield each part as it is finished."""
        mining_share = (
            0.02 if self.settings.solver == "clarabel" or METHODS[self.settings.method].trainer == "svm" else 0.85
        )
        positives = group.mine_positives(self.settings, group.progress.span(0, mining_share))
        group = replace(group, progress=group.progress.span(mining_share, 1))
        pictures = {}
        if not self.feature_map.predicts_pixels:
            pictures = mean_pictures(self.photos, [windows.matches for windows in positives], group.covariances.shape)
        group.progress.unstoppable().report("Solving", 0)
        started = time.perf_counter()
        problems = fitter.make_problems(group.exemplars, positives)
        for done, (problem, fit) in enumerate(zip(problems, self._fit_filters(group, fitter, problems), strict=True)):
            seconds = time.perf_counter() - started
            part = fitter.finish(group.exemplars[done], positives[done], problem, fit)
            part = replace(part, picture=pictures.get(done, part.picture))
            yield _SolvedPart(group.indices[done], part, MarginFeatures.of(problem), seconds)
            group.progress.callback("Solving", (done + 1) / len(problems))
            started = time.perf_counter()

    def _keep(self, solved: _SolvedPart) -> None:
        """Store a finished part. If its margin was searched for, test the predictor on it and then teach it."""
        part = solved.part
        if len(part.search) > 1 and part.status == Status.CONVERGED:
            part = replace(part, predicted_margin=self.predictor.predict(solved.margin_features))
            self.predictor = self.predictor.updated(solved.margin_features, part.margin)
        self.solve_seconds += solved.seconds
        self.parts[solved.index] = part
        self.callbacks.on_part(solved.index, part)

    def _fit_filters(self, group: TrainingGroup, fitter: Fitter, problems: Sequence[Problem]) -> Iterator[Fit]:
        """Return each problem's fit, by the method's trainer: LDA, an exemplar SVM, or the cone program of Eq. 4."""
        trainer = METHODS[self.settings.method].trainer
        margin = self.settings.margin
        mean = group.covariances.mean
        if trainer == "lda":  # with the boundary halfway between the means
            return (
                fitter.adopt(problem, problem.lda, float(problem.lda @ mean) + problem.scale / 2)
                for problem in problems
            )
        if trainer == "svm":
            svms = exemplar_svms(
                group.covariances, group.exemplars, self.photos, self.instances, self.settings.seed, group.progress
            )
            return (fitter.adopt(problem, *svm) for problem, svm in zip(problems, svms, strict=True))

        def on_step(index: int, steps: tuple[SearchStep, ...]) -> None:
            self.callbacks.on_step(group.indices[index], steps)
            # The batched solver is about to finish these parts, so a stop lets it.
            progress = group.progress if self.settings.solver == "clarabel" else group.progress.unstoppable()
            progress.check()

        if margin == "search":
            return fitter.solve(problems, None, on_step)
        margins = [
            self.predictor.predict(MarginFeatures.of(problem)) if isinstance(margin, str) else margin
            for problem in problems
        ]
        return fitter.solve(problems, margins, on_step)
