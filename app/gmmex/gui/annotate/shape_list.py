"""The current image's shapes, as a list."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from gmmex.gui import theme, widgets
from gmmex.gui.annotate.geometry import keypoints_of
from gmmex.gui.annotate.painting import colour_of
from gmmex.gui.editor import Editor, Selection
from gmmex.gui.session import Session
from gmmex.records import ExemplarBox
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
        self.itemClicked.connect(lambda item: editor.select(item.data(0, _DATA)))
        editor.changed.connect(self._refill)
        editor.selection_changed.connect(self._mark)

    def _add(self, parent: QTreeWidget | QTreeWidgetItem, key: Selection, text: str, detail: str) -> QTreeWidgetItem:
        item = self._items[key] = QTreeWidgetItem(parent, [text, detail])
        item.setData(0, _DATA, key)
        item.setToolTip(0, widgets.tooltip(f"{text} {detail}"))
        item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        item.setForeground(1, self.palette().placeholderText())
        return item

    def _refill(self) -> None:
        self._items.clear()
        self.clear()
        icons = {}
        for shape in sorted(self._editor.shapes, key=lambda each: not isinstance(each, ExemplarBox)):
            name, colour = self._session.categories[shape.category_id].name, colour_of(shape)
            if isinstance(shape, ExemplarBox):
                name, glyph, colour = f"{name} exemplar", "star-box", colour.darker(120)
            else:
                name, glyph = name + " (difficult)" * shape.difficult + " (crowd)" * shape.crowd, "square-rounded"
            item = self._add(self, Selection.of(shape), name, "{:.0f}×{:.0f}".format(*boxes.extent(shape.box)))
            if colour.name() not in icons:
                icons[colour.name()] = theme.icon(glyph, colour)
            item.setIcon(0, icons[colour.name()])
            for point in keypoints_of(shape):
                self._add(item, Selection.of(shape, point.name), point.name, "" if point.visible else "occluded")
        self._mark()

    def _mark(self) -> None:
        selection = self._editor.selection
        with QSignalBlocker(self):
            if selection and (item := self._items.get(selection)):
                self.setCurrentItem(item)
                item.setExpanded(True)
            else:
                self.clearSelection()
