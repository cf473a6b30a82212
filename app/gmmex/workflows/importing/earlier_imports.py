"""What label files said when they were last imported, and the steps that record it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gmmex.formats.reading import Label
from gmmex.records import Keypoint
from gmmex.store import imports
from gmmex.store.project import Connection


def encode_labels(labels: Sequence[Label]) -> str:
    """Encode labels as JSON, for the record of what a file said."""
    return json.dumps(
        [
            [
                label.category,
                label.box,
                [[point.name, point.x, point.y, point.visible] for point in label.keypoints],
                label.difficult,
                label.crowd,
            ]
            for label in labels
        ]
    )


def decode_labels(text: str) -> list[Label]:
    return [
        Label(category, tuple(box), tuple(Keypoint(*point) for point in points), difficult, crowd)
        for category, box, points, difficult, crowd in json.loads(text)
    ]


@dataclass(frozen=True)
class RecordLabels:
    """Record what each file says about an image, in place of all that was recorded for it."""

    image_id: int
    by_source: Mapping[str, str]

    def apply(self, db: Connection) -> "RecordLabels":
        earlier = imports.imported_labels_of(db, self.image_id)
        imports.set_imported_labels(db, self.image_id, self.by_source)
        return RecordLabels(self.image_id, earlier)


@dataclass(frozen=True)
class RecordCategory:
    """Record the category that a name in a label file became."""

    name: str
    category_id: int | None

    def apply(self, db: Connection) -> "RecordCategory":
        return RecordCategory(self.name, imports.set_imported_category(db, self.name, self.category_id))
