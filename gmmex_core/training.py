"""The training pipeline: sample exemplars, train their parts, then the keypoints, and then a detector."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from gmmex_core.detector.training.pipeline import TrainedDetector, train_detector
from gmmex_core.detector.training.training_set import TrainingSet
from gmmex_core.features.choice import AUTO, HOG_ONLY, PRETRAINED, choose_features
from gmmex_core.features.feature_map import FeatureMap
from gmmex_core.features.photo import Photo
from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.features.registry import feature_map_named
from gmmex_core.keypoints.locator import KeypointLocator
from gmmex_core.keypoints.pose_training import fit_network_locator
from gmmex_core.keypoints.vote_training import fit_locator
from gmmex_core.labels import Exemplar, Instance
from gmmex_core.limits import parts_for_detector
from gmmex_core.parts.margin_predictor import MarginPredictor
from gmmex_core.parts.part import Part
from gmmex_core.parts.sampling import sample
from gmmex_core.parts.training import PartTrainer, TrainingCallbacks
from gmmex_core.runtime.progress import Progress, Stopped
from gmmex_core.settings import Settings, detector_method


@dataclass(frozen=True)
class DetectorPlan:
    """The detector to train: its method's name, and the objects to learn from."""

    method: str
    objects: TrainingSet
    needs_parts: bool  # the usual number of parts is to be sampled for it


@dataclass(frozen=True)
class NetworkUse:
    """Which of the things that are trained use the pretrained network."""

    keypoints: bool = False
    detector: bool = False


@dataclass(frozen=True)
class TrainingPlan:
    """What to train. To add to a model, give its parts, which of them are disabled, and its margin predictor."""

    feature_map: FeatureMap
    settings: Settings
    exemplars: Sequence[Exemplar] = ()
    sampled_parts: int = 0
    parts_at_keypoints: int = 0  # on each keypoint name
    detector: DetectorPlan | None = None
    earlier_parts: Sequence[Part] = ()
    disabled_parts: Collection[int] = ()
    predictor: MarginPredictor = field(default_factory=MarginPredictor)
    network_use: NetworkUse = NetworkUse()


@dataclass(frozen=True)
class TrainingResult:
    """What was trained. After a stop, some parts or the detector are missing."""

    parts: list[Part]  # the new ones
    parts_wanted: int
    predictor: MarginPredictor
    solve_seconds: float
    locator: KeypointLocator | None  # from the earlier parts and the new
    detector: TrainedDetector | None


def training_features(
    wanted: str, settings: Settings, detector: str | None, instances: Sequence[Instance], progress: Progress
) -> tuple[FeatureMap, NetworkUse, str]:
    """Return the parts' feature map, what the network is to serve, and a note for the user if it cannot be used.

    With "auto", parts are on HOG, and the network serves the default methods' detector and keypoints.
    """
    has_keypoints = settings.method == Settings.method and any(instance.keypoints for instance in instances)
    use = NetworkUse(has_keypoints, detector == detector_method(True))
    can_use_network = use.keypoints or use.detector
    features, note = choose_features(HOG_ONLY if wanted == AUTO and not can_use_network else wanted, progress)
    key = {AUTO: HOG_ONLY, PRETRAINED: PRETRAINED_MAP.key}.get(features, features)
    return feature_map_named(key), use if features in (AUTO, PRETRAINED) else NetworkUse(), note


def run_training(
    photos: Sequence[Photo],
    instances: Sequence[Instance],
    plan: TrainingPlan,
    progress: Progress,
    callbacks: TrainingCallbacks | None = None,
) -> TrainingResult:
    """Carry out a plan on a category's objects, of which there may be none."""
    feature_map, seed = plan.feature_map, plan.settings.seed
    trainer = PartTrainer(
        feature_map, photos, instances, plan.settings, plan.predictor, callbacks or TrainingCallbacks()
    )
    part_progress = progress.span(0, 0.15 if plan.detector else 1)
    voting_start = 0.85 if any(instance.keypoints for instance in instances) else 1.0
    detector_parts = 0
    if plan.detector and plan.detector.needs_parts:
        objects = plan.detector.objects.instances
        images = len({instance.image for instance in objects})
        detector_parts = parts_for_detector(len(objects), images, with_network=plan.network_use.detector)
    exemplars = list(plan.exemplars)
    taken = [Exemplar(part.positives[0].image, part.positives[0].box) for part in plan.earlier_parts] + exemplars
    with suppress(Stopped):
        exemplars += sample(
            feature_map,
            photos,
            instances,
            parts=plan.sampled_parts or detector_parts,
            at_keypoints=plan.parts_at_keypoints,
            seed=seed,
            progress=part_progress.span(0, 0.02),
            taken=taken,
            or_fewer=detector_parts > 0,
        )
        if exemplars:
            trainer.run(exemplars, part_progress.span(0.02, voting_start))

    new_parts = list(trainer.parts.values())
    parts = [*plan.earlier_parts, *new_parts]
    locator = None
    step = part_progress.unstoppable().span(voting_start, 1)
    if new_parts and plan.network_use.keypoints:
        locator = fit_network_locator(len(parts), photos, instances, seed, step)
    elif new_parts:
        locator = fit_locator(parts, photos, instances, seed, step)
    detector = None
    if plan.detector:
        enabled = [None if index in plan.disabled_parts else part for index, part in enumerate(parts)]
        with suppress(Stopped):
            detector = train_detector(
                feature_map,
                plan.detector.objects,
                enabled,
                plan.detector.method,
                seed,
                progress.span(0.15, 1),
                with_network=plan.network_use.detector,
            )
    return TrainingResult(new_parts, len(exemplars), trainer.predictor, trainer.solve_seconds, locator, detector)
