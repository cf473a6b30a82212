"""Training one category's parts, keypoints and detector, without storing them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from gmmex.records import HELD_OUT, ModelInfo
from gmmex.store import images, labels, models, parts
from gmmex.store.project import Project
from gmmex.wording import counted
from gmmex.workflows.dataset import selection
from gmmex.workflows.dataset.category_dataset import CategoryDataset
from gmmex.workflows.train.checks import check_sampling
from gmmex.workflows.train.detector_data import detector_data
from gmmex.workflows.train.exemplars import category_of, drawn_exemplars, given_exemplars
from gmmex.workflows.train.request import TrainRequest
from gmmex_core.detector.training.pipeline import TrainedDetector
from gmmex_core.detector.training.training_set import LIMITS
from gmmex_core.errors import GmmexError
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.features.registry import feature_map_named
from gmmex_core.keypoints.locator import KeypointLocator
from gmmex_core.labels import Exemplar
from gmmex_core.limits import FEWEST_OBJECTS
from gmmex_core.parts.margin_predictor import MarginPredictor
from gmmex_core.parts.part import Part
from gmmex_core.parts.training import TrainingCallbacks
from gmmex_core.runtime.progress import Progress
from gmmex_core.training import DetectorPlan, TrainingPlan, run_training, training_features


@dataclass(frozen=True)
class TrainedCategory:
    """What training made for one category, ready to be stored."""

    model: ModelInfo
    parts: list[Part]  # the new ones
    arrays: dict[str, np.ndarray]
    detector: TrainedDetector | None  # if it is new
    solve_seconds: float
    complete: bool  # nothing was cut short by a stop
    features: str  # as they were asked for, or "hog" if nothing else was used


def train_category(
    project: Project, request: TrainRequest, progress: Progress, callbacks: TrainingCallbacks, notes: list[str]
) -> TrainedCategory | None:
    """Train the parts, keypoints and detector that a request asks for, on one category.

    Sentences for the user are appended to `notes`. Returns None if it was stopped before anything was finished.
    """
    started = time.perf_counter()
    with project.reading() as db:
        all_images = images.list_images(db)
        given = [(selection.find_image(db, all_images, image), box) for image, box in request.exemplars]
        if request.add:
            base = models.find_model(db, request.name.strip())
            if base.origin:
                raise GmmexError(f"'{base.name}' was imported without its training record, so it cannot be added to.")
            base = replace(base, settings=base.settings.resolved())
        else:
            category = category_of(db, request, given)
            base = ModelInfo(request.name.strip(), category, request.settings.resolved(), request.split)
        data = CategoryDataset.read(project, db, selection.training_images(all_images, base.split), base.category.id)
        drawn = labels.list_exemplars(db, category_id=base.category.id)
        earlier = parts.list_parts(db, base.id)
        arrays = parts.get_arrays(db, base.id)
        disabled = parts.disabled_parts(db, base.id)

    if base.split is None and data.images[0].split in HELD_OUT:
        notes.append("Every image is in val or test, so all were trained on, and none is held out.")
    usable = detector_data(project, data, base.category, request.detector) if request.detector else None
    if usable and (unusable := len(data.instances) - len(usable.instances)):
        notes.append(f"The detector leaves out {counted(unusable, 'box')}: it needs them {LIMITS}.")
    if not request.detector:
        check_sampling(request, base.category, has_objects=bool(data.objects))

    # Choose the exemplars. When adding to a model, those that it has a part for already are left out.
    positions = data.positions
    taken = [Exemplar(positions.get(part.positives[0].image, -1), part.positives[0].box) for part in earlier]
    exemplars = given_exemplars(given, data)
    if request.drawn and (not request.detector or any(shape.image_id in positions for shape in drawn)):
        exemplars = [
            exemplar for exemplar in drawn_exemplars(drawn, base.category, data, notes) if exemplar not in taken
        ]
        if not (exemplars or request.detector):
            raise GmmexError(f"'{base.name}' already has a part for every drawn exemplar.")
    # The engine names an image by its position in the data, and the project by its id.
    ids = np.array(list(positions))

    def with_ids(part: Part) -> Part:
        return replace(part, positives=part.positives.renumbered(ids))

    detector_plan = None
    if request.detector and usable:
        detector_plan = DetectorPlan(request.detector, usable, request.drawn and not request.add)
    feature_map, network_use, note = training_features(
        request.features, base.settings, request.detector, data.instances, progress.span(0, 0)
    )
    notes += [note] if note else []
    plan = TrainingPlan(
        feature_map_named(earlier[0].features) if earlier else feature_map,
        base.settings,
        exemplars,
        request.parts,
        request.at_keypoints,
        detector_plan,
        [_with_image_positions(data, part) for part in earlier],
        disabled,
        MarginPredictor(arrays["margin_moments"]) if arrays else MarginPredictor(),
        network_use,
    )
    relay = TrainingCallbacks(callbacks.on_step, lambda index, part: callbacks.on_part(index, with_ids(part)))
    training = run_training(data.photos, data.instances, plan, progress, relay)
    new = [with_ids(part) for part in training.parts]
    detector = training.detector
    notes += _notes_on_parts(new, training.parts_wanted, base)
    if new:
        arrays = _with_keypoints(arrays, training.locator, len(new)) | {"margin_moments": training.predictor.moments}
    if detector:
        if not detector.is_cross_validated:
            notes.append(
                "The boxes are too few, too unalike or too large to test the detector on, so its threshold is a "
                "guess. More labels will improve it."
            )
        if detector.unfinished_images:
            notes.append(
                f"In {counted(detector.unfinished_images, 'unfinished image')}, it took "
                f"{counted(detector.guessed_objects, 'thing')} without a box to be objects too."
            )
        arrays = {name: array for name, array in arrays.items() if not name.startswith("detector_")}
        arrays |= detector.detector.arrays() | parts.member_arrays(
            [group.renumbered(ids) for group in detector.members]
        )
    elif request.detector:
        notes.append("Stopped before the detector was finished.")
    elif base.detector:
        notes.append("The detector does not use the new parts until it is trained again.")
    progress.unstoppable().check()
    if not (new or detector):
        return None

    # Adding brings a model up to date with the drawn exemplars only if those that it had are unchanged.
    kept = [shape for shape in drawn if Exemplar(positions.get(shape.image_id, -1), shape.box) in taken]
    current = request.drawn and base.exemplars_digest in ("", selection.digest(kept, data.images))
    model = replace(
        base,
        image_ids=tuple(sorted({*base.image_ids, *positions})),
        objects_digest=base.objects_digest or selection.digest(data.objects, data.images),
        exemplars_digest=selection.digest(drawn, data.images) if current else base.exemplars_digest,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        solve_seconds=base.solve_seconds + training.solve_seconds,
        total_seconds=base.total_seconds + time.perf_counter() - started,
        detector=detector.detector.method if detector else base.detector,
    )
    on_network = plan.feature_map != HOG or any("_network_" in name for name in arrays)
    used = request.features if on_network else HOG.key
    complete = len(new) == training.parts_wanted and bool(detector) == bool(request.detector)
    return TrainedCategory(model, new, arrays, detector, training.solve_seconds, complete, used)


def _with_keypoints(
    arrays: dict[str, np.ndarray], locator: KeypointLocator | None, new_parts: int
) -> dict[str, np.ndarray]:
    """Return a model's arrays with a new keypoint locator. With none, any earlier one stays."""
    if locator:
        return {name: array for name, array in arrays.items() if not name.startswith("keypoint_")} | locator.arrays()
    if "keypoint_votes" in arrays:
        return arrays | {"keypoint_votes": np.pad(arrays["keypoint_votes"], ((0, new_parts), (0, 0), (0, 0)))}
    return arrays


def _with_image_positions(data: CategoryDataset, part: Part) -> Part:
    """Return a stored part whose positives name images by their positions in `data`, or by -1 if not there."""
    places = np.full(max(part.positives.array["image"].max(), *data.positions) + 1, -1)
    places[list(data.positions)] = np.arange(len(data.images))
    return replace(part, positives=part.positives.renumbered(places))


def _notes_on_parts(new: Sequence[Part], wanted: int, base: ModelInfo) -> list[str]:
    """Say if training was stopped early, or some parts had only their exemplar to learn from."""
    notes = []
    if len(new) < wanted:
        notes.append(f"Stopped with {len(new):,} of {counted(wanted, 'part')} finished.")
    lone = sum(part.anchor is None and len(part.positives) == 1 for part in new)
    if lone and base.settings.n_positives != 1:
        advice = f"More are mined once {FEWEST_OBJECTS} or more objects have boxes, one of them round the exemplar."
        notes.append(f"{counted(lone, 'part')} had only the exemplar to learn from. {advice}")
    return notes
