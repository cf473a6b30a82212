"""The current image's shapes, which of them are selected, and changes to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

from gmmex.gui.history import History
from gmmex.gui.session import Session
from gmmex.records import DEFAULT_CATEGORY, HELD_OUT, Category, Decision, ExemplarBox, ObjectBox, Shape
from gmmex.store import labels
from gmmex.store.categories import ensure_category
from gmmex.workflows.edits import Edit, SetImages, Swap
from gmmex.workflows.selection import category_under
from gmmex_core import boxes

Change = tuple[Shape | None, Shape | None]  # before and after


@dataclass(frozen=True)
class Selection:
    """A shape of the current image, or one of its keypoints."""

    kind: type
    id: int | None
    keypoint: str | None = None

    @classmethod
    def of(cls, shape: Shape, keypoint: str | None = None) -> "Selection":
        return cls(type(shape), shape.id, keypoint)

    def holds(self, shape: Shape) -> bool:
        return type(shape) is self.kind and shape.id == self.id


class Editor(QObject):
    changed = Signal()  # the current image's shapes, or the history
    selection_changed = Signal()
    category_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.history = session, History(session)
        self.shapes: list[Shape] = []
        self.selections: list[Selection] = []
        self.category_id: int | None = None  # of what is drawn next
        session.image_changed.connect(self._open_image)
        session.contents_changed.connect(self._follow_contents)
        self.history.changed.connect(self._read_shapes)
        self.history.returned.connect(lambda edit: session.select_image(edit.image_id or 0))

    @property
    def selection(self) -> Selection | None:
        """If there is just one."""
        return self.selections[0] if len(self.selections) == 1 else None

    @property
    def chosen(self) -> list[Shape]:
        keys = {(each.kind, each.id) for each in self.selections}
        return [shape for shape in self.shapes if (type(shape), shape.id) in keys]

    @property
    def selected(self) -> Shape | None:
        """If there is just one."""
        return next(iter(self.chosen), None) if self.selection else None

    def select(self, *selections: Selection) -> None:
        if list(selections) != self.selections:
            self.selections = list(selections)
            self.selection_changed.emit()

    def toggle(self, shape: Shape) -> None:
        """Add a shape to those selected, or take it out."""
        self.select(*(Selection.of(each) for each in self.shapes if (each in self.chosen) != (each is shape)))

    def choose_category(self, category_id: int | None) -> None:
        self.category_id = category_id
        self.category_changed.emit()

    def ensure_category(self, name: str, keypoint_names: Sequence[str] = ()) -> Category:
        known = next((each for each in self._session.categories.values() if each.name == name), None)
        if known and set(keypoint_names) <= set(known.keypoints):
            return known
        with self._session.project.writing() as db:
            category = ensure_category(db, name, keypoint_names)
        self._session.reload_categories()
        return category

    def drawing_category(self) -> int:
        """The chosen category. A project that has none gets one."""
        return self.category_id or self.ensure_category(DEFAULT_CATEGORY).id

    def change(self, text: str, *changes: Change, keypoint: str | None = None) -> None:
        """Add, alter or remove shapes in one edit, and select what is left of them."""
        wanted = [(before, after) for before, after in changes if before != after]
        if not wanted or self._session.image_id is None:
            return
        adopted = {
            old: new
            for change in wanted
            for old, new in self._adopted(*change)
            if all(old != each for each, _ in wanted)
        }
        olds, news = (list(filter(None, side)) for side in zip(*wanted, *adopted.items(), strict=True))
        reverse = self.history.commit(Edit(text, [Swap(olds, news)], self._session.image_id))
        if reverse and isinstance(step := reverse.steps[0], Swap):
            stored = [each for each in step.before[: len(news) - len(adopted)] if not isinstance(each, Decision)]
            same = [after for before, after in changes if after and before == after]
            self.select(*(Selection.of(shape, keypoint) for shape in (*stored, *same)))

    def _adopted(self, before: Shape | None, after: Shape | None) -> list[tuple[Shape, Shape]]:
        """An exemplar belongs to the object round it, so a new or relabelled object takes in those that it holds."""
        if not isinstance(after, ObjectBox) or (before and before.category_id == after.category_id):
            return []
        objects = [after, *(shape for shape in self.shapes if isinstance(shape, ObjectBox) and shape != before)]
        return [
            (shape, replace(shape, category_id=after.category_id))
            for shape in self.shapes
            if isinstance(shape, ExemplarBox)
            and boxes.contains(after.box, *boxes.centre(shape.box))
            and category_under(objects, shape.box) == after.category_id != shape.category_id
        ]

    def toggle_finished(self, also: Sequence[int] = ()) -> None:
        """The current image, and with it any others."""
        if image := self._session.image:
            self.history.commit(
                Edit(
                    "finished mark",
                    [SetImages("finished", dict.fromkeys([image.id, *also], not image.finished))],
                    image.id,
                )
            )

    def toggle_held_out(self) -> None:
        if image := self._session.image:
            back = "train" if "train" in self._session.splits else None
            split = back if image.split in HELD_OUT else "test"
            self.history.commit(Edit("split change", [SetImages("split", {image.id: split})], image.id))

    def _open_image(self) -> None:
        self.select()
        self._read_shapes()

    def _follow_contents(self) -> None:
        if self.category_id not in self._session.categories:
            self.choose_category(next(iter(self._session.categories), None))
        self._read_shapes()

    def _read_shapes(self) -> None:
        session = self._session
        if (image_id := session.image_id) is not None:
            with session.project.reading() as db:
                self.shapes = [*labels.shapes_on(db, image_id), *labels.list_proposals(db, image_id=image_id)]
            if any(shape.category_id not in session.categories for shape in self.shapes):
                session.reload_categories()  # an import has added some
            for kind, counts in session.counts.items():
                counts[image_id] = sum(type(shape) is kind for shape in self.shapes)
        present = {(type(shape), shape.id) for shape in self.shapes}
        self.select(*(each for each in self.selections if (each.kind, each.id) in present))
        self.changed.emit()
