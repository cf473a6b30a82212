"""The current image's shapes, which of them are selected, and changes to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from gmmex.gui.common.history import History
from gmmex.gui.common.session import Session
from gmmex.gui.common.shape_index import ShapeIndex, corners_of, touching
from gmmex.records import DEFAULT_CATEGORY, HELD_OUT, AnyShape, Category, Decision, ExemplarBox, ObjectBox, Record
from gmmex.store import labels
from gmmex.store.categories import ensure_category
from gmmex.workflows.dataset.edits import Edit, ReplaceRecords, SetImages
from gmmex.workflows.dataset.selection import category_under
from gmmex.workflows.find.match_labels import rejecting_deleted
from gmmex_core.geometry import boxes

ShapeChange = tuple[AnyShape | None, AnyShape | None]  # before and after


class Editor(QObject):
    changed = Signal()  # the current image's shapes, or the history
    selection_changed = Signal()
    category_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.history = session, History(session)
        self.index = ShapeIndex()
        self._image_id: int | None = None  # whose shapes the index holds
        self.selection = np.zeros(0, bool)  # a mask of the index's rows; it is replaced, and never changed in place
        self.keypoint: str | None = None  # the selected keypoint of the one selected shape
        self.category_id: int | None = None  # of what is drawn next
        session.image_changed.connect(self._open_image)
        session.contents_changed.connect(self._follow_contents)
        session.caught_up.connect(self._catch_up)
        self.history.changed.connect(self._follow_edit)
        self.history.returned.connect(lambda edit: session.select_image(edit.image_id or 0))

    @property
    def shapes(self) -> list[AnyShape]:
        return self.index.shapes

    @property
    def selected_count(self) -> int:
        return int(np.count_nonzero(self.selection))

    @property
    def chosen(self) -> list[AnyShape]:
        """All the selected shapes."""
        return self.index.at(self.selection)

    @property
    def selected(self) -> AnyShape | None:
        """The selected shape, if there is just one."""
        return self.shapes[self.selection.argmax()] if self.selected_count == 1 else None

    def select(self, *shapes: AnyShape, keypoint: str | None = None) -> None:
        self.select_rows(self.index.mask_of(shapes), keypoint)

    def select_rows(self, mask: np.ndarray, keypoint: str | None = None) -> None:
        keypoint = keypoint if np.count_nonzero(mask) == 1 else None
        if keypoint != self.keypoint or not np.array_equal(mask, self.selection):
            self.selection, self.keypoint = mask, keypoint
            self.selection_changed.emit()

    def toggle(self, shape: AnyShape) -> None:
        """Add a shape to those selected, or take it out."""
        self.select_rows(self.selection ^ self.index.mask_of([shape]))

    def choose_category(self, category_id: int | None) -> None:
        self.category_id = category_id
        self.category_changed.emit()

    def ensure_category(self, name: str, keypoint_names: Sequence[str] = ()) -> Category:
        known = next((category for category in self._session.categories.values() if category.name == name), None)
        if known and set(keypoint_names) <= set(known.keypoints):
            return known
        with self._session.project.writing() as db:
            category = ensure_category(db, name, keypoint_names)
        self._session.reload_categories()
        return category

    def drawing_category(self) -> int:
        """The chosen category. A project that has none gets one."""
        return self.category_id or self.ensure_category(DEFAULT_CATEGORY).id

    def change(self, text: str, *changes: ShapeChange, keypoint: str | None = None) -> None:
        """Add, alter or remove shapes in one edit, and select what is left of them."""
        wanted, untouched = [], []
        for before, after in changes:
            if not (before and after and before.box == after.box and before == after):
                wanted.append((before, after))
            else:
                untouched.append(after)
        if not wanted or self._session.image_id is None:
            return
        adopted = self._adopted_exemplars(wanted)
        olds = [before for before, _ in (*wanted, *adopted) if before]
        news = [after for _, after in (*wanted, *adopted) if after]
        steps = [ReplaceRecords(olds, news)]
        if deleted := [before for before, after in wanted if isinstance(before, ObjectBox) and after is None]:
            with self._session.project.reading() as db:
                steps.insert(0, rejecting_deleted(db, deleted))
        reverse = self.history.commit(Edit(text, steps, self._session.image_id))
        if reverse and isinstance(step := reverse.steps[0], ReplaceRecords):
            stored = self._on_this_image(step.before[: len(news) - len(adopted)])
            self.select(*stored, *untouched, keypoint=keypoint)

    def _adopted_exemplars(self, changes: Sequence[ShapeChange]) -> list[ShapeChange]:
        """An exemplar belongs to the object round it, so a new or relabelled object takes in those that it holds."""
        exemplars = self.index.of_kind[ExemplarBox]
        adopters = [
            after
            for before, after in (changes if exemplars else ())
            if isinstance(after, ObjectBox) and (before is None or before.category_id != after.category_id)
        ]
        if not adopters:
            return []
        corners, edited = corners_of(adopters), {(type(before), before.id) for before, _ in changes if before}
        adopted: list[ShapeChange] = []
        for exemplar in exemplars:
            x, y = boxes.centre(exemplar.box)
            holders = [adopters[row] for row in np.flatnonzero(touching(corners, (x, y, x, y)))]
            if holders and (ExemplarBox, exemplar.id) not in edited:
                others = [shape for shape in self.index.objects_at(x, y) if (ObjectBox, shape.id) not in edited]
                category_id = category_under([*holders, *others], exemplar.box)
                if category_id != exemplar.category_id and category_id in {shape.category_id for shape in holders}:
                    adopted.append((exemplar, replace(exemplar, category_id=category_id)))
        return adopted

    def toggle_finished(self, also: Sequence[int] = ()) -> None:
        """Change the current image's mark, and give any others the same."""
        if image := self._session.image:
            self.mark_finished([image.id, *also], not image.finished, image.id)

    def mark_finished(self, image_ids: Sequence[int], finished: bool, shown_in: int | None = None) -> bool:
        """Returns whether the edit was stored. Undoing it returns to the image `shown_in`."""
        step = SetImages("finished", dict.fromkeys(image_ids, finished))
        return self.history.commit(Edit("finished mark", [step], shown_in)) is not None

    def toggle_held_out(self) -> None:
        if image := self._session.image:
            back = "train" if "train" in self._session.splits else None
            split = back if image.split in HELD_OUT else "test"
            self.history.commit(Edit("split change", [SetImages("split", {image.id: split})], image.id))

    def _on_this_image(self, records: Sequence[Record]) -> list[AnyShape]:
        image_id = self._session.image_id
        return [record for record in records if record.image_id == image_id and not isinstance(record, Decision)]

    def _follow_edit(self, reverse: Edit | None) -> None:
        """Apply an edit to the shapes in hand, which is quicker than reading them all again."""
        if reverse is None:  # an import or another program may have changed them
            self._read_shapes()
            return
        index = self.index
        for step in reversed(reverse.steps):
            if isinstance(step, ReplaceRecords):
                removed, added = self._on_this_image(step.after), self._on_this_image(step.before)
                index = index.changed(removed, added) if removed or added else index
        self._show(index)

    def _follow_contents(self) -> None:
        if self.category_id not in self._session.categories:
            self.choose_category(next(iter(self._session.categories), None))
        self._read_shapes()

    def _catch_up(self) -> None:
        if (index := self._stored_shapes()).shapes != self.shapes:
            self._show(index)

    def _open_image(self) -> None:
        if self._image_id != self._session.image_id:
            self._read_shapes()

    def _read_shapes(self) -> None:
        self._image_id = self._session.image_id
        self._show(self._stored_shapes())

    def _stored_shapes(self) -> ShapeIndex:
        session = self._session
        if (image_id := session.image_id) is None:
            return ShapeIndex()
        with session.project.reading() as db:
            index = ShapeIndex([*labels.shapes_on(db, image_id), *labels.list_proposals(db, image_id=image_id)])
        if not session.categories.keys() >= set(index.category_ids.tolist()):
            session.reload_categories()  # an import has added some
        return index

    def _show(self, index: ShapeIndex) -> None:
        """Take other shapes. Those that were selected stay so, if they are among them."""
        if index is not self.index:
            count_before = self.selected_count
            self.index, self.selection = index, index.mask_of(self.chosen)
            if self._session.image_id is not None:
                for kind, counts in self._session.counts.items():
                    counts[self._session.image_id] = len(index.of_kind[kind])
            if self.selected_count != count_before:
                self.keypoint = None
                self.selection_changed.emit()
        self.changed.emit()
