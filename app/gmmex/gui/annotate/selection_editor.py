"""What the keys do to the selected shapes, however many there are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmex.gui.annotate import geometry
from gmmex.gui.annotate.geometry import Grip, keypoints_of
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.session import Session
from gmmex.records import AnyShape, ExemplarBox, ObjectBox, Proposal
from gmmex.wording import counted
from gmmex_core.geometry.boxes import Box

_COPY_OFFSET = 10  # pixels between a copy and its original


class SelectionEditor:
    """Moves, deletes, copies, relabels, accepts and rejects the selected shapes."""

    def __init__(self, session: Session, editor: Editor) -> None:
        self._session = session
        self._editor = editor
        self.clipboard: list[AnyShape] = []

    @property
    def _size(self) -> tuple[int, int]:
        image = self._session.image
        return (image.width, image.height) if image else (1, 1)

    def _keypoint(self) -> tuple[ObjectBox, str] | None:
        """Return the selected keypoint's object and name, if a keypoint is selected."""
        shape = self._editor.selected
        name = self._editor.keypoint
        if isinstance(shape, ObjectBox) and name is not None and any(point.name == name for point in shape.keypoints):
            return shape, name
        return None

    def select_all(self) -> None:
        self._editor.select_rows(np.ones_like(self._editor.selection))

    def select_within(self, box: Box) -> None:
        """Add the shapes whose centres a box holds to the selection."""
        self._editor.select_rows(self._editor.selection | self._editor.index.centred_in(box))

    def move(self, text: str, dx: float, dy: float) -> None:
        """Move the selected keypoint, or else the selected shapes. `text` names the edit."""
        if found := self._keypoint():
            moved = geometry.dragged(Grip(found[0], keypoint=found[1]), dx, dy, self._size)
            self._editor.change(text, (found[0], moved), keypoint=found[1])
        elif chosen := self._editor.chosen:
            self._editor.change(text, *zip(chosen, geometry.moved_together(chosen, dx, dy, self._size), strict=True))

    def delete(self) -> None:
        """Delete the selected keypoint, or else the selected shapes."""
        if found := self._keypoint():
            self._editor.change("deletion", (found[0], geometry.with_keypoint(*found, None)))
        else:
            self._editor.change("deletion", *((shape, None) for shape in self._editor.chosen))

    def toggle_occluded(self) -> None:
        """Mark the selected keypoint as occluded, or as visible again."""
        if found := self._keypoint():
            point = next(keypoint for keypoint in found[0].keypoints if keypoint.name == found[1])
            changed = geometry.with_keypoint(*found, replace(point, visible=not point.visible))
            self._editor.change("occlusion", (found[0], changed), keypoint=found[1])

    def toggle_difficult(self) -> None:
        """Mark the selected objects as difficult, or if all are, as not."""
        objects = [shape for shape in self._editor.chosen if isinstance(shape, ObjectBox)]
        difficult = not all(shape.difficult for shape in objects)
        self._editor.change("difficult mark", *((shape, replace(shape, difficult=difficult)) for shape in objects))

    def relabel(self, category_id: int) -> None:
        """Move the selected shapes to another category, which gains the names of their keypoints."""
        chosen = self._editor.chosen
        names = [point.name for shape in chosen for point in keypoints_of(shape)]
        self._editor.ensure_category(self._session.categories[category_id].name, names)
        self._editor.change("category change", *((shape, replace(shape, category_id=category_id)) for shape in chosen))

    def copy(self) -> None:
        self.clipboard = self._editor.chosen
        self._session.notice.emit(f"Copied {counted(len(self.clipboard), 'box')}. Ctrl+V pastes into any image.")

    def paste(self) -> None:
        self._add_copies("paste", [shape for shape in self.clipboard if shape.category_id in self._session.categories])

    def duplicate(self) -> None:
        self._add_copies("duplicate", self._editor.chosen)

    def _add_copies(self, text: str, shapes: list[AnyShape]) -> None:
        """Add copies of shapes to the current image: in place, or aside if those boxes are there already."""
        present = {(shape.category_id, shape.box) for shape in self._editor.shapes}
        aside = _COPY_OFFSET if any((shape.category_id, shape.box) in present for shape in shapes) else 0
        copies = []
        self._admit(shapes)
        for shape in shapes:
            copy = geometry.carried(shape, aside, self._size)
            copy = replace(copy, id=None, image_id=self._session.image_id or 0)
            copies.append((None, replace(copy, coco_id=None) if isinstance(copy, ObjectBox) else copy))
        self._editor.change(text, *copies)

    def _admit(self, shapes: Sequence[AnyShape]) -> None:
        """See that the shapes' categories have the names of their keypoints."""
        names: dict[int, list[str]] = {}
        for shape in shapes:
            if not isinstance(shape, ExemplarBox) and shape.keypoints:
                names.setdefault(shape.category_id, []).extend(point.name for point in shape.keypoints)
        for category_id, own in names.items():
            self._editor.ensure_category(self._session.categories[category_id].name, own)

    def accept(self, proposals: list[Proposal]) -> None:
        """Turn proposals into labelled objects."""
        self._admit(proposals)
        self._editor.change(
            "acceptance",
            *(
                (proposal, ObjectBox(None, proposal.image_id, proposal.category_id, proposal.box, proposal.keypoints))
                for proposal in proposals
            ),
        )

    def reject(self, proposals: list[Proposal]) -> None:
        self._editor.change("rejection", *((proposal, None) for proposal in proposals))
