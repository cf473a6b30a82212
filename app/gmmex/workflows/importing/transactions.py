"""Storing a part of an import in one transaction, and keeping the steps that take it back."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from gmmex.formats.reading import Label
from gmmex.records import Category, ObjectBox
from gmmex.store.categories import declare_category, list_categories
from gmmex.store.project import Connection, Project
from gmmex.workflows.dataset.edits import SetCategory, Step
from gmmex.workflows.dataset.removing import RemoveCategory
from gmmex.workflows.importing.earlier_imports import RecordCategory


class ImportTransaction:
    """One transaction of an import. `undo` lists the steps that take it back, in the order of what they take back."""

    def __init__(self, db: Connection, declared: Mapping[str, Category]) -> None:
        self.db = db
        self._declared = declared
        self.undo: list[Step] = []
        self._present = {category.name: category for category in list_categories(db)}
        self._used: set[str] = set()

    def apply(self, step: Step) -> None:
        self.undo.append(step.apply(self.db))

    def category_id(self, name: str, keypoint_names: Iterable[str] = ()) -> int:
        """The id of a category, which is made if need be, and gains these keypoints and what the files declare."""
        before = self._present.get(name)
        keypoint_names = tuple(keypoint_names)
        if before and name in self._used and all(point in before.keypoints for point in keypoint_names):
            return before.id
        declared = self._declared.get(name, Category(0, name))
        category = declare_category(self.db, replace(declared, keypoints=(*declared.keypoints, *keypoint_names)))
        if before is None:
            self.undo.append(RemoveCategory(category.id, only_if_unused=True))
        elif category != before:
            self.undo.append(SetCategory(before))
        record = RecordCategory(name, category.id)
        if (reverse := record.apply(self.db)) != record:
            self.undo.append(reverse)
        self._present[name] = category
        self._used.add(name)
        return category.id

    def object_box(self, label: Label, image_id: int, object_id: int | None = None) -> ObjectBox:
        category_id = self.category_id(label.category, [point.name for point in label.keypoints])
        return ObjectBox(
            object_id, image_id, category_id, label.box, label.keypoints, label.difficult, label.crowd, label.coco_id
        )


class ImportWriter:
    """Opens the transactions of one import, and gathers what takes the finished ones back."""

    def __init__(self, project: Project, declared: Mapping[str, Category]) -> None:
        self.project = project
        self._declared = declared
        self.undo: list[Step] = []

    @contextmanager
    def transaction(self) -> Iterator[ImportTransaction]:
        with self.project.writing() as db:
            transaction = ImportTransaction(db, self._declared)
            yield transaction
        self.undo += transaction.undo
        time.sleep(0.002)  # a waiting writer gets its turn
