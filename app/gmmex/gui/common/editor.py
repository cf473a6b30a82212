"""The current image's shapes, which of them are selected, and changes to them."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QObject, Signal

from gmmex.gui.common.history import History
from gmmex.gui.common.session import Session
from gmmex.records import DEFAULT_CATEGORY, HELD_OUT, AnyShape, Category, Decision, ObjectBox, Record
from gmmex.workflows.dataset.contents import read_shapes
from gmmex.workflows.dataset.edits import Edit, ReplaceRecords, SetImages, add_category
from gmmex.workflows.dataset.exemplar_adoption import ShapeChange, adopted_exemplars
from gmmex.workflows.dataset.shape_index import ShapeIndex
from gmmex.workflows.find.match_labels import rejecting_deleted


class Editor(QObject):
    """Holds the current image's shapes and the selection among them, and turns changes into undoable edits."""

    changed = Signal()  # the current image's shapes, or the history
    selection_changed = Signal()
    category_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.history = History(session)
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
        """Select just these shapes, and perhaps one keypoint of a single shape."""
        self.select_rows(self.index.mask_of(shapes), keypoint)

    def select_rows(self, mask: np.ndarray, keypoint: str | None = None) -> None:
        """Select the rows of the index that a mask gives."""
        keypoint = keypoint if np.count_nonzero(mask) == 1 else None
        if keypoint != self.keypoint or not np.array_equal(mask, self.selection):
            self.selection = mask
            self.keypoint = keypoint
            self.selection_changed.emit()

    def toggle(self, shape: AnyShape) -> None:
        """Add a shape to those selected, or take it out."""
        self.select_rows(self.selection ^ self.index.mask_of([shape]))

    def choose_category(self, category_id: int | None) -> None:
        self.category_id = category_id
        self.category_changed.emit()

    def ensure_category(self, name: str, keypoint_names: Sequence[str] = ()) -> Category:
        """Return the category of this name, first creating it or adding keypoint names to it if need be."""
        known = next((category for category in self._session.categories.values() if category.name == name), None)
        if known and set(keypoint_names) <= set(known.keypoints):
            return known
        category = add_category(self._session.project, name, keypoint_names)
        self._session.reload_categories()
        return category

    def drawing_category(self) -> int:
        """Return the id of the category to draw in. A project that has none gets one."""
        return self.category_id or self.ensure_category(DEFAULT_CATEGORY).id

    def change(self, text: str, *changes: ShapeChange, keypoint: str | None = None) -> None:
        """Add, alter or remove shapes in one edit, and select what is left of them."""
        wanted = []
        untouched = []
        for before, after in changes:
            if not (before and after and before.box == after.box and before == after):
                wanted.append((before, after))
            else:
                untouched.append(after)
        if not wanted or self._session.image_id is None:
            return
        adopted = adopted_exemplars(self.index, wanted)
        olds = [before for before, _ in (*wanted, *adopted) if before]
        news = [after for _, after in (*wanted, *adopted) if after]
        steps = [ReplaceRecords(olds, news)]
        if deleted := [before for before, after in wanted if isinstance(before, ObjectBox) and after is None]:
            steps.insert(0, rejecting_deleted(self._session.project, deleted))
        reverse = self.history.commit(Edit(text, steps, self._session.image_id))
        if reverse and isinstance(step := reverse.steps[0], ReplaceRecords):
            stored = self._on_this_image(step.before[: len(news) - len(adopted)])
            self.select(*stored, *untouched, keypoint=keypoint)

    def toggle_finished(self, also: Sequence[int] = ()) -> None:
        """Mark the current image as finished or not, and give the images in `also` the same mark."""
        if image := self._session.image:
            self.mark_finished([image.id, *also], not image.finished, image.id)

    def mark_finished(self, image_ids: Sequence[int], finished: bool, shown_in: int | None = None) -> bool:
        """Mark images as finished or not, and return whether that was stored. Undoing it shows the image `shown_in`."""
        step = SetImages("finished", dict.fromkeys(image_ids, finished))
        return self.history.commit(Edit("finished mark", [step], shown_in)) is not None

    def toggle_held_out(self) -> None:
        """Move the current image into the test split, or out of the held-out splits."""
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
        """Read the shapes again, and choose another category if the chosen one has gone."""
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
        """Read the current image's shapes from the project."""
        session = self._session
        if (image_id := session.image_id) is None:
            return ShapeIndex()
        index = ShapeIndex(read_shapes(session.project, image_id))
        if not session.categories.keys() >= set(index.category_ids.tolist()):
            session.reload_categories()  # an import has added some
        return index

    def _show(self, index: ShapeIndex) -> None:
        """Replace the shapes in hand. Those that were selected stay so, if they are among the new ones."""
        if index is not self.index:
            count_before = self.selected_count
            self.selection = index.mask_of(self.chosen)  # first, since `chosen` reads the old index
            self.index = index
            if self._session.image_id is not None:
                for kind, counts in self._session.counts.items():
                    counts[self._session.image_id] = len(index.of_kind[kind])
            if self.selected_count != count_before:
                self.keypoint = None
                self.selection_changed.emit()
        self.changed.emit()
