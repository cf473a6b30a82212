"""The current image's shapes, as a list."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from gmmex.gui import theme, widgets
from gmmex.gui.annotate.geometry import keypoints_of
from gmmex.gui.annotate.painting import colour_of
from gmmex.gui.editor import Editor, Selection
from gmmex.gui.session import Session
from gmmex.records import ExemplarBox, Proposal
from gmmex_core import boxes

_DATA = Qt.ItemDataRole.UserRole


class ShapeList(QTreeWidget):
    def __init__(self, session: Session, editor: Editor) -> None:
        super().__init__(columnCount=2)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self._session, self._editor = session, editor
        self._items: dict[Selection, QTreeWidgetItem] = {}
        self.setProperty("role", "flat")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the arrows go on nudging
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(1, self.fontMetrics().horizontalAdvance("888×888") + theme.MARGIN)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.itemClicked.connect(lambda: editor.select(*(item.data(0, _DATA) for item in self.selectedItems())))
        editor.changed.connect(self._refill)
        editor.selection_changed.connect(self._mark)

    def _add(self, parent: QTreeWidget | QTreeWidgetItem, key: Selection, text: str, detail: str) -> QTreeWidgetItem:
        item = self._items[key] = QTreeWidgetItem(parent, [text, detail])
        item.setData(0, _DATA, key)
        item.setToolTip(0, widgets.tooltip(f"{text} {detail}"))
        item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        item.setForeground(1, QColor(theme.EITHER_MUTED))
        return item

    def _refill(self) -> None:
        self._items.clear()
        self.clear()
        icons = {}
        for shape in sorted(self._editor.shapes, key=lambda each: not isinstance(each, ExemplarBox)):
            name, colour = self._session.categories[shape.category_id].name, colour_of(shape, self._session.categories)
            if isinstance(shape, ExemplarBox):
                name, glyph, colour = f"{name} exemplar", "star-box", colour.darker(120)
            elif isinstance(shape, Proposal):
                name, glyph = f"{name}? {shape.score:.0%}", "square-rounded-outline"
            else:
                name, glyph = name + " (difficult)" * shape.difficult + " (crowd)" * shape.crowd, "square-rounded"
            item = self._add(self, Selection.of(shape), name, "{:.0f}×{:.0f}".format(*boxes.extent(shape.box)))
            if (glyph, colour.name()) not in icons:
                icons[glyph, colour.name()] = theme.icon(glyph, colour)
            item.setIcon(0, icons[glyph, colour.name()])
            states = {point.name: "" if point.visible else "occluded" for point in keypoints_of(shape)}
            for name in (
                dict.fromkeys([*self._session.categories[shape.category_id].keypoints, *states]) if states else ()
            ):
                self._add(item, Selection.of(shape, name), name, states.get(name, "unplaced"))
        self._mark()

    def _mark(self) -> None:
        items = list(filter(None, map(self._items.get, self._editor.selections)))
        with QSignalBlocker(self):
            self.clearSelection()
            for item in items:
                item.setSelected(True)
            if len(items) == 1:
                self.scrollToItem(items[0])
                items[0].setExpanded(True)
