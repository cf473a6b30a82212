"""Making objects from loose shapes, which LabelMe and CVAT tie together by a group id."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from gmmex.formats.reading import BOX_FROM_POLYGON, ImageAnnotations, Label
from gmmex.formats.report import Report
from gmmex.records import Keypoint
from gmmex_core.geometry import boxes


class ShapeGroups:
    """Collects one image's shapes.

    A group's polygons of one category are one object, and its points are the keypoints of its largest object. The
    group None is no group.
    """

    def __init__(self) -> None:
        self._labels: list[Label] = []
        self._members: dict[Hashable, list[int]] = {}  # by group, positions in `_labels`
        self._polygons: dict[tuple[Hashable, str], int] = {}  # by group and category, a position in `_labels`
        self._polygon_count = 0
        self._points: dict[Hashable, list[Keypoint]] = {}
        self._left_out: Counter[str] = Counter()
        self._lacks_objects = False

    def add_box(self, group: Hashable, label: Label) -> None:
        if group is not None:
            self._members.setdefault(group, []).append(len(self._labels))
        self._labels.append(label)

    def add_polygon(self, group: Hashable, label: Label) -> None:
        """Add the box round a polygon, which joins any earlier polygon of its group and category."""
        position = self._polygons.get((group, label.category))
        if position is not None:
            earlier = self._labels[position]
            self._labels[position] = replace(earlier, box=boxes.holding([*earlier.box, *label.box]))
            return
        if group is not None:
            self._polygons[group, label.category] = len(self._labels)
        self._polygon_count += 1
        self.add_box(group, label)

    def add_points(self, group: Hashable, points: Sequence[Keypoint]) -> None:
        self._points.setdefault(group, []).extend(points)

    def has_object(self, group: Hashable) -> bool:
        return group in self._members

    def leave_out(self, what: str, *, may_be_object: bool = True) -> None:
        """Count a shape that cannot be kept. If it may stand for an object, the image is left unfinished."""
        self._left_out[what] += 1
        self._lacks_objects |= may_be_object

    def finish(self, annotations: ImageAnnotations, report: Report) -> None:
        """Add the objects to an image's annotations, and report what was left out."""
        for group, points in self._points.items():
            self._attach(group, points)
        annotations.labels += self._labels
        annotations.partial |= self._lacks_objects
        if self._polygon_count:
            report.repaired[BOX_FROM_POLYGON] += self._polygon_count
        for what, count in self._left_out.items():
            report.skip(annotations.source, f"left out of {annotations.image_name}, {what}: {count:,}")

    def _attach(self, group: Hashable, points: list[Keypoint]) -> None:
        """Make a group's points the keypoints of its largest object."""
        by_name: dict[str, Keypoint] = {}
        for point in points:
            if not self.has_object(group):
                self.leave_out("points that share no group with a box")
            elif by_name.setdefault(point.name, point) is not point:
                self.leave_out("points that repeat a name in their group", may_be_object=False)
        if by_name:
            owner = max(self._members[group], key=lambda position: boxes.area(self._labels[position].box))
            self._labels[owner] = replace(self._labels[owner], keypoints=tuple(by_name.values()))
