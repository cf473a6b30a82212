"""Objects from loose shapes, which LabelMe and CVAT tie together by a group id."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gmmex.formats.reading import Label, Sheet
from gmmex.formats.report import Report
from gmmex.records import Keypoint
from gmmex_core import boxes


class Shapes:
    """One image's. A group's outlines of one category are one object, and its points are keypoints."""

    def __init__(self) -> None:
        self._labels: list[tuple[object, Label, bool]] = []
        self._points: list[tuple[object, Keypoint]] = []
        self.dropped: Counter[str] = Counter()

    def add(self, group: object, label: Label, *, outline: bool = False) -> None:
        for index, (other, piece, joinable) in enumerate(self._labels if outline and group is not None else ()):
            if joinable and (other, piece.category) == (group, label.category):
                self._labels[index] = group, replace(piece, box=boxes.holding([*piece.box, *label.box])), True
                return
        self._labels.append((group, label, outline))

    def add_points(self, group: object, points: Sequence[Keypoint]) -> None:
        self._points += [(group, point) for point in points]

    def has(self, group: object) -> bool:
        return group is not None and any(other == group for other, _, _ in self._labels)

    def finish(self, sheet: Sheet, report: Report) -> None:
        labels = [label for _, label, _ in self._labels]
        owners: dict[object, int] = {}
        for index in sorted(range(len(labels)), key=lambda i: boxes.area(labels[i].box)):
            owners[self._labels[index][0]] = index  # the largest of each group
        owners.pop(None, None)
        for group, point in self._points:
            if (index := owners.get(group, -1)) < 0:
                self.dropped["points that share no group with a box"] += 1
            elif any(point.name == other.name for other in labels[index].keypoints):
                self.dropped["points that repeat a name in their group"] += 1
            else:
                labels[index] = replace(labels[index], keypoints=(*labels[index].keypoints, point))
        sheet.labels += labels
        if outlines := sum(outline for _, _, outline in self._labels):
            report.repaired["boxes were taken from polygons"] += outlines
        for what, count in self.dropped.items():
            sheet.partial = True
            report.skip(sheet.source, f"left out of {sheet.names[0]}, {what}: {count:,}")
