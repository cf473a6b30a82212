"""The current image's shapes, as a list."""

from functools import cache
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QColor, QIcon, QMouseEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from gmmex.gui.annotate.geometry import keypoints_of
from gmmex.gui.annotate.painting import colour_of
from gmmex.gui.common import theme, widgets
from gmmex.gui.common.editor import Editor
from gmmex.gui.common.session import Session
from gmmex.gui.common.tiles import Index
from gmmex.records import AnyShape, ExemplarBox, ObjectBox, Proposal
from gmmex_core.geometry import boxes

_ROLE = Qt.ItemDataRole
_TOP = QModelIndex()


class _Lines(QAbstractTableModel):
    """A line for each shape, the exemplars first, and under the selected object a line for each keypoint.

    Lines are described only when they are painted, so a long list costs no more than a short one.
    """

    def __init__(self, parent: QObject, session: Session, editor: Editor) -> None:
        super().__init__(parent)
        self._session = session
        self._editor = editor
        self._icon = cache(theme.icon)
        self.shape_rows = np.zeros(0, int)  # the row in the editor's index of each line's shape
        self.keypoints: dict[int, str] = {}  # by line

    def refresh(self) -> None:
        """Rebuild the lines from the editor's shapes and selection."""
        index = self._editor.index
        selected = self._editor.selected
        kinds = [index.rows_of_kind(kind) for kind in (ExemplarBox, ObjectBox, Proposal)]
        shape_rows = np.concatenate([np.arange(rows.start, rows.stop) for rows in kinds])
        self.keypoints = {}
        if selected and (placed := [point.name for point in keypoints_of(selected)]):
            names = dict.fromkeys([*self._session.categories[selected.category_id].keypoints, *placed])
            line = int(self._editor.selection[shape_rows].argmax())
            shape_rows = np.insert(shape_rows, line, [shape_rows[line]] * len(names))
            self.keypoints = dict(enumerate(names, line + 1))

        # Lines are added and removed at the end, which leaves the list scrolled as it was.
        before, after = len(self.shape_rows), len(shape_rows)
        if after > before:
            self.beginInsertRows(_TOP, before, after - 1)
        elif after < before:
            self.beginRemoveRows(_TOP, after, before - 1)
        self.shape_rows = shape_rows
        if after > before:
            self.endInsertRows()
        elif after < before:
            self.endRemoveRows()

    def is_selected(self, line: int) -> bool:
        return bool(self._editor.selection[self.shape_rows[line]]) and self.keypoints.get(line) == self._editor.keypoint

    def rowCount(self, parent: Index = _TOP) -> int:
        return len(self.shape_rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 2

    def texts(self, line: int) -> tuple[str, str]:
        """Return a line's name and its detail."""
        shape = self._editor.shapes[self.shape_rows[line]]
        if line in self.keypoints:
            states = {point.name: "" if point.visible else "occluded" for point in keypoints_of(shape)}
            return self.keypoints[line], states.get(self.keypoints[line], "unplaced")
        name = self._session.categories[shape.category_id].name
        if isinstance(shape, ExemplarBox):
            name += " exemplar"
        elif isinstance(shape, Proposal):
            name += f"? {shape.score:.0%}"
        elif shape.difficult or shape.crowd:
            name += " (crowd)" if shape.crowd else " (difficult)"
        return name, "{:.0f}×{:.0f}".format(*boxes.extent(shape.box))

    def icon(self, line: int) -> QIcon:
        """Return a line's icon, in its shape's colour."""
        shape: AnyShape = self._editor.shapes[self.shape_rows[line]]
        colour = colour_of(shape, self._session.categories)
        if line in self.keypoints:
            return self._icon("circle-small", colour.name())
        if isinstance(shape, ExemplarBox):
            return self._icon("star-box", colour.darker(120).name())
        return self._icon("square-rounded-outline" if isinstance(shape, Proposal) else "square-rounded", colour.name())

    def data(self, index: Index, role: int = _ROLE.DisplayRole) -> Any:
        if role == _ROLE.ToolTipRole:
            return widgets.tooltip(" ".join(self.texts(index.row())))
        return None


class _Painter(QStyledItemDelegate):
    """The delegate that paints a line, with the editor's selection. Qt's own selection is slow with thousands."""

    def __init__(self, parent: QObject, lines: _Lines) -> None:
        super().__init__(parent)
        self._lines = lines

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        """Fill in a cell's text, icon and selection in one call."""
        line = index.row()
        features = QStyleOptionViewItem.ViewItemFeature
        option.text = self._lines.texts(line)[index.column()]
        if index.column() == 0:
            option.features = features.HasDisplay | features.HasDecoration
            option.icon = self._lines.icon(line)
        else:
            option.features = features.HasDisplay
            option.displayAlignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            option.palette.setColor(option.palette.ColorRole.Text, QColor(theme.EITHER_MUTED))
        option.state &= ~QStyle.StateFlag.State_MouseOver
        if self._lines.is_selected(line):
            option.state |= QStyle.StateFlag.State_Selected


class ShapeList(QTableView):
    """The list of the current image's shapes.

    A click selects a line, Ctrl+click adds or removes one, and Shift+click or a drag selects a run.
    """

    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self._editor = editor
        self._anchor = 0  # the row in the editor's index at which a run starts
        self._pressed_line = -1
        self.lines = _Lines(self, session, editor)
        self.setModel(self.lines)
        self.setItemDelegate(_Painter(self, self.lines))
        self.setProperty("role", "flat")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrows go on nudging
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, self.fontMetrics().horizontalAdvance("8888×8888") + theme.MARGIN)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + theme.GAP)
        editor.changed.connect(self._refresh)
        editor.selection_changed.connect(self._refresh)

    def _refresh(self) -> None:
        """Rebuild the lines, and scroll to the selected one."""
        self.lines.refresh()
        if self._editor.selected:
            own = np.flatnonzero(self._editor.selection[self.lines.shape_rows]).tolist()
            self.scrollTo(self.lines.index(next(filter(self.lines.is_selected, own), own[0]), 0))
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Select the line under the pointer, or with a modifier, change the selection."""
        if (line := self.rowAt(event.position().toPoint().y())) < 0:
            return
        editor = self._editor
        row = int(self.lines.shape_rows[line])
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and editor.selected_count:
            self._select_run(row)
            return
        self._anchor = row
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            editor.toggle(editor.shapes[row])
        else:
            editor.select(editor.shapes[row], keypoint=self.lines.keypoints.get(line))
        self._pressed_line = line

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        line = self.rowAt(event.position().toPoint().y())
        if event.buttons() and not event.modifiers() and line not in (-1, self._pressed_line):
            self._pressed_line = line
            self._select_run(int(self.lines.shape_rows[line]))

    def _select_run(self, last_row: int) -> None:
        """Select every line from the anchor's to that of `last_row`."""
        shape_rows = self.lines.shape_rows
        ends = np.flatnonzero(np.isin(shape_rows, [self._anchor, last_row]))
        mask = np.zeros_like(self._editor.selection)
        mask[shape_rows[ends[0] : ends[-1] + 1]] = True
        self._editor.select_rows(mask)
