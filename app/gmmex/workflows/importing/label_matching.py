"""Comparing labels while allowing for what file formats round, cut and cannot hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gmmex.formats.collection import Collection
from gmmex.formats.reading import Label
from gmmex.records import Keypoint
from gmmex.workflows.dataset.box_matching import ROUNDING, coinciding
from gmmex_core.geometry import boxes
from gmmex_core.geometry.boxes import Box


@dataclass(frozen=True)
class Coverage:
    """What the files of an import can speak of. Their silence about anything else is no correction."""

    categories: frozenset[str]  # declared or used
    keypoints: frozenset[str]
    difficult: bool
    crowds: bool
    yolo: bool  # YOLO's files leave out crowds, and keypoints outside the image

    @classmethod
    def of(cls, collection: Collection) -> "Coverage":
        """Work out which categories, keypoints and flags a collection's files speak of."""
        annotation_sets = [
            annotations for entry in collection.entries.values() for annotations in entry.annotation_sets
        ]
        labels = [label for annotations in annotation_sets for label in annotations.labels]
        suffixes = {annotations.source.suffix.lower() for annotations in annotation_sets}
        declared_keypoints = {name for category in collection.categories.values() for name in category.keypoints}
        return cls(
            categories=frozenset({label.category for label in labels} | collection.categories.keys()),
            keypoints=frozenset({point.name for label in labels for point in label.keypoints} | declared_keypoints),
            difficult=suffixes == {".xml"} or any(label.difficult for label in labels),
            crowds=suffixes == {".json"} or any(label.crowd for label in labels),
            yolo=any(annotations.relative for annotations in annotation_sets),
        )


def by_category(labels: Sequence[Label]) -> dict[str, list[int]]:
    """The indices of each category's labels."""
    indices = defaultdict(list)
    for index, label in enumerate(labels):
        indices[label.category].append(index)
    return dict(indices)


def _same_point(first: Keypoint, second: Keypoint) -> bool:
    return first.visible == second.visible and max(abs(first.x - second.x), abs(first.y - second.y)) <= ROUNDING


def with_more_keypoints(label: Label, points: Iterable[Keypoint]) -> Label:
    """Give a label those of some keypoints whose names it lacks."""
    names = {point.name for point in label.keypoints}
    missing = [point for point in points if point.name not in names]
    return replace(label, keypoints=(*label.keypoints, *missing)) if missing else label


@dataclass(frozen=True)
class LabelMatcher:
    """Compares the labels of one image."""

    image_box: Box
    coverage: Coverage

    def _cut(self, label: Label) -> Box:
        """Some formats cut a box at the image's edge, so boxes are compared inside the image."""
        return boxes.intersection(label.box, self.image_box)

    def same_place(
        self, first: Sequence[Label], second: Sequence[Label], among: tuple[Sequence[int], Sequence[int]]
    ) -> dict[int, int]:
        """Match the labels at the indices `among` whose boxes coincide, whatever their categories."""
        first_indices, second_indices = among
        matches = coinciding(
            [self._cut(first[i]) for i in first_indices], [self._cut(second[j]) for j in second_indices]
        )
        return {first_indices[i]: second_indices[j] for i, j in matches.items()}

    def same_objects(self, first: Sequence[Label], second: Sequence[Label]) -> dict[int, int]:
        """Match labels that have the same category and box, as indices into `second` by those into `first`."""
        matches: dict[int, int] = {}
        second_indices = by_category(second)
        for category, indices in by_category(first).items():
            matches |= self.same_place(first, second, (indices, second_indices.get(category, [])))
        return matches

    def union(self, files: Iterable[Sequence[Label]]) -> list[Label]:
        """Join the labels of several files. An object that two of them have is taken once, with all its keypoints."""
        joined: list[Label] = []
        for labels in files:
            twins = self.same_objects(labels, joined)
            for index, label in enumerate(labels):
                if index in twins:
                    joined[twins[index]] = with_more_keypoints(joined[twins[index]], label.keypoints)
                else:
                    joined.append(label)
        return joined

    def corrected(self, known: Label, given: Label) -> Label:
        """Apply a file's label to a known one, keeping what differs only by rounding or the file cannot hold.

        Keypoints that the known label lacks are not added: they are additions, and correct nothing.
        """
        if known == given:
            return known
        same_box = all(abs(a - b) <= ROUNDING for a, b in zip(self._cut(known), self._cut(given), strict=True))
        difficult = given.difficult if self.coverage.difficult else known.difficult
        crowd = given.crowd if self.coverage.crowds else known.crowd
        if known.crowd and given.difficult and not given.crowd:  # as a format without crowds writes one
            difficult = known.difficult
            crowd = True
        points = tuple(self._corrected_keypoints(known, given))
        return Label(given.category, known.box if same_box else given.box, points, difficult, crowd, known.coco_id)

    def _corrected_keypoints(self, known: Label, given: Label) -> Iterable[Keypoint]:
        given_points = {point.name: point for point in given.keypoints}
        for point in known.keypoints:
            if point.name in given_points:
                yield point if _same_point(point, given_points[point.name]) else given_points[point.name]
            elif point.name not in self.coverage.keypoints or (
                self.coverage.yolo and not boxes.contains(self.image_box, point.x, point.y)
            ):
                yield point

    def repeats(self, given: Sequence[Label], earlier: Sequence[Label]) -> bool:
        """Whether some labels are the same as earlier ones, apart from any keypoints that they add."""
        if len(given) != len(earlier):
            return False
        matches = self.same_objects(given, earlier)
        return len(matches) == len(given) and all(
            self.corrected(earlier[j], given[i]) == earlier[j] for i, j in matches.items()
        )
