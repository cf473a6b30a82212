"""Dividing images into splits at random."""

import random
from collections.abc import Sequence

from gmmex.records import ImageInfo
from gmmex_core.errors import GmmexError


def random_splits(chosen: Sequence[ImageInfo], val: float, test: float, seed: int) -> dict[int, str]:
    """Each image's split, given the percentages to hold out. Copies of an image stay together."""
    if not (min(val, test) >= 0 and val + test <= 100):
        raise GmmexError("The percentages for val and test must not be negative, or add up to more than 100.")
    digests = list(dict.fromkeys(image.digest for image in chosen))
    random.Random(seed).shuffle(digests)
    ends = round(len(digests) * test / 100), round(len(digests) * (test + val) / 100)
    splits = {digest: "test" if i < ends[0] else "val" if i < ends[1] else "train" for i, digest in enumerate(digests)}
    return {image.id: splits[image.digest] for image in chosen}
