"""The labels that the engine is given: objects and exemplars. An image is referred to by its index."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from gmmex_core.geometry.boxes import Box

MirrorPairs = tuple[tuple[str, str], ...]  # keypoints that trade places in a mirror image


@dataclass(frozen=True)
class Instance:
    """An object of the category, with its visible keypoints as name → (x, y)."""

    image: int
    box: Box
    keypoints: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    from_search: bool = False  # its box is a match that the user accepted
    mirror_pairs: MirrorPairs | None = None  # its category's

    def points(self, names: Iterable[str]) -> list[tuple[float, float]]:
        """Return the (x, y) of these keypoints, with NaN for those that are not visible."""
        return [self.keypoints.get(name, (math.nan, math.nan)) for name in names]

    def point_and_twin(self, name: str) -> list[tuple[float, float]]:
        """Return the (x, y) of a keypoint, and of the one that takes its place in the mirror image."""
        return self.points((name, mirrored_name(name, self.mirror_pairs)))


@dataclass(frozen=True)
class Exemplar:
    """The box that a part is trained on. The optional fields are worked out from the box where they are None."""

    image: int
    box: Box
    cells: int | None = None  # of its template
    instance: Instance | None = None  # the object that it is part of
    keypoint: str | None = None  # that it is centred on


def keypoint_names(instances: Iterable[Instance]) -> tuple[str, ...]:
    """Return every keypoint name that some object shows, in alphabetical order."""
    return tuple(sorted({name for instance in instances for name in instance.keypoints}))


class _OnAnImage(Protocol):
    """Anything that has the index of an image."""

    @property
    def image(self) -> int: ...


def indices_by_image(labels: Iterable[_OnAnImage]) -> dict[int, list[int]]:
    """Group the indices of labels by their image, so that each image need be decoded only once."""
    indices: dict[int, list[int]] = {}
    for index, label in enumerate(labels):
        indices.setdefault(label.image, []).append(index)
    return indices


_SIDES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def mirrored_name(name: str, pairs: MirrorPairs | None = None) -> str:
    """Return a keypoint's name in the mirror image. Unless the pairs are known, words such as "left" decide.

    >>> [mirrored_name(name) for name in ("left_eye", "RightWing", "L ear", "nose", "leftover")]
    ['right_eye', 'LeftWing', 'R ear', 'nose', 'leftover']
    >>> mirrored_name("port", (("starboard", "port"),))
    'starboard'
    """
    if pairs is not None:
        return next((pair[1 - pair.index(name)] for pair in pairs if name in pair), name)

    def swap(match: re.Match[str]) -> str:
        word = match[0]
        other = _SIDES.get(word.lower())
        if other is None:
            return word
        if word.isupper():
            return other.upper()
        return other.title() if word.istitle() else other

    return _WORD.sub(swap, name)


def pairs_by_name(names: Sequence[str]) -> MirrorPairs:
    """Return the keypoints whose names differ only in their side, even where that is no word of its own.

    >>> pairs_by_name(["leftear", "rightear", "L_eye", "R_eye", "leftover"])
    (('L_eye', 'R_eye'), ('leftear', 'rightear'))
    """
    twins = [
        (name, twin)
        for name in names
        for twin in (mirrored_name(name), name.replace("left", "right").replace("Left", "Right"))
    ]
    return tuple(sorted({(min(pair), max(pair)) for pair in twins if pair[0] != pair[1] and pair[1] in names}))
