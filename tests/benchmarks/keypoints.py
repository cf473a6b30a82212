"""Keypoints from few labelled birds: PCK in the test birds' boxes, and how well the confidence tells right from wrong.

python -m tests.benchmarks.keypoints
"""

import numpy as np
from scipy.stats import mannwhitneyu

from gmmex_core.features.pretrained.feature_map import PRETRAINED_MAP
from gmmex_core.keypoints.locator import CORRECT_WITHIN
from gmmex_core.keypoints.pck import KeypointErrors
from gmmex_core.keypoints.pose_training import fit_network_locator
from gmmex_core.parts.sampling import seeded_sample
from gmmex_core.runtime.parallel import thread_map
from gmmex_core.runtime.progress import Progress
from tests.benchmarks.common import arrays_of, project_of

DRAWS = {1: 5, 5: 2, 20: 2}  # of the training birds, for each number of them
TEST_BIRDS = 100  # in each draw


def errors_and_confidences(locator, photos, birds):
    """Return every placed or visible keypoint's error, which is NaN if it is hidden, and its confidence."""

    def place(bird):
        sampler = PRETRAINED_MAP.sampler(photos[bird.image])
        return locator.named(locator.heat_maps.place(sampler, bird.box, locator.twins))

    placed = list(thread_map(place, birds))
    scored = KeypointErrors.of(placed, birds)
    confidences = [[found[name].confidence if name in found else np.nan for name in scored.names] for found in placed]
    return scored.errors.ravel(), np.ravel(confidences)


def auc(higher, lower):
    return 100 * mannwhitneyu(higher, lower).statistic / len(higher) / len(lower)


def main():
    with project_of("birds/train.json") as train, project_of("birds/test.json") as test:
        (photos, birds), (test_photos, test_birds) = arrays_of(train), arrays_of(test)
        print("| Birds | PCK | Confidence: right | Wrong | Hidden | AUC: right against wrong | Against hidden |")
        for count, draws in DRAWS.items():
            results = [
                errors_and_confidences(
                    fit_network_locator(1, photos, seeded_sample(count, birds, seed), seed, Progress()),
                    test_photos,
                    seeded_sample(TEST_BIRDS, test_birds, seed),
                )
                for seed in range(draws)
            ]
            errors, confidences = np.concatenate(results, axis=1)
            kinds = errors <= CORRECT_WITHIN, errors > CORRECT_WITHIN, np.isnan(errors)
            right, wrong, hidden = (confidences[kind & ~np.isnan(confidences)] for kind in kinds)
            pck = 100 * kinds[0].sum() / (~kinds[2]).sum()
            figures = (
                pck,
                *(100 * kind.mean() for kind in (right, wrong, hidden)),
                auc(right, wrong),
                auc(right, hidden),
            )
            print(f"| {count} |", " | ".join(f"{figure:.1f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
