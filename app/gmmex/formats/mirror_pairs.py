"""Converting between a category's mirror pairs and `flip_idx`, which gives each keypoint's mirror image by position."""

from collections.abc import Sequence

from gmmex.records import Category
from gmmex_core.labels import mirrored_name


def pairs_from_flip_indices(indices: Sequence[int] | None, names: Sequence[str]) -> tuple[tuple[str, str], ...] | None:
    """Return the keypoints that trade places in a mirror, or None if the indices do not pair these keypoints.

    >>> pairs_from_flip_indices([0, 2, 1], "abc"), pairs_from_flip_indices([1, 2, 0], "abc")
    ((('b', 'c'),), None)
    """
    if not names or indices is None or sorted(indices[: len(names)]) != list(range(len(names))):
        return None
    if any(indices[indices[position]] != position for position in range(len(names))):
        return None
    return tuple(
        (name, names[indices[position]]) for position, name in enumerate(names) if position < indices[position]
    )


def flip_indices(category: Category) -> list[int] | None:
    """Return the position of each keypoint's mirror image, or None if the pairs are unknown.

    Where no file gave the pairs, names such as `left_eye` and `right_eye` do.
    """
    positions = {name: position for position, name in enumerate(category.keypoints)}
    pairs = category.mirror_pairs
    if pairs is None:
        opposites = ((name, mirrored_name(name)) for name in positions)
        pairs = tuple((name, other) for name, other in opposites if other != name and other in positions)
        if not pairs:
            return None
    indices = list(range(len(positions)))
    for first, second in pairs:
        if first not in positions or second not in positions:
            return None
        indices[positions[first]] = positions[second]
        indices[positions[second]] = positions[first]
    return indices
