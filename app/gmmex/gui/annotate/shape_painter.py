"""Painting an image's shapes: in full while few are in sight, and as thin outlines when there are many."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import starmap

import numpy as np
from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from gmmex.gui.annotate import painting
from gmmex.gui.annotate.geometry import Grip
from gmmex.gui.common import theme
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.pictures import on_screen
from gmmex.records import AnyShape, Category, ExemplarBox, Proposal, with_box
from gmmex.workflows.dataset.shape_index import ShapeIndex
from gmmex_core.geometry import boxes

_IN_FULL = 200  # shapes in sight
_KEYPOINTS_IN_FULL = 600
_NAMED = 6  # with more shapes in the image than this, only the selected ones and the one under the pointer are named
_NAMED_WHEN_SELECTED = 30
_TAG_MARGIN = 40  # screen pixels: a shape this far out of sight may still show its caption


@dataclass(frozen=True)
class Drag:
    """A drag in progress. It shifts all the selected shapes, or makes the one selected shape into `reshaped`."""

    shift: tuple[float, float] = (0, 0)
    reshaped: AnyShape | None = None


class _Layer:
    """A transparent picture that is painted again only when what it shows has changed."""

    def __init__(self) -> None:
        self._key: tuple[object, ...] = ()
        self._picture = QImage()

    def paint(self, painter: QPainter, size: QSize, key: tuple[object, ...], draw: Callable[[QPainter], None]) -> None:
        """Paint the layer, first calling `draw` again if `key` has changed."""
        if (size, *key) != self._key:
            lines = QImage(size, QImage.Format.Format_ARGB32_Premultiplied)
            lines.fill(Qt.GlobalColor.transparent)
            with QPainter(lines) as inner:
                draw(inner)
            self._key = (size, *key)
            self._picture = _with_shadow(lines)
        painter.drawImage(0, 0, self._picture)


def _with_shadow(lines: QImage) -> QImage:
    """Return lines over a dark copy one pixel aside, which keeps them visible on any picture."""
    shadowed = QImage(lines.size(), lines.format())
    shadowed.fill(painting.SHADOW)
    with QPainter(shadowed) as painter:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_DestinationIn)
        painter.drawImage(0, 0, lines.copy(lines.rect().translated(-1, -1)))
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
        painter.drawImage(0, 0, lines)
    return shadowed


class ShapePainter:
    """Paints the editor's shapes on the canvas."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._all = _Layer()
        self._selected = _Layer()

    def paint(
        self,
        painter: QPainter,
        view: QTransform,
        size: QSize,
        categories: Mapping[int, Category],
        hover: Grip | None,
        drag: Drag | None,
    ) -> None:
        """Paint the shapes that are in sight, with the selected ones on top and moved by any drag."""
        editor = self._editor
        index = self._editor.index
        seen = view.inverted()[0].mapRect(QRect(QPoint(), size).toRectF())
        sight = boxes.grown((seen.left(), seen.top(), seen.right(), seen.bottom()), _TAG_MARGIN / view.m11())
        shift = drag.shift if drag else (0, 0)
        selected = editor.selection & index.near(boxes.shifted(sight, -shift[0], -shift[1]))
        others = ~editor.selection & index.near(sight)
        in_full = selected | others
        if in_full.sum() > _IN_FULL or in_full[index.keypoints[0]].sum() > _KEYPOINTS_IN_FULL:
            in_full = self._paint_outlines(painter, view, size, categories, selected, others, drag)
            in_full |= index.mask_of([hover.shape] if hover else [])

        few = len(index.shapes) <= _NAMED
        count = editor.selected_count
        for is_selected in (False, True):
            for shape in index.at(in_full & (editor.selection == is_selected)):
                pointed_at = [hover.keypoint] if hover and hover.shape is shape else []
                marks = [editor.keypoint, *pointed_at] if is_selected else pointed_at
                if drag and is_selected:
                    shape = drag.reshaped or with_box(shape, boxes.shifted(shape.box, *shift))
                named = few or bool(pointed_at) or (is_selected and count <= _NAMED_WHEN_SELECTED)
                painting.paint_shape(painter, view, shape, categories, marks, named=named)
                if is_selected and count == 1 and editor.keypoint is None:
                    painting.paint_handles(painter, on_screen(view, shape.box))

    def _paint_outlines(
        self,
        painter: QPainter,
        view: QTransform,
        size: QSize,
        categories: Mapping[int, Category],
        selected: np.ndarray,
        others: np.ndarray,
        drag: Drag | None,
    ) -> np.ndarray:
        """Outline the rows of the two masks. Returns a mask of the few that should be painted in full as well."""
        index = self._editor.index
        still = others if drag else others | selected
        key = index, QTransform(view), dict(categories), still.tobytes()
        self._all.paint(painter, size, key, lambda inner: _outline_by_style(inner, view, index, categories, still))

        exemplars = np.zeros_like(selected)
        exemplars[index.rows_of_kind(ExemplarBox)] = True
        in_full = exemplars & others
        if in_full.sum() > _NAMED_WHEN_SELECTED:
            in_full[:] = False
        if selected.sum() <= _NAMED_WHEN_SELECTED:
            return in_full | selected
        shifted = QTransform.fromTranslate(*drag.shift) * view if drag else QTransform(view)
        white = QPen(QColor("white"), 0)
        key_of_selected = index, shifted, selected.tobytes()
        self._selected.paint(
            painter, size, key_of_selected, lambda inner: _outline(inner, shifted, index, selected, white)
        )
        return in_full


def _outline_by_style(
    painter: QPainter, view: QTransform, index: ShapeIndex, categories: Mapping[int, Category], mask: np.ndarray
) -> None:
    """Outline the rows of a mask with one call for each colour and kind of line."""
    colours = index.category_ids.copy()
    colours[index.rows_of_kind(ExemplarBox)] = 0  # no category has this id
    proposals = np.zeros_like(mask)
    proposals[index.rows_of_kind(Proposal)] = True
    lines = {
        Qt.PenStyle.SolidLine: ~index.dashed,
        Qt.PenStyle.DashLine: index.dashed & ~proposals,
        Qt.PenStyle.DotLine: proposals,
    }
    for style, styled in lines.items():
        for category_id in np.unique(colours[mask & styled]).tolist():
            colour = theme.category_colour(categories.get(category_id)) if category_id else QColor(theme.EXEMPLAR)
            _outline(painter, view, index, mask & styled & (colours == category_id), QPen(colour, 0, style))


def _outline(painter: QPainter, view: QTransform, index: ShapeIndex, mask: np.ndarray, pen: QPen) -> None:
    """Draw the boxes of a mask's rows on whole pixels, which is Qt's quickest way, and their keypoints as dots."""
    origin = np.array([view.dx(), view.dy()])
    limit = max(painter.device().width(), painter.device().height()) + 1
    corners = np.rint(index.corners[mask] * view.m11() + np.tile(origin, 2)).clip(-2, limit).astype(int)
    corners[:, 2:] -= corners[:, :2]
    painter.setPen(pen)
    painter.drawRects(list(starmap(QRect, corners.tolist())))
    rows, positions = index.keypoints
    x, y = np.ascontiguousarray((positions[mask[rows]] * view.m11() + origin).T)
    if len(x):
        painter.setPen(QPen(pen.color(), 0))
        for dx, dy in ((0, 0), (1, 0), (0, 1), (1, 1)):
            painter.drawPointsNp(x + dx, y + dy)
