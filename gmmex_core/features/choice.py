"""Which features a job uses, given what the user asked for and whether the network's weights can be had."""

from typing import NamedTuple

from gmmex_core.features.pretrained.weights import WeightsUnavailable, download_weights, has_weights
from gmmex_core.runtime.progress import Progress

AUTO, HOG_ONLY, PRETRAINED = CHOICES = "auto", "hog", "pretrained"


class ChosenFeatures(NamedTuple):
    features: str
    note: str = ""  # one line for the user, if they are not the ones that were asked for


def choose_features(wanted: str, progress: Progress) -> ChosenFeatures:
    """Fetch the weights if they are needed. If that fails, "auto" falls back to HOG, and "pretrained" raises."""
    if wanted in (AUTO, PRETRAINED) and not has_weights():
        try:
            download_weights(progress)
        except WeightsUnavailable as error:
            if wanted == PRETRAINED:
                raise
            return ChosenFeatures(HOG_ONLY, f"{error} Working on HOG alone.")
    return ChosenFeatures(wanted)
