"""Every part method on each feature map, trained on birds/train.json and scored on birds/test.json.

python -m tests.benchmarks.methods [hog] [pretrained]

Keypoints are placed by the parts' votes on both maps, so that PCK measures the parts and not the network's heat maps.
"""

import sys
from dataclasses import replace

import numpy as np

from gmmex_core import Model, Settings
from gmmex_core.features.hog.feature_map import HOG
from gmmex_core.geometry import boxes
from gmmex_core.keypoints.pck import KeypointErrors
from gmmex_core.parts.part_ap import score_parts
from gmmex_core.parts.reconstruction.correlation import maximum_correlation
from gmmex_core.runtime.progress import Progress
from gmmex_core.settings import METHODS
from gmmex_core.training import TrainingPlan, run_training
from tests.benchmarks.common import arrays_of, feature_maps_named, project_of, timed

MAX_MARGIN, LDA = Settings("gmmex", positives="mined"), Settings("lda-rounds", positives="mined")
ON_KEYPOINTS = [
    Settings(),
    Settings(positives="mined", margin="predict"),
    *(Settings(method, positives="mined") for method in METHODS),
]
IN_OBJECTS = [Settings(), Settings("paper"), Settings("elda"), Settings("mlda", n_positives=5), Settings("mlda")]


def options_of(settings):
    """The command line's options for these settings."""
    changed = {name: value for name, value in vars(settings).items() if value != getattr(Settings, name)}
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in changed.items()) or "none"


def trained(train, feature_map, settings, **sampling):
    """A model, and the first cells of its row."""
    seconds, result = timed(run_training, *train, TrainingPlan(feature_map, settings, **sampling), Progress())
    model = Model(tuple(result.parts), locator=result.locator)
    return model, f"| `{options_of(settings)}` | {seconds:.0f} s | {result.solve_seconds:.2f} s |"


def pck(model, photos, instances):
    placed = [keypoints for _, keypoints in sorted(model.keypoints_of(photos, instances, Progress()))]
    return KeypointErrors.of(placed, instances).pck()


def correlation(model, photos, instances):
    inside = [replace(one, box=boxes.intersection(one.box, photos[one.image].box)) for one in instances]
    rebuilt = model.reconstructor.reconstruct_objects(photos, inside, Progress())
    return np.mean([maximum_correlation(made, photos[inside[index].image].raster()) for index, made in rebuilt])


def compare_on_keypoints(train, test, feature_map):
    print(f"\n| {feature_map.key}, --at-keypoints 12 | Training | Solving | Part AP | PCK | Correlation |")
    ap = {}
    for settings in ON_KEYPOINTS:
        model, row = trained(train, feature_map, settings, parts_at_keypoints=12)
        ap[settings] = score_parts(model.parts, *test, Progress()).ap
        print(
            f"{row} {ap[settings].mean():.1f} | {pck(model, *test):.1f} | {correlation(model, *test):.3f} |", flush=True
        )
        if settings == LDA:
            gains = ap[MAX_MARGIN] - ap[LDA]
            error = gains.std(ddof=1) / len(gains) ** 0.5
            print(f"Max-margin less LDA: {gains.mean():+.2f} ± {error:.2f}, ahead in {(gains > 0).sum()} parts")


def compare_in_objects(train, test):
    """The paper's measure of Eq. 3's pictures, which the pretrained map replaces by the mean of the positives."""
    print("\n| hog, --parts 1000 | Training | Solving | Correlation |")
    for settings in IN_OBJECTS:
        model, row = trained(train, HOG, settings, sampled_parts=1000)
        print(f"{row} {correlation(model, *test):.3f} |", flush=True)


def main(names):
    project = project_of("birds")
    train, test = arrays_of(project, "train"), arrays_of(project, "test")
    for feature_map in feature_maps_named(names):
        compare_on_keypoints(train, test, feature_map)
        if feature_map == HOG:
            compare_in_objects(train, test)


if __name__ == "__main__":
    main(sys.argv[1:])
