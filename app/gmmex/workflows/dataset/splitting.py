"""Dividing images into splits at random."""

import random
from collections import Counter
from collections.abc import Mapping

from gmmex_core.errors import GmmexError


def random_splits(scenes: Mapping[int, str], val: float, test: float, seed: int) -> dict[int, str]:
    """Return a split for each image id, given the percentages to hold out. Images of one scene stay together."""
    if not (min(val, test) >= 0 and val + test <= 100):
        raise GmmexError("The percentages for val and test must not be negative, or add up to more than 100.")
    sizes = Counter(scenes.values())
    if len(sizes) == 1 < len(scenes) and val + test > 0 and max(val, test) < 100:
        raise GmmexError("These images are all near-copies of each other, so none of them can be held out.")
    order = list(sizes)
    random.Random(seed).shuffle(order)
    wanted = {"test": round(len(scenes) * test / 100)}
    wanted["val"] = round(len(scenes) * (test + val) / 100) - wanted["test"]
    splits = {}
    for scene in order:
        # A scene is held out if more than half of it fits in what a split still lacks.
        splits[scene] = split = next((name for name, room in wanted.items() if 2 * room > sizes[scene]), "train")
        if split in wanted:
            wanted[split] -= sizes[scene]
    return {image: splits[scene] for image, scene in scenes.items()}
