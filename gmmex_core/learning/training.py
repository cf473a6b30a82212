"""The whole of training a set of parts."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from gmmex_core.errors import GmmexError
from gmmex_core.features.photo import Photo
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.learning.exemplar_svm import exemplar_svms
from gmmex_core.learning.fitting import Fit, Fitter, OnStep
from gmmex_core.learning.groups import Group, mined_groups
from gmmex_core.learning.margin import MarginPredictor
from gmmex_core.learning.problem import Problem
from gmmex_core.learning.sampling import sample
from gmmex_core.parallel import serial_blas
from gmmex_core.parts import Part, SearchStep, Status
from gmmex_core.progress import Progress, Stopped
from gmmex_core.settings import METHODS, Settings

_CALIBRATION = 16  # parts that are searched to teach a new margin predictor


@dataclass(frozen=True)
class Watcher:
    """Told of each solve and each finished part, by the exemplar's index, from any thread."""

    on_step: OnStep = lambda index, steps: None
    on_part: Callable[[int, Part], None] = lambda index, part: None

    def counting_from(self, first: int) -> "Watcher":
        return Watcher(
            lambda index, steps: self.on_step(first + index, steps),
            lambda index, part: self.on_part(first + index, part),
        )


@dataclass
class Training:
    """Trains parts on a category's `instances`, which may be empty.

    `parts` maps each exemplar's index to its part, in order; after a stop, some are missing. `predictor` has
    learned from every part that was searched.
    """

    photos: Sequence[Photo]
    instances: Sequence[Instance]
    settings: Settings
    predictor: MarginPredictor = field(default_factory=MarginPredictor)
    watcher: Watcher = field(default_factory=Watcher)
    parts: dict[int, Part] = field(default_factory=dict)
    solve_seconds: float = 0.0

    def run(self, exemplars: Sequence[Exemplar], progress: Progress) -> "Training":
        self.settings = settings = self.settings.resolved()
        with suppress(Stopped), serial_blas():
            if settings.margin == "predict" and METHODS[settings.method].trainer == "cone" and not self.predictor.seen:
                share = _CALIBRATION / (len(exemplars) + _CALIBRATION)
                self._calibrate(progress.span(0, share))
                progress = progress.span(share, 1)
            fitter = None
            for group in mined_groups(self.photos, exemplars, self.instances, settings, progress):
                if fitter is None or fitter.family is not group.family:
                    fitter = Fitter(group.family, settings)
                self._train(group, fitter)
        self.parts = dict(sorted(self.parts.items()))
        return self

    def _calibrate(self, progress: Progress) -> None:
        """On parts of its own, so that those asked for do not depend on each other."""
        try:
            exemplars = sample(self.photos, self.instances, _CALIBRATION, 0, self.settings.seed, progress.span(0, 0))
        except GmmexError:
            return  # with no objects to sample, the predictor's prior serves
        searched = Training(self.photos, self.instances, replace(self.settings, margin="search")).run(
            exemplars, progress
        )
        self.predictor, self.solve_seconds = searched.predictor, searched.solve_seconds

    def _train(self, group: Group, fitter: Fitter) -> None:
        group.progress.unstoppable().report("Solving", 0)
        started = time.perf_counter()
        problems = fitter.pose(group.seeds, group.positives)
        for done, (problem, fit) in enumerate(zip(problems, self._fits(group, fitter, problems), strict=True)):
            self.solve_seconds += time.perf_counter() - started
            predicted = None
            if len(fit[1]) > 1 and fit[0].status == Status.CONVERGED:
                predicted = self.predictor.predict(problem)
                self.predictor = self.predictor.having_seen(problem, fit[0].margin)
            part = fitter.finish(group.seeds[done], group.positives[done], problem, fit, predicted)
            self.parts[group.indices[done]] = part
            self.watcher.on_part(group.indices[done], part)
            group.progress.callback("Solving", (done + 1) / len(problems))
            started = time.perf_counter()

    def _fits(self, group: Group, fitter: Fitter, problems: Sequence[Problem]) -> Iterator[Fit]:
        trainer, margin, mean = METHODS[self.settings.method].trainer, self.settings.margin, group.family.mean
        if trainer == "lda":  # with the boundary halfway between the means
            return (fitter.adopt(each, each.lda, float(each.lda @ mean) + each.scale / 2) for each in problems)
        if trainer == "svm":
            svms = exemplar_svms(
                group.family, group.seeds, self.photos, self.instances, self.settings.seed, group.progress
            )
            return (fitter.adopt(problem, *svm) for problem, svm in zip(problems, svms, strict=True))

        def on_step(index: int, steps: tuple[SearchStep, ...]) -> None:
            self.watcher.on_step(group.indices[index], steps)
            # The batched solver is about to finish these parts, so a stop lets it.
            (group.progress if self.settings.solver == "clarabel" else group.progress.unstoppable()).check()

        if margin == "search":
            return fitter.solve(problems, None, on_step)
        margins = [self.predictor.predict(each) if isinstance(margin, str) else margin for each in problems]
        return fitter.solve(problems, margins, on_step)
