"""Choosing ν, β and λ on a validation split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gmmex.records import ImageInfo
from gmmex.store import images
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.dataset.near_copies import scenes_of, without_near_copies
from gmmex.workflows.dataset.splitting import random_splits
from gmmex.workflows.tables import Table
from gmmex.workflows.train.exemplars import category_of
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.errors import GmmexError
from gmmex_core.features.choice import HOG_ONLY, PRETRAINED
from gmmex_core.parts.sampling import sample
from gmmex_core.parts.tuning import Trial, grid_search
from gmmex_core.runtime.progress import Progress
from gmmex_core.training import training_features

_DEFAULT_PARTS = 45
_MIN_OBJECTS = 5  # objects on each side


@dataclass(frozen=True)
class TuningResult:
    """The settings that tuning tried, with their scores and a description of what they were scored on."""

    trials: list[Trial]  # best first
    start: Trial  # the settings that were asked with
    description: str

    @property
    def table(self) -> Table:
        rows = [
            (trial.settings.nu, trial.settings.beta, trial.settings.sparsity, round(trial.score, 2))
            for trial in self.trials
        ]
        return Table(("nu", "beta", "sparsity", "part AP"), rows)


def tune(project: Project, request: TrainRequest, progress: Progress) -> TuningResult:
    """Search ν, β and λ for the best part AP.

    Validation is on the split 'val' if it has the category, or else on a quarter of the training images. The parts are
    sampled as the request says, or else on keypoints if every name is common enough.
    """
    settings = request.settings.resolved()
    with project.reading() as db:
        all_images = [image for image in images.list_images(db) if image.split != "test"]
        if not all_images or request.split == "test":
            raise GmmexError("Tuning never uses the split 'test'. It needs other images.")
        category = category_of(db, replace(request, parts=request.parts or _DEFAULT_PARTS))
        chosen = selection.training_images(all_images, request.split)

    def read(some: Sequence[ImageInfo]) -> CategoryDataset:
        with project.reading() as db:
            return CategoryDataset.read(project, db, some, category.id)

    val = without_near_copies(project, [image for image in all_images if image.split == "val"], chosen)
    validation = read(val)
    where = "the split 'val'"
    if len(validation.instances) < _MIN_OBJECTS:
        splits = random_splits(scenes_of(project, chosen), 25, 0, settings.seed)
        val, chosen = ([image for image in chosen if splits[image.id] == split] for split in ("val", "train"))
        validation = read(val)
        where = "a quarter of the training images"
    data = read(chosen)
    if min(len(data.instances), len(validation.instances)) < _MIN_OBJECTS:
        raise GmmexError(f"Tuning needs about {4 * _MIN_OBJECTS} object boxes of '{category.name}', on several images.")
    counts = request.parts, request.at_keypoints
    if not any(counts):
        shown = Counter(name for instance in data.instances for name in instance.keypoints)
        per_name = min(max(_DEFAULT_PARTS // len(shown), 1), min(shown.values()) // 4) if shown else 0
        counts = (0, per_name) if per_name else (min(_DEFAULT_PARTS, 2 * len(data.instances)), 0)
    wanted = PRETRAINED if request.features == PRETRAINED else HOG_ONLY  # only parts are trained
    feature_map, _, _ = training_features(wanted, settings, None, (), progress.span(0, 0))
    exemplars = sample(feature_map, data.photos, data.instances, *counts, settings.seed, progress.span(0, 0.02))
    scored_on = validation.photos, validation.instances
    trials = grid_search(
        feature_map, data.photos, exemplars, data.instances, scored_on, settings, progress.span(0.02, 1)
    )
    start = next(
        trial
        for trial in trials
        if (trial.settings.nu, trial.settings.beta, trial.settings.sparsity)
        == (settings.nu, settings.beta, settings.sparsity)
    )
    description = (
        f"{counted(len(exemplars), 'part')}, scored on {counted(len(validation.instances), 'object')} of {where}"
    )
    return TuningResult(trials, start, description)
